package pods

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/verify/workload"
)

// trouble is a sort of incident. The two sides are compared for each sort separately.
type trouble int

// The troubles, from the most telling to the least.
const (
	oomKill trouble = iota
	restart
	lostReadiness
	troubles
)

var troubleNames = [troubles]string{"OOM kill", "restart", "readiness failure"}

// Incident is something that went wrong with one pod.
type Incident struct {
	Pod       string    `json:"pod"`
	Container string    `json:"container,omitempty"`
	Text      string    `json:"text"`
	At        time.Time `json:"at"`

	trouble trouble
	times   int
}

// Exited reports whether the incident ended a container, whose log then tells why.
func (i Incident) Exited() bool { return i.trouble != lostReadiness }

// exits returns how often a container has ended when it should have run on, and its latest end.
func exits(pod *corev1.Pod, status corev1.ContainerStatus) (int, *corev1.ContainerStateTerminated) {
	count := int(status.RestartCount)
	switch ended, before := status.State.Terminated, status.LastTerminationState.Terminated; {
	case ended != nil && ended.ExitCode == 0 && !mustKeepRunning(pod, status.Name):
		return count, before
	case ended != nil:
		return count + 1, ended
	case status.State.Waiting != nil && before != nil:
		// The kubelet counts a restart only when it makes it, which a back-off delays.
		return count + 1, before
	default:
		return count, before
	}
}

func mustKeepRunning(pod *corev1.Pod, container string) bool {
	if i := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container }); i >= 0 {
		return pod.Spec.InitContainers[i].RestartPolicy != nil
	}
	return cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways) == corev1.RestartPolicyAlways
}

// lostWithNode reports whether the runtime lost the container, as it does when its node restarts.
func lostWithNode(end *corev1.ContainerStateTerminated) bool {
	return end.Reason == "Unknown" || end.Reason == "ContainerStatusUnknown"
}

func troubleOf(end *corev1.ContainerStateTerminated) trouble {
	if end.Reason == "OOMKilled" {
		return oomKill
	}
	return restart
}

func crashLooping(status corev1.ContainerStatus) bool {
	return status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
}

func describeExit(pod *corev1.Pod, status corev1.ContainerStatus, count int, end *corev1.ContainerStateTerminated) string {
	what := "restarted"
	switch {
	case troubleOf(end) == oomKill:
		what = "was OOM-killed"
	case crashLooping(status) || count > 2:
		what = "is in a crash loop"
	}
	text := fmt.Sprintf("pod %s %s: container %s exited with code %d", pod.Name, what, status.Name, end.ExitCode)
	if !end.StartedAt.IsZero() && end.StartedAt.Unix() > 0 {
		text += fmt.Sprintf(" after %s", end.FinishedAt.Sub(end.StartedAt.Time))
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if limit := container.Resources.Limits.Memory(); container.Name == status.Name && troubleOf(end) == oomKill && !limit.IsZero() {
			text += fmt.Sprintf(", at its memory limit of %s", limit)
		}
	}
	if !slices.Contains([]string{"", "Error", "Completed", "OOMKilled"}, end.Reason) {
		text += " (" + end.Reason + ")"
	}
	if count > 1 {
		text += fmt.Sprintf(", %d times so far", count)
	}
	return text
}

// readiness returns when the pod's containers last became ready, or the negative of when they
// stopped being ready, in Unix seconds. It is zero while they are starting. The condition Ready
// would not do: the loss of a node clears it too.
func readiness(pod *corev1.Pod, ignored []string) int64 {
	condition := workload.Condition(pod, corev1.ContainersReady)
	changed := condition.LastTransitionTime.Unix()
	if condition.Status == corev1.ConditionTrue {
		return changed
	}
	unready := slices.ContainsFunc(workload.Containers(pod, ignored), func(s corev1.ContainerStatus) bool { return !s.Ready })
	if unready && ranSince(pod, changed-1) {
		return -changed
	}
	return 0
}

// ranSince reports whether all containers have been running since a time, so that no start explains a change after it.
func ranSince(pod *corev1.Pod, unix int64) bool {
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(workload.Containers(pod, nil), func(s corev1.ContainerStatus) bool {
		return mustKeepRunning(pod, s.Name) && (s.State.Running == nil || s.State.Running.StartedAt.Unix() > unix)
	})
}

// whyNotReady says what a pod that is not ready is waiting for.
func whyNotReady(pod *corev1.Pod) string {
	if scheduled := workload.Condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return "is not scheduled: " + plaintext.Cut(scheduled.Message, 300)
	}
	for _, status := range workload.Containers(pod, nil) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "" {
			return fmt.Sprintf("has its container %s in %s", status.Name, waiting.Reason)
		}
	}
	return "is not ready"
}
