package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

const (
	reasonSidecarRunning = "SidecarRunning"
	// sidecarGrace lets a sidecar that stops by itself do so, and leaves the rest to Kubernetes.
	sidecarGrace = 15 * time.Second
	// retryGrace is for a failed container that may itself be the sidecar: the test may yet end, and a retry pass.
	retryGrace = 5 * time.Minute
)

// lingering is a pod that has a container which has ended for good, beside others that keep
// running. Kubernetes ends a pod only with its last container, so a plain sidecar holds the Job open.
type lingering struct {
	ended   culprit
	running []string
	// noticeAt is when the measurement says so, and failAt when it fails. failAt is zero if no container failed.
	noticeAt, failAt time.Time
}

// lingering returns the pod that is the first to fail the Job, or else any that lingers.
func (v view) lingering() (worst lingering, found bool) {
	for _, pod := range v.pods {
		l, lingers := v.lingeringIn(pod)
		if lingers && (!found || (!l.failAt.IsZero() && (worst.failAt.IsZero() || l.failAt.Before(worst.failAt)))) {
			worst, found = l, true
		}
	}
	return worst, found
}

func (v view) lingeringIn(pod *corev1.Pod) (l lingering, lingers bool) {
	for _, status := range pod.Status.ContainerStatuses {
		switch exit := status.State.Terminated; {
		case status.State.Running != nil:
			l.running = append(l.running, status.Name)
		case exit == nil || (exit.ExitCode != 0 && mayRestart(pod, status.Name)):
		case l.ended.exit == nil || (exit.ExitCode != 0 && (l.ended.exit.ExitCode == 0 || v.isMain(status.Name))):
			l.ended = culprit{pod: pod, container: status.Name, exit: exit}
		}
	}
	if !isLive(pod) || l.ended.exit == nil || len(l.running) == 0 {
		return lingering{}, false
	}
	// A container that could not start may have no time of its own.
	endedAt := cmp.Or(l.ended.exit.FinishedAt, pod.CreationTimestamp)
	l.noticeAt = endedAt.Add(sidecarGrace)
	switch {
	case l.ended.exit.ExitCode == 0:
	case v.isMain(l.ended.container) || !v.retriesLeft():
		l.failAt = l.noticeAt
	default:
		l.failAt = endedAt.Add(retryGrace)
	}
	return l, true
}

// mayRestart reports whether the kubelet starts a failed container again. The Job then counts its failures itself.
func mayRestart(pod *corev1.Pod, name string) bool {
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name })
	if i >= 0 && pod.Spec.Containers[i].RestartPolicy != nil {
		return *pod.Spec.Containers[i].RestartPolicy != corev1.ContainerRestartPolicyNever
	}
	return pod.Spec.RestartPolicy != corev1.RestartPolicyNever
}

// isMain goes by the Job's template, since a mesh may put its proxy first in the pod.
func (v view) isMain(container string) bool {
	template := v.job.Spec.Template
	return len(template.Spec.Containers) > 0 &&
		container == cmp.Or(template.Annotations["kubectl.kubernetes.io/default-container"], template.Spec.Containers[0].Name)
}

func (v view) retriesLeft() bool {
	spec := v.job.Spec
	return spec.BackoffLimit == nil || v.job.Status.Failed < *spec.BackoffLimit || spec.PodFailurePolicy != nil
}

// nextChange is the next time at which the same pod means something else. It is zero if there is none.
func (l lingering) nextChange(now time.Time) time.Time {
	for _, at := range []time.Time{l.noticeAt, l.failAt} {
		if at.After(now) {
			return at
		}
	}
	return time.Time{}
}

func (l lingering) obstacle() obstacle {
	return obstacle{reason: reasonSidecarRunning, steady: true, message: fmt.Sprintf(
		"%s, but the Job cannot end while container %s keeps running; if that is a sidecar, move it to initContainers with restartPolicy: Always",
		l.ended, strings.Join(l.running, " and "))}
}

// lingering looks for such a pod, unless the run's rules know of none.
func (s *subject) lingering(v view) (lingering, bool) {
	if !s.Rules.AtLeast(plan.Rules4) {
		return lingering{}, false
	}
	return v.lingering()
}

func (s *subject) hasFailed(l lingering, now time.Time) bool {
	return !l.failAt.IsZero() && !now.Before(l.failAt) && !s.Settings.TrustConditions
}

// failLingering fails a Job that Kubernetes would leave running. Release then deletes it.
func (s *subject) failLingering(ctx context.Context, v view, l lingering) (*Report, error) {
	report := finished(s.current, v1alpha1.PhaseFailed,
		"the Job failed: "+l.obstacle().message+`. To wait for the Job as Argo does, set the arg assay.noData to "evaluate"`)
	report.Measurement.Metadata[plan.KeyJobStuck] = reasonSidecarRunning
	s.attachTail(ctx, &report, l.ended)
	report.Log = s.wholeLog(ctx, v.job)
	return &report, ctx.Err()
}
