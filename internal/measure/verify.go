package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/verify/pods"
	"github.com/assay/assay/internal/verify/workload"
)

// Workloads reads a release's pods, in the run's own namespace. An error is an OwnFault if the
// API server did not answer.
type Workloads interface {
	// Release finds the pods from the run's Rollout.
	Release(ctx context.Context) (workload.Release, error)
	Pods(ctx context.Context, selector string) ([]corev1.Pod, error)
	OpenLog(ctx context.Context, pod string, options *corev1.PodLogOptions) (io.ReadCloser, error)
	LogEnd(ctx context.Context, pod *corev1.Pod, container string, previous bool) (string, error)
	LearnSecrets(ctx context.Context, pod *corev1.Pod, scrubber *judge.Scrubber) error
}

// How long a metric waits for something to judge, unless its assay.deadline allows longer.
const (
	longestWait = 15 * time.Minute
	// selectorWait is for a selector that matches no pod, which is more likely a typo.
	selectorWait = time.Minute
)

// roomForRelease is the part of a metric's memory that is kept for what all the kinds carry.
const roomForRelease = 2 << 10

// verifyState is what a verifying metric carries from one measurement to the next.
type verifyState struct {
	Release      workload.Release `json:"release"`
	WaitingSince time.Time        `json:"waitingSince,omitzero"`
	Pods         *pods.State      `json:"pods,omitempty"`
	Logs         json.RawMessage  `json:"logs,omitempty"`
	Traffic      *trafficState    `json:"traffic,omitempty"`
}

// verification is one measurement of assay/pods, assay/logs or assay/traffic.
type verification struct {
	*Attempt
	verifyState
	workloads      Workloads
	canary, stable []corev1.Pod
}

// Verify takes a measurement of a kind that verifies a release.
func (a *Attempt) Verify(ctx context.Context, workloads Workloads) (v1alpha1.Measurement, error) {
	v, metric := &verification{Attempt: a, workloads: workloads}, a.Task.Metric
	if len(a.Task.Carry) > 0 {
		if err := json.Unmarshal(a.Task.Carry, &v.verifyState); err != nil {
			return v1alpha1.Measurement{}, fmt.Errorf("%s: reading the state of the last measurement: %w", metric.Kind, err)
		}
	}
	look := map[plan.Kind]func(context.Context, []byte) (workload.Result, error){
		plan.KindPods: v.lookAtPods, plan.KindLogs: v.lookAtLogs, plan.KindTraffic: v.lookAtTraffic,
	}[metric.Kind]
	result, err := look(ctx, metric.Spec.Provider.Plugin[string(metric.Kind)])
	if err != nil {
		return v1alpha1.Measurement{}, fmt.Errorf("%s: %w", metric.Kind, err)
	}
	measurement := v.measurement(result)
	if a.carry, err = json.Marshal(v.verifyState); err == nil && len(a.carry) > metric.MemoryBudget {
		err = fmt.Errorf("%s: remembering %d pods takes %d KiB, where this metric has %d KiB; select fewer pods, or give the run fewer metrics",
			metric.Kind, len(v.canary)+len(v.stable), len(a.carry)>>10, metric.MemoryBudget>>10)
	}
	return measurement, err
}

// findRelease settles which pods the metric is about, at its first measurement.
func (v *verification) findRelease(ctx context.Context, selectors workload.Selectors) (err error) {
	if v.Release == (workload.Release{}) {
		if v.Release.Selectors = selectors; selectors.Canary == "" {
			v.Release, err = v.workloads.Release(ctx)
		}
	}
	v.resultMetadata = map[string]string{workload.KeyCanary: v.Release.Canary, workload.KeyStable: v.Release.Stable}
	maps.DeleteFunc(v.resultMetadata, func(_, selector string) bool { return selector == "" })
	return err
}

func (v *verification) findPods(ctx context.Context, selectors workload.Selectors) (err error) {
	if err := v.findRelease(ctx, selectors); err != nil {
		return err
	}
	if v.canary, err = v.workloads.Pods(ctx, v.Release.Canary); err != nil {
		return err
	}
	if v.stable, err = v.workloads.Pods(ctx, v.Release.Stable); err != nil {
		return err
	}
	for i := range v.stable {
		if name := v.stable[i].Name; v.canaryPod(name) != nil {
			return Fatal(fmt.Sprintf("%s: canary and stable both select pod %s, so the canary would be compared with itself", v.Task.Metric.Kind, name))
		}
	}
	return nil
}

func (v *verification) canaryPod(name string) *corev1.Pod {
	if i := slices.IndexFunc(v.canary, func(pod corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return &v.canary[i]
	}
	return nil
}

func (v *verification) measurement(result workload.Result) v1alpha1.Measurement {
	m := v1alpha1.Measurement{Phase: v1alpha1.PhaseInconclusive, Value: judge.FormatFloat(result.Value), Message: result.Message, Metadata: result.Metadata}
	if result.Verdict != workload.Waiting || v.WaitingSince.IsZero() {
		v.WaitingSince = v.call.Now
	}
	switch result.Verdict {
	case workload.Healthy:
		m.Phase = v1alpha1.PhaseSuccessful
	case workload.Unhealthy:
		m.Phase = v1alpha1.PhaseFailed
	case workload.Unknown:
	case workload.Waiting:
		limit := longestWait
		if len(v.canary) == 0 && v.Release.Rollout == "" && v.Task.Metric.Kind != plan.KindTraffic {
			limit = selectorWait
			m.Message += fmt.Sprintf(" with %s in the namespace %s", v.Release.Canary, v.call.Run.Namespace)
		}
		// The count of a comparison bounds its wait.
		if limit = max(limit, v.Task.Metric.Settings.Deadline); v.call.Now.Sub(v.WaitingSince) >= limit && !v.Task.Metric.Compares() {
			m.Message += fmt.Sprintf("; assay waited %s, and assay.deadline can allow longer", limit)
			return m
		}
		m.Metadata = maps.Collect(maps.All(m.Metadata))
		m.Metadata[plan.KeyUndecided] = "true"
		return m
	}
	v.WaitingSince = time.Time{}
	return m
}
