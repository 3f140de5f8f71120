package measure_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/text/logtext"
	"github.com/assay/assay/internal/verify/workload"
)

var releasedAt = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// faultyCluster has one canary pod, whose Secret holds the name of the service.
type faultyCluster struct {
	crashed            bool
	logErr, secretsErr error
}

func (faultyCluster) Release(context.Context) (workload.Release, error) {
	return workload.Release{Name: "shop", Selectors: verifyspec.Selectors{Canary: "track=canary"}}, nil
}

func (faultyCluster) Weight(context.Context) (float64, error) { return 0, errors.New("no router") }

func (c faultyCluster) Pods(_ context.Context, selector string) ([]corev1.Pod, error) {
	if selector != "track=canary" {
		return nil, nil
	}
	at := metav1.NewTime(releasedAt)
	status := corev1.ContainerStatus{Name: "app", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}}}
	if c.crashed {
		status.RestartCount, status.LastTerminationState.Terminated = 1, &corev1.ContainerStateTerminated{ExitCode: 2, FinishedAt: at}
	}
	return []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "shop-1", CreationTimestamp: at}, Status: corev1.PodStatus{
		ContainerStatuses: []corev1.ContainerStatus{status},
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: at}, {Type: corev1.ContainersReady, Status: corev1.ConditionTrue, LastTransitionTime: at},
		},
	}}}, nil
}

func (c faultyCluster) OpenLog(context.Context, string, *corev1.PodLogOptions) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(releasedAt.Format(time.RFC3339) + " listening\n")), c.logErr
}

func (c faultyCluster) LogEnd(context.Context, *corev1.Pod, string, bool) (logtext.Raw, error) {
	return logtext.New("cannot log in as shop\n"), c.logErr
}

func (c faultyCluster) LearnSecrets(_ context.Context, _ *corev1.Pod, scrubber *judge.Scrubber) error {
	scrubber.Add("shop")
	return c.secretsErr
}

// verify plays a spec on a virtual clock for at most two hours, and then terminates it.
func verify(t *testing.T, text string, opts plan.Options, cluster func(since time.Duration) faultyCluster) (v1alpha1.AnalysisRunStatus, time.Duration, error) {
	t.Helper()
	var spec v1alpha1.AnalysisRunSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &spec))
	planned, _, err := plan.New(spec, opts)
	if err != nil {
		return v1alpha1.AnalysisRunStatus{}, 0, err
	}
	now := releasedAt
	r := run.Resume(planned, v1alpha1.AnalysisRunStatus{}, now)
	for schedule := r.Step(now); !r.Done(); schedule = r.Step(now) {
		for _, task := range schedule.Tasks {
			measurer, sources := measure.New(nil, 0), measure.Sources{Workloads: cluster(now.Sub(releasedAt))}
			outcome, err := measurer.Do(t.Context(), measure.Input{Task: task, Now: now, Sources: sources}, measurer.CallProvider)
			if err != nil {
				return r.Status(), now.Sub(releasedAt), err
			}
			r.Record(outcome, now)
		}
		if len(schedule.Tasks) == 0 {
			if now = schedule.Wake; now.Sub(releasedAt) >= 2*time.Hour {
				r.Terminate(now)
			}
		}
	}
	return r.Status(), now.Sub(releasedAt), nil
}

func always(cluster faultyCluster) func(time.Duration) faultyCluster {
	return func(time.Duration) faultyCluster { return cluster }
}

