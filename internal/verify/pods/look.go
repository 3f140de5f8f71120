// Package pods holds the rules of assay/pods: it finds restarts, OOM kills and lost readiness in
// the status of pods, and weighs the canary's against the stable pods'. It does no I/O and reads no clock.
package pods

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify/workload"
)

const (
	// lookBack is how long before its run an incident of the canary still counts.
	lookBack = time.Hour
	// settleTime lets a shared cause, such as a database that went down, reach the stable pods too
	// before a single incident is blamed on the canary. It is the default period of a probe.
	settleTime = 10 * time.Second
	// significance is how unlikely the canary's incidents must be at the stable pods' rate.
	significance = 0.05
	mostFindings = 10
)

// Snapshot is the pods of both sides at one moment.
type Snapshot struct {
	Canary, Stable    []corev1.Pod
	Now, RunStartedAt time.Time
}

// State is what assay/pods carries from one measurement to the next. The zero value has seen nothing.
type State struct {
	// Since is the start of the time over which the sides are compared.
	Since time.Time `json:"since,omitzero"`
	// Seen holds each container's number of exits, and each pod's readiness, by workload.Key.
	Seen    map[string]int64 `json:"seen,omitempty"`
	Tallies [troubles]tally  `json:"tallies"`
}

// tally counts one trouble on both sides.
type tally struct {
	Canary int `json:"canary,omitempty"`
	Stable int `json:"stable,omitempty"`
	// Expected is how many of the stable pods' incidents would fall on as many pods as the canary has.
	Expected float64 `json:"expected,omitempty"`
	// Latest is the canary's latest incident.
	Latest Incident `json:"latest,omitzero"`
}

// Result is one measurement. Its value is the number of the canary's incidents.
type Result struct {
	workload.Result
	// Culprit is the incident that an Unhealthy result names.
	Culprit Incident
}

