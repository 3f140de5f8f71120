package pods

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/verify/workload"
)

// exits returns how often a container has ended when it should have run on, and its latest end.
func exits(pod *corev1.Pod, status corev1.ContainerStatus) (int, *corev1.ContainerStateTerminated) {
	count := int(status.RestartCount)
	switch ended, before := status.State.Terminated, status.LastTerminationState.Terminated; {
	case completed(pod, status):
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

// completed reports whether a container has done a job that was meant to end.
func completed(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 && !mustKeepRunning(pod, status.Name)
}

func mustKeepRunning(pod *corev1.Pod, name string) bool {
	spec, isInit := workload.Container(pod, name)
	if spec.RestartPolicy != nil {
		return *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
	}
	return !isInit && cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways) == corev1.RestartPolicyAlways
}

// lostWithNode reports whether the runtime lost the container, as it does when its node restarts.
func lostWithNode(end *corev1.ContainerStateTerminated) bool {
	return end.Reason == "Unknown" || end.Reason == "ContainerStatusUnknown"
}

func oomKilled(end *corev1.ContainerStateTerminated) bool { return end.Reason == "OOMKilled" }

// ranFor is zero for a container that could not be started, whose start the runtime gives as 1970.
func ranFor(end *corev1.ContainerStateTerminated) time.Duration {
	if end.StartedAt.Unix() <= 0 {
		return 0
	}
	return end.FinishedAt.Sub(end.StartedAt.Time)
}

// scheduledAt is when the pod's node took it on.
func scheduledAt(pod *corev1.Pod) time.Time {
	return cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time
}

// restartingSize spells those of a container's resources that cannot be resized without a restart.
func restartingSize(spec corev1.Container) (size string) {
	for _, policy := range spec.ResizePolicy {
		if policy.RestartPolicy == corev1.RestartContainer {
			request, limit := spec.Resources.Requests[policy.ResourceName], spec.Resources.Limits[policy.ResourceName]
			size += request.String() + "/" + limit.String() + " "
		}
	}
	return size
}

func describeExit(pod *corev1.Pod, status corev1.ContainerStatus, count int, end *corev1.ContainerStateTerminated) string {
	what := "restarted"
	switch {
	case oomKilled(end):
		what = "was OOM-killed"
	case count >= loopExits:
		what = "is in a crash loop"
	}
	text := fmt.Sprintf("pod %s %s: container %s exited with code %d", pod.Name, what, status.Name, end.ExitCode)
	if ran := ranFor(end); ran > 0 {
		text += fmt.Sprintf(" after %s", ran)
	}
	spec, _ := workload.Container(pod, status.Name)
	switch limit := spec.Resources.Limits.Memory(); {
	case oomKilled(end) && !limit.IsZero():
		text += fmt.Sprintf(", at its memory limit of %s", limit)
	case !slices.Contains([]string{"", "Error", "Completed", "OOMKilled"}, end.Reason):
		text += " (" + end.Reason + ")"
	}
	if count > 1 {
		text += fmt.Sprintf(", %d times so far", count)
	}
	return text
}
