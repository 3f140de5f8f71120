package pods

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify/workload"
)

var start = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func at(seconds int) metav1.Time {
	return metav1.NewTime(start.Add(time.Duration(seconds) * time.Second))
}

type change func(*corev1.Pod)

// pod was created at a second, and became ready three seconds later.
func pod(name string, created int, changes ...change) corev1.Pod {
	p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: at(created)}, Status: corev1.PodStatus{
		Phase:             corev1.PodRunning,
		ContainerStatuses: []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at(created + 1)}}}},
	}}
	for _, apply := range append([]change{readySince(created+3, corev1.ConditionTrue)}, changes...) {
		apply(&p)
	}
	return p
}

func readySince(second int, status corev1.ConditionStatus) change {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].Ready = status == corev1.ConditionTrue
		p.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodReady, Status: status, LastTransitionTime: at(second)},
			{Type: corev1.ContainersReady, Status: status, LastTransitionTime: at(second)},
		}
	}
}

func restarted(times int32, second int, code int32, reason string) change {
	return func(p *corev1.Pod) {
		status := &p.Status.ContainerStatuses[0]
		status.RestartCount, status.State.Running.StartedAt = times, at(second+1)
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: at(second - 40), FinishedAt: at(second)}
		readySince(second+3, corev1.ConditionTrue)(p)
	}
}

func waiting(reason string) change {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
		readySince(0, corev1.ConditionFalse)(p)
	}
}

func stablePods(count int, changes ...change) (pods []corev1.Pod) {
	for i := range count {
		pods = append(pods, pod(fmt.Sprint("stable-", i), -86400, changes...))
	}
	return pods
}

// look passes the state through JSON, as a run does.
func look(t *testing.T, state *State, second int, canary, stable []corev1.Pod) Result {
	t.Helper()
	result := state.Look(verifyspec.Pods{}, Snapshot{Canary: canary, Stable: stable, Now: at(second).Time, RunStartedAt: start})
	encoded, err := json.Marshal(state)
	require.NoError(t, err)
	*state = State{}
	require.NoError(t, json.Unmarshal(encoded, state))
	return result
}

func TestVerdicts(t *testing.T) {
	crashed, unready := restarted(1, 60, 3, "Error"), readySince(60, corev1.ConditionFalse)
	for name, tc := range map[string]struct {
		canary  []change
		stable  []corev1.Pod
		verdict workload.Verdict
		says    string
	}{
		"healthy":    {verdict: workload.Healthy, says: "2 of 2 canary pods ready"},
		"restart":    {canary: []change{crashed}, verdict: workload.Unhealthy, says: "pod a restarted: container app exited with code 3 after 40s"},
		"clean exit": {canary: []change{restarted(1, 60, 0, "Completed")}, verdict: workload.Unhealthy, says: "code 0"},
		"OOM kill":   {canary: []change{restarted(1, 60, 137, "OOMKilled")}, verdict: workload.Unhealthy, says: "pod a was OOM-killed"},
		"crash loop": {canary: []change{restarted(2, 98, 1, "Error"), waiting("CrashLoopBackOff")}, verdict: workload.Unhealthy, says: "is in a crash loop"},
		"unready":    {canary: []change{unready}, verdict: workload.Unhealthy, says: "pod a lost readiness at 12:01:00"},
		"flapped":    {canary: []change{readySince(70, corev1.ConditionTrue)}, verdict: workload.Unhealthy, says: "regained"},
		"just now":   {canary: []change{restarted(1, 95, 3, "Error")}, verdict: workload.Waiting, says: "next measurement"},

		"scale-down": {canary: []change{unready, func(p *corev1.Pod) { p.DeletionTimestamp = new(at(59)) }}, verdict: workload.Healthy},
		"drain": {canary: []change{crashed, func(p *corev1.Pod) {
			p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue})
		}}, verdict: workload.Healthy},
		"eviction":    {canary: []change{crashed, func(p *corev1.Pod) { p.Status.Phase, p.Status.Reason = corev1.PodFailed, "Evicted" }}, verdict: workload.Healthy},
		"node reboot": {canary: []change{restarted(1, 60, 255, "Unknown")}, verdict: workload.Healthy},
		"node lost":   {canary: []change{func(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionFalse }}, verdict: workload.Healthy, says: "1 of 2"},

		"all restart":         {canary: []change{crashed}, stable: stablePods(4, crashed), verdict: workload.Healthy, says: "not clearly more"},
		"all unready":         {canary: []change{unready}, stable: stablePods(4, unready), verdict: workload.Healthy},
		"stable restarts too": {canary: []change{restarted(1, 60, 137, "OOMKilled")}, stable: stablePods(4, crashed), verdict: workload.Unhealthy},
		"far more":            {canary: []change{restarted(5, 60, 1, "Error")}, stable: append(stablePods(4), pod("s", -86400, crashed)), verdict: workload.Unhealthy},
		"chronic":             {canary: []change{crashed}, stable: stablePods(4, restarted(200, -30, 3, "Error")), verdict: workload.Healthy},
		"long ago":            {canary: []change{crashed}, stable: stablePods(4, restarted(1, -9000, 3, "Error")), verdict: workload.Unhealthy},
	} {
		t.Run(name, func(t *testing.T) {
			var state State
			require.Equal(t, workload.Healthy, look(t, &state, 30, []corev1.Pod{pod("a", 0), pod("b", 0)}, stablePods(4)).Verdict)
			if tc.stable == nil {
				tc.stable = stablePods(4)
			}
			result := look(t, &state, 100, []corev1.Pod{pod("a", 0, tc.canary...), pod("b", 0)}, tc.stable)
			require.Equal(t, tc.verdict, result.Verdict, result.Message)
			require.Contains(t, result.Message, tc.says)
		})
	}
}

func TestSlowStartWaits(t *testing.T) {
	var state State
	require.Equal(t, workload.Waiting, look(t, &state, 1, nil, stablePods(1)).Verdict)
	result := look(t, &state, 30, []corev1.Pod{pod("a", 0, waiting("ImagePullBackOff"))}, stablePods(1))
	require.Equal(t, workload.Result{Message: "no canary pod is ready: pod a has its container app in ImagePullBackOff"}, result.Result)
	require.Equal(t, workload.Waiting, look(t, &state, 300, []corev1.Pod{pod("a", 0, readySince(0, corev1.ConditionFalse))}, stablePods(1)).Verdict)
	require.Equal(t, workload.Healthy, look(t, &state, 400, []corev1.Pod{pod("a", 0, readySince(350, corev1.ConditionTrue))}, stablePods(1)).Verdict)
}

func TestAnIncidentCountsOnce(t *testing.T) {
	var state State
	canary := []corev1.Pod{pod("a", 0, restarted(1, 60, 3, "Error"))}
	require.Equal(t, workload.Waiting, look(t, &state, 65, canary, stablePods(2)).Verdict)
	result := look(t, &state, 95, canary, stablePods(2))
	require.Equal(t, workload.Unhealthy, result.Verdict)
	require.True(t, result.Culprit.Exited())
	require.Equal(t, workload.Healthy, look(t, &state, 125, canary, stablePods(2)).Verdict)
}

func TestIgnoredContainer(t *testing.T) {
	result := new(State).Look(verifyspec.Pods{IgnoreContainers: []string{"app"}}, Snapshot{Canary: []corev1.Pod{pod("a", 0, restarted(4, 60, 3, "Error"))}, Now: at(100).Time, RunStartedAt: start})
	require.Equal(t, workload.Healthy, result.Verdict)
}