// Look takes in a snapshot and judges the canary. After a failure, the incidents behind it are
// forgotten, so that failureLimit counts separate failures.
func (s *State) Look(body verifyspec.Pods, snapshot Snapshot) Result {
	leaving := func(pod corev1.Pod) bool { return workload.Leaving(&pod) }
	canary, stable := slices.DeleteFunc(slices.Clone(snapshot.Canary), leaving), slices.DeleteFunc(slices.Clone(snapshot.Stable), leaving)
	if len(canary) == 0 {
		return Result{Result: workload.Result{Message: "there are no canary pods"}}
	}
	if s.Since.IsZero() {
		oldest := slices.MinFunc(canary, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		if s.Since = snapshot.RunStartedAt.Add(-lookBack); oldest.CreationTimestamp.After(s.Since) {
			s.Since = oldest.CreationTimestamp.Time
		}
	}
	seen := map[string]int64{}
	var findings []string
	for _, incident := range s.incidents(canary, body.IgnoreContainers, seen) {
		t := &s.Tallies[incident.trouble]
		t.Canary, t.Latest = t.Canary+incident.times, incident
		findings = append(findings, incident.Text)
	}
	for _, incident := range s.incidents(stable, body.IgnoreContainers, seen) {
		t := &s.Tallies[incident.trouble]
		t.Stable += incident.times
		t.Expected += float64(incident.times*len(canary)) / float64(len(stable))
	}
	s.Seen = seen

	result := s.judge(body, canary, stable, snapshot.Now)
	if len(findings) > 0 {
		result.Metadata = map[string]string{workload.KeyFindings: strings.Join(findings[:min(len(findings), mostFindings)], "\n")}
	}
	return result
}

// incidents returns what has gone wrong since the last look, and notes in seen how the pods stand now.
func (s *State) incidents(pods []corev1.Pod, ignored []string, seen map[string]int64) (found []Incident) {
	for i := range pods {
		pod := &pods[i]
		for _, status := range workload.Containers(pod, ignored) {
			count, end := exits(pod, status)
			key := workload.Key(pod, status.Name)
			before, known := s.Seen[key]
			if count == 0 && !known {
				continue
			}
			seen[key] = max(int64(count), before)
			times := count - int(before)
			if times <= 0 || end == nil || lostWithNode(end) || (!end.FinishedAt.IsZero() && end.FinishedAt.Time.Before(s.Since)) {
				continue
			}
			if !known && pod.CreationTimestamp.Time.Before(s.Since) && !crashLooping(status) {
				times = 1 // only the latest exit has a time, and the others may be old
			}
			found = append(found, Incident{Pod: pod.Name, Container: status.Name, At: end.FinishedAt.Time,
				Text: describeExit(pod, status, count, end), trouble: troubleOf(end), times: times})
		}
		key := workload.Key(pod, "")
		before, now := s.Seen[key], readiness(pod, ignored)
		seen[key] = now
		incident := Incident{Pod: pod.Name, At: time.Unix(max(now, -now), 0).UTC(), trouble: lostReadiness, times: 1}
		switch at := incident.At.Format(time.TimeOnly); {
		case now < 0 && now != before:
			incident.Text = fmt.Sprintf("pod %s lost readiness at %s UTC", pod.Name, at)
		case now > before && before > 0 && ranSince(pod, before):
			incident.Text = fmt.Sprintf("pod %s lost readiness, and regained it at %s UTC", pod.Name, at)
		default:
			continue
		}
		found = append(found, incident)
	}
	return found
}

func (s *State) judge(body verifyspec.Pods, canary, stable []corev1.Pod, now time.Time) Result {
	var result Result
	for _, t := range s.Tallies {
		result.Value += float64(t.Canary)
	}
	usual := s.usual(body, canary, stable, now)
	var excused []string
	var unclear string
	for kind := range troubles {
		t := &s.Tallies[kind]
		if t.Canary == 0 {
			continue
		}
		expected := max(t.Expected, usual[kind])
		switch {
		case chanceOfAtLeast(t.Canary, expected) > significance:
			excused = append(excused, workload.Count(t.Canary, troubleNames[kind]))
			if float64(t.Canary) > expected && slices.ContainsFunc(canary, func(pod corev1.Pod) bool { return pod.Name == t.Latest.Pod && !ready(&pod, body) }) {
				unclear = t.Latest.Text + "; stable pods have such trouble too, so it is not yet clear that the canary is worse"
			}
		case t.Canary == 1 && len(stable) > 0 && now.Sub(t.Latest.At) < settleTime:
			unclear = t.Latest.Text + "; the next measurement will show whether the stable pods suffer too"
		default:
			result.Verdict, result.Culprit, result.Message = workload.Unhealthy, t.Latest, t.Latest.Text
			result.Culprit.trouble = kind
			if len(stable) > 0 {
				result.Message += fmt.Sprintf("; %s had %s, and %s had %d", workload.Count(len(canary), "canary pod"),
					workload.Count(t.Canary, troubleNames[kind]), workload.Count(len(stable), "stable pod"), t.Stable)
			}
			*t = tally{}
			return result
		}
	}
	readyPods := len(slices.DeleteFunc(slices.Clone(canary), func(pod corev1.Pod) bool { return !ready(&pod, body) }))
	switch {
	case unclear != "":
		result.Message = unclear
	case readyPods == 0:
		result.Message = fmt.Sprintf("no canary pod is ready: pod %s %s", canary[0].Name, whyNotReady(&canary[0]))
	default:
		result.Verdict, result.Message = workload.Healthy, fmt.Sprintf("%d of %s ready", readyPods, workload.Count(len(canary), "canary pod"))
		if len(excused) > 0 {
			result.Message += fmt.Sprintf(", with %s, which is not clearly more than the stable pods have", strings.Join(excused, " and "))
		} else {
			result.Message += ", with no restart or loss of readiness"
		}
	}
	return result
}

func ready(pod *corev1.Pod, body verifyspec.Pods) bool {
	return workload.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue ||
		(len(body.IgnoreContainers) > 0 && len(pod.Status.ContainerStatuses) > 0 &&
			!slices.ContainsFunc(workload.Containers(pod, body.IgnoreContainers), func(s corev1.ContainerStatus) bool { return !s.Ready }))
}

// usual returns how many exits the canary would have had by now, at the rate of the stable pods'
// whole lives. Without it, a service that restarts every few minutes would fail whenever a canary
// pod happened to go first.
func (s *State) usual(body verifyspec.Pods, canary, stable []corev1.Pod, now time.Time) (expected [troubles]float64) {
	var canaryTime, stableTime float64
	for i := range canary {
		canaryTime += min(now.Sub(canary[i].CreationTimestamp.Time), now.Sub(s.Since)).Seconds()
	}
	for i := range stable {
		stableTime += now.Sub(stable[i].CreationTimestamp.Time).Seconds()
	}
	for i := range stable {
		for _, status := range workload.Containers(&stable[i], body.IgnoreContainers) {
			if count, end := exits(&stable[i], status); end != nil && !lostWithNode(end) {
				expected[troubleOf(end)] += float64(count) * canaryTime / max(stableTime, 1)
			}
		}
	}
	return expected
}

// chanceOfAtLeast is the upper tail of the Poisson distribution.
func chanceOfAtLeast(count int, mean float64) float64 {
	if float64(count) <= mean {
		return 1
	}
	chance := 1 - math.Exp(-mean)
	for k := 1; k < count && mean > 0; k++ {
		logFactorial, _ := math.Lgamma(float64(k + 1))
		chance -= math.Exp(float64(k)*math.Log(mean) - mean - logFactorial)
	}
	return chance
}