func TestVerifyOutcomes(t *testing.T) {
	const pods, logs = `metrics: [{name: m, provider: {plugin: {assay/pods: {}}}}]`, `metrics: [{name: m, provider: {plugin: {assay/logs: {}}}}]`
	const watching = pods + "\nargs: [{name: assay.keepWatching, value: 'true'}, {name: assay.deadline, value: 10m}]"
	const slowStep = `
args: [{name: assay.keepWatching, value: 'true'}, {name: assay.deadline.m, value: 10m}]
metrics: [{name: m, provider: {plugin: {assay/pods: {}}}}, {name: slow, interval: 1h, count: 2, provider: {plugin: {assay/pods: {}}}}]`
	down, forbidden := errors.New("the node is down"), apierrors.NewForbidden(corev1.Resource("pods/log"), "shop-1", errors.New("no role"))
	for name, tc := range map[string]struct {
		spec       string
		background bool
		cluster    func(time.Duration) faultyCluster
		phase      v1alpha1.Phase
		after      time.Duration
		says       string
	}{
		"default schedule": {spec: pods, phase: v1alpha1.PhaseSuccessful, after: 270 * time.Second},
		"scrubbed crash": {spec: pods, cluster: always(faultyCluster{crashed: true}), phase: v1alpha1.PhaseFailed,
			says: "pod shop-1 restarted: container app exited with code 2; it logged: cannot log in as …"},
		"unscrubbable crash": {spec: pods, cluster: always(faultyCluster{crashed: true, secretsErr: down}), phase: v1alpha1.PhaseFailed, says: "code 2 (its log is not quoted"},
		"hidden lines": {spec: pods + "\nargs: [{name: assay.logLines, value: 'false'}]", cluster: always(faultyCluster{crashed: true}),
			phase: v1alpha1.PhaseFailed, says: "code 2 (its log is not quoted: assay.logLines is false)"},
		"forbidden logs": {spec: logs, cluster: always(faultyCluster{logErr: forbidden}), phase: v1alpha1.PhaseInconclusive, after: 15 * time.Minute, says: "no role"},
		"node down":      {spec: logs, cluster: always(faultyCluster{logErr: down}), phase: v1alpha1.PhaseInconclusive, after: 15 * time.Minute, says: "the node is down"},
		"node back": {spec: logs, phase: v1alpha1.PhaseSuccessful, after: 570 * time.Second, cluster: func(since time.Duration) faultyCluster {
			return faultyCluster{logErr: map[bool]error{true: down}[since < 5*time.Minute]}
		}},
		"mistyped selector": {spec: strings.Replace(pods, "{}", "{canary: track=canry}", 1), phase: v1alpha1.PhaseInconclusive, after: time.Minute, says: "no canary pods with track=canry"},
		"same pods":         {spec: strings.Replace(pods, "{}", "{canary: track=canary, stable: track=canary}", 1), phase: v1alpha1.PhaseError, says: "compared with itself"},
		"watching a step":   {spec: watching, phase: v1alpha1.PhaseSuccessful, after: 270 * time.Second},
		"crash while a step waits": {spec: slowStep, phase: v1alpha1.PhaseFailed, after: 20 * time.Minute, says: `Metric "m" assessed Failed`,
			cluster: func(since time.Duration) faultyCluster { return faultyCluster{crashed: since >= 20*time.Minute} }},
		"watching past the deadline": {spec: slowStep, phase: v1alpha1.PhaseSuccessful, after: time.Hour},
		"watching to the end":        {spec: watching, background: true, phase: v1alpha1.PhaseSuccessful, after: 2 * time.Hour},
		"late crash": {spec: watching, background: true, phase: v1alpha1.PhaseFailed, after: time.Hour,
			cluster: func(since time.Duration) faultyCluster { return faultyCluster{crashed: since >= time.Hour} }},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.cluster == nil {
				tc.cluster = always(faultyCluster{})
			}
			status, after, err := verify(t, tc.spec, plan.Options{Background: tc.background}, tc.cluster)
			require.NoError(t, err)
			require.Equal(t, tc.phase, status.Phase, status.Message)
			require.Equal(t, tc.after, after)
			require.Contains(t, status.Message, tc.says)
		})
	}

	status, _, err := verify(t, logs, plan.Options{}, always(faultyCluster{logErr: &measure.OwnFault{Cause: down}}))
	require.Error(t, err, "an API server that does not answer yields no measurement")
	require.Empty(t, status.MetricResults)

	_, _, err = verify(t, pods, plan.Options{Rules: plan.Rules1}, nil)
	require.ErrorContains(t, err, "assay/pods is not built in")
}
