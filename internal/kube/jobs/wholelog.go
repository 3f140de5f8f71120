package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/kube/joblog"
	"github.com/assay/assay/internal/kube/podlog"
	"github.com/assay/assay/internal/text/logtext"
)

const (
	// wholeLogTimeout bounds how long reading a Job's whole log can delay its result.
	wholeLogTimeout = 5 * time.Second
	// mostContainerLogs is how many of a Job's containers have their log kept, the latest first.
	mostContainerLogs = 16
	// scrubMargin is read beyond what is kept, so that the cut goes through no Secret before it is scrubbed.
	scrubMargin = 64 << 10
)

// containerLog is what one container wrote, in one of its starts.
type containerLog struct {
	pod     *corev1.Pod
	options corev1.PodLogOptions
	text    logtext.Raw
	err     error
}

// wholeLog returns what all of a Job's containers wrote, scrubbed and packed. It returns nil if no
// log is asked for, or if none can be read or scrubbed. The measurement does not depend on it.
func (s *subject) wholeLog(ctx context.Context, job *batchv1.Job) []byte {
	if s.LogBudget == 0 || s.Settings.HideJobLogs {
		return nil
	}
	limit := wholeLogTimeout
	if deadline, bounded := ctx.Deadline(); bounded {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	pods, _ := s.at.pods(ctx, job) // the watch may still know them
	if len(pods) == 0 {
		pods = s.lastPods
	}
	logs := containerLogs(pods)
	share := joblog.MaxText / max(len(logs), 1)
	var reading sync.WaitGroup
	for _, log := range logs {
		reading.Go(func() {
			log.text, log.err = podlog.Read(ctx, s.at.cluster.Core, log.pod, &log.options, share+scrubMargin)
		})
	}
	reading.Wait()
	if !slices.ContainsFunc(logs, func(log *containerLog) bool { return log.text.Len() > 0 }) {
		return nil
	}
	for i, log := range logs {
		if (i == 0 || log.pod != logs[i-1].pod) && podlog.LearnSecrets(ctx, s.at.cluster.Core, log.pod, s.Scrubber) != nil {
			return nil
		}
	}
	var whole strings.Builder
	for _, log := range logs {
		if len(logs) > 1 {
			whole.WriteString(log.heading())
		}
		whole.WriteString(s.scrubbedEnd(log.text, share))
		if log.err != nil {
			fmt.Fprintf(&whole, "\n[the rest of this log could not be read: %s]\n", s.Scrubber.Scrub(log.err.Error()))
		}
	}
	return joblog.Pack(whole.String(), s.LogBudget)
}

// scrubbedEnd scrubs a text and keeps its end. If the text was cut when it was read, the margin goes too.
func (s *subject) scrubbedEnd(text logtext.Raw, limit int) string {
	scrubbed := logtext.NewDoor(s.Scrubber.Scrub).Whole(text).String()
	if text.Len() >= limit+scrubMargin {
		limit = max(min(limit, len(scrubbed)-scrubMargin), 0)
	}
	return joblog.End(scrubbed, limit)
}

// containerLogs lists the containers that have started, in the order in which they did.
func containerLogs(pods []*corev1.Pod) []*containerLog {
	var logs []*containerLog
	for _, pod := range pods {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if status.LastTerminationState.Terminated != nil {
				logs = append(logs, &containerLog{pod: pod, options: corev1.PodLogOptions{Container: status.Name, Previous: true}})
			}
			if status.State.Waiting == nil {
				logs = append(logs, &containerLog{pod: pod, options: corev1.PodLogOptions{Container: status.Name}})
			}
		}
	}
	return logs[max(len(logs)-mostContainerLogs, 0):]
}

func (l *containerLog) heading() string {
	heading := fmt.Sprintf("container %s of pod %s", l.options.Container, l.pod.Name)
	if l.options.Previous {
		heading += ", before its last restart"
	}
	return "\n==> " + heading + " <==\n"
}
