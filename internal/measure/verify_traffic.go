package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/verify/traffic"
	"github.com/assay/assay/internal/verify/workload"
)

// detectionWait is how long a workload may show no request metrics at all. It allows for a few scrapes.
const detectionWait = 2 * time.Minute

// trafficState is the family that was chosen, and the carry of each of its comparisons.
type trafficState struct {
	Choice  traffic.Choice             `json:"choice"`
	Carries map[string]json.RawMessage `json:"carries"`
}

func (v *verification) lookAtTraffic(ctx context.Context, text []byte) (workload.Result, error) {
	body, err := traffic.Parse(text, false)
	if err != nil {
		return workload.Result{}, err
	}
	target, err := v.findTarget(ctx, body)
	if err != nil {
		return workload.Result{}, err
	}
	metadata := map[string]string{}
	if v.Traffic == nil {
		query := compare.Query{Metric: body.Prometheus, At: v.call.Now}
		if query.Metric.Query = traffic.DetectionQuery(body, target); query.Metric.Query == "" {
			return workload.Result{Message: "there are no canary pods, or the family is an ingress's and no Services are named"}, nil
		}
		samples, err := v.fetchSamples(ctx, []compare.Query{query}, false, metadata)
		if err != nil {
			return workload.Result{}, err
		}
		choice, missing, anyFound := traffic.Detect(body, target, samples)
		if choice.Family == "" {
			result := workload.Result{Message: missing}
			if !anyFound && !v.WaitingSince.IsZero() && v.call.Now.Sub(v.WaitingSince) >= detectionWait {
				result.Verdict = workload.Unknown
			}
			return result, nil
		}
		v.Traffic = &trafficState{Choice: choice, Carries: map[string]json.RawMessage{}}
	}

	comparisons, options := v.Traffic.Choice.Comparisons(body, target), v.Task.Metric.CompareOptions()
	// The plan counted two comparisons for this metric.
	options.SharedBy = max(options.SharedBy, 2) - 2 + len(comparisons)
	var results []compare.Result
	for _, comparison := range comparisons {
		config, err := comparison.Config(body, options)
		if err != nil {
			return workload.Result{}, err
		}
		look, err := v.Compare(ctx, config, v.Traffic.Carries[comparison.Key], (v.Task.Metric.MemoryBudget-roomForRelease)/len(comparisons))
		if err != nil {
			return workload.Result{}, err
		}
		results, v.Traffic.Carries[comparison.Key], metadata[comparison.Key] = append(results, look.Result), look.Carry, comparison.String()
	}
	result := v.Traffic.Choice.Judge(results)
	metadata[traffic.KeyFamily], result.Metadata = v.Traffic.Choice.Family, metadata
	return result, nil
}

// findTarget asks the cluster only for what the body and the pods' names do not say.
func (v *verification) findTarget(ctx context.Context, body traffic.Body) (traffic.Target, error) {
	target := traffic.Target{Namespace: v.call.Run.Namespace, CanaryPods: body.CanaryPods, StablePods: body.StablePods, Offset: body.BaselineOffset}
	if body.CanaryPods == "" {
		if err := v.findRelease(ctx, body.Selectors); err != nil {
			return target, err
		}
		release := v.Release
		target.CanaryPods, target.StablePods = traffic.PodsOf(release.Rollout, release.CanaryHash), traffic.PodsOf(release.Rollout, release.StableHash)
		if target.CanaryPods == "" || target.StablePods == "" {
			if err := v.findPods(ctx, body.Selectors); err != nil {
				return target, err
			}
			target.CanaryPods, target.StablePods = namesOf(v.canary), namesOf(v.stable)
		}
		if release.Promoted {
			target.Offset = cmp.Or(target.Offset, "beforeRun") // the old version gets no requests any more
		}
	}
	if body.StablePods+v.Release.Stable+v.Release.StableHash == "" {
		if target.Offset == "" {
			return target, errors.New("there is nothing to compare the canary with; name the stable pods, or set baselineOffset")
		}
		target.StablePods = target.CanaryPods
	}
	target.StablePods = cmp.Or(target.StablePods, "-") // no pod has this name, whereas "" would select series without a pod
	target.CanaryService, target.StableService = cmp.Or(body.CanaryService, v.Release.CanaryService), cmp.Or(body.StableService, v.Release.StableService)
	return target, nil
}

func namesOf(pods []corev1.Pod) string {
	names := make([]string, len(pods))
	for i := range pods {
		names[i] = regexp.QuoteMeta(pods[i].Name)
	}
	return strings.Join(names, "|")
}
