package traffic

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify/workload"
)

// warmUpPart is the part of the watch for which a pod may be slow, unless earlier releases showed how long it takes.
const warmUpPart = 0.6

// warmUps holds, for each canary pod that has served, the Unix time until which it may be cold. It is zero once the pod is warm.
type warmUps map[string]int64

// divide sorts the canary's requests by whether their pod had warmed up before this look's window.
// A pod is warm when its time is over, or as soon as it has been about as fast as the stable pods.
func (w *warmUps) divide(c *comparison) {
	const mostPods, convincing = 4 * sampledPods, 30
	if *w == nil {
		*w = warmUps{}
	}
	pods, warmUp := c.canary.secondsByPod(), c.warmUp()
	for _, bucket := range c.canary.Buckets {
		if bucket.Requests > 0 {
			pods.add(bucket.Pod, tally{})
		}
	}
	if len(*w) > mostPods {
		maps.DeleteFunc(*w, func(pod string, _ int64) bool { _, serving := pods[pod]; return !serving })
	}
	fast := c.latencyRule(verifyspec.Latency).factor * c.usual.secondsByPod().sum().mean()
	var warm []string
	for _, pod := range pods.names() {
		until, known := (*w)[pod]
		if !known {
			until = c.Now.Add(warmUp).Unix()
		}
		if pod == "" {
			// An ingress counts all pods as one, which is cold again whenever a pod joins.
			until = max(until, lastReady(c.Canary).Add(warmUp).Unix())
		}
		if until <= c.Now.Add(-c.elapsed).Unix() || (pods[pod].Requests >= convincing && pods[pod].mean() <= fast) {
			until, warm = 0, append(warm, pod)
		}
		if known || len(*w) <= 2*mostPods {
			(*w)[pod] = until
		}
	}
	c.warm = c.canary.without(func(pod string) bool { return !slices.Contains(warm, pod) })
	c.cold = c.canary.without(func(pod string) bool { return slices.Contains(warm, pod) })
}

func lastReady(pods []corev1.Pod) (last time.Time) {
	for i := range pods {
		if ready := workload.Condition(&pods[i], corev1.PodReady); ready.Status == corev1.ConditionTrue && ready.LastTransitionTime.After(last) {
			last = ready.LastTransitionTime.Time
		}
	}
	return last
}
