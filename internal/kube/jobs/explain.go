package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// pods reads a Job's pods from the API server, oldest first.
func (p place) pods(ctx context.Context, job *batchv1.Job) ([]*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := p.cluster.Core.CoreV1().Pods(p.namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of Job %s/%s: %w", p.namespace, job.Name, err)
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		if metav1.IsControlledBy(&list.Items[i], job) {
			pods = append(pods, &list.Items[i])
		}
	}
	sortPods(pods)
	return pods, nil
}

// culprit is the container that best explains a Job's failure.
type culprit struct {
	pod       *corev1.Pod
	container string
	// exit is nil for a container that is still running.
	exit *corev1.ContainerStateTerminated
	// previous says that the container has been started again since that exit.
	previous bool
}

// findCulprit prefers the newest pod. It prefers a container that failed by itself to one that
// Kubernetes stopped, unless time ran out: then it prefers the one that was still running.
func findCulprit(pods []*corev1.Pod, timedOut bool) (best culprit, found bool) {
	bestRank := 0
	for _, pod := range slices.Backward(pods) {
		for _, status := range suspects(pod) {
			c := culprit{pod: pod, container: status.Name, exit: status.State.Terminated}
			if last := status.LastTerminationState.Terminated; c.exit == nil && last != nil {
				c.exit, c.previous = last, true
			}
			failed := c.exit != nil && c.exit.ExitCode != 0 && c.exit.Reason != "ContainerStatusUnknown"
			if !failed && (c.exit != nil || status.State.Running == nil) {
				continue
			}
			rank := 1
			if cutShort := c.exit == nil || (pod.DeletionTimestamp != nil && !c.previous); cutShort == timedOut {
				rank = 2
			}
			if rank > bestRank {
				best, bestRank = c, rank
			}
		}
	}
	return best, bestRank > 0
}

// suspects returns the containers that can have failed a pod, the main ones first.
//
// A native sidecar is an init container that restarts always. Its crashes do not fail the pod, and
// it is killed whenever the pod ends. So it is a suspect only if the others never got past it.
func suspects(pod *corev1.Pod) []corev1.ContainerStatus {
	found, inOrder := slices.Clone(pod.Status.ContainerStatuses), containerStatuses(pod)
	for i, status := range pod.Status.InitContainerStatuses {
		isSidecar := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
			return c.Name == status.Name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		})
		if !isSidecar || !slices.ContainsFunc(inOrder[i+1:], hadItsTurn) {
			found = append(found, status)
		}
	}
	return found
}

// hadItsTurn reports whether the kubelet has tried to start a container.
func hadItsTurn(container corev1.ContainerStatus) bool {
	switch state := container.State; {
	case state.Running != nil || container.RestartCount > 0:
		return true
	case state.Terminated != nil:
		return state.Terminated.Reason != "ContainerStatusUnknown"
	default:
		return state.Waiting != nil && state.Waiting.Reason != "PodInitializing"
	}
}

func (c culprit) String() string {
	subject := fmt.Sprintf("container %s of pod %s", c.container, c.pod.Name)
	switch {
	case c.exit == nil:
		return subject + " was still running"
	case c.exit.Reason == "" || c.exit.Reason == "Error":
		return fmt.Sprintf("%s exited with code %d", subject, c.exit.ExitCode)
	}
	return fmt.Sprintf("%s exited with code %d (%s)", subject, c.exit.ExitCode, c.exit.Reason)
}

// explain reports a failed Job. The message is copied to the Rollout, so it holds nothing that the Job printed.
func (s *subject) explain(ctx context.Context, end *batchv1.JobCondition, pods []*corev1.Pod) (Report, error) {
	if len(pods) == 0 {
		pods = s.lastPods
	}
	var causes []string
	c, found := findCulprit(pods, end.Reason == batchv1.JobReasonDeadlineExceeded)
	if found {
		causes = append(causes, c.String())
	} else if s.current.Metadata[plan.KeyJobStuck] != "" {
		causes = append(causes, s.current.Message)
	}
	if len(pods) > 0 {
		if pod := cmp.Or(c.pod, pods[len(pods)-1]); pod.Status.Reason != "" {
			causes = append(causes, fmt.Sprintf("pod %s failed (%s): %s", pod.Name, pod.Status.Reason, pod.Status.Message))
		}
	}
	message := fmt.Sprintf("the Job failed (%s): %s", cmp.Or(end.Reason, "no reason given"), cmp.Or(strings.Join(causes, "; "), end.Message))
	report := finished(s.current, v1alpha1.PhaseFailed, message)
	if found {
		s.attachTail(ctx, &report, c)
	}
	return report, ctx.Err()
}

// attachTail adds the end of what the culprit wrote, or the reason why that is missing.
func (s *subject) attachTail(ctx context.Context, report *Report, c culprit) {
	if s.Settings.HideJobLogs {
		return
	}
	if tail, err := s.logTail(ctx, c); err != nil {
		report.Measurement.Metadata[plan.KeyJobLogOmitted] = err.Error()
	} else if tail != "" {
		report.Measurement.Metadata[plan.KeyJobLog] = tail
	}
}
