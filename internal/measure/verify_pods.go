package measure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/logs"
	"github.com/assay/assay/internal/verify/pods"
	"github.com/assay/assay/internal/verify/workload"
)

func (v *verification) watchPods(text []byte) (watch, error) {
	body, err := verifyspec.ParsePods(text)
	return watch{Common: body.Common, watchers: []verify.Watcher{&podsWatcher{v: v, body: body}}}, err
}

type podsWatcher struct {
	pods.State
	v    *verification
	body verifyspec.Pods
}

func (*podsWatcher) Signals() []verifyspec.Signal { return []verifyspec.Signal{verifyspec.Crashes} }

func (w *podsWatcher) Look(ctx context.Context, l *verify.Look) ([]verify.Report, error) {
	v, look := w.v, w.State.Look(w.body, pods.Snapshot{Canary: l.Canary, Stable: l.Stable, Now: l.Now, RunStartedAt: l.RunStartedAt})
	result := look.Result
	if pod := v.canaryPod(look.Culprit.Pod); pod != nil && look.Culprit.Exited() {
		lines, err := v.lastLines(ctx, pod, look.Culprit.Container)
		switch {
		case err != nil:
			result.Message += fmt.Sprintf(" (its log is not quoted: %v)", err)
		case len(lines) > 0:
			const inMessage, messageBytes = 3, 500
			result.Message += "; its last log lines: " + plaintext.Cut(plaintext.OneLine(strings.Join(lines[max(len(lines)-inMessage, 0):], " | ")), messageBytes)
			result.Metadata = maps.Collect(maps.All(result.Metadata))
			result.Metadata[workload.KeyLog] = strings.Join(lines, "\n")
		}
	}
	return reportOf(verifyspec.Crashes, result), nil
}

// lastLines returns the scrubbed end of what a container wrote before it exited.
func (v *verification) lastLines(ctx context.Context, pod *corev1.Pod, container string) ([]string, error) {
	if v.Task.Metric.Settings.HideLogLines {
		return nil, errLinesHidden
	}
	restarted := false
	for _, status := range workload.Containers(pod, nil) {
		restarted = restarted || (status.Name == container && status.State.Running != nil)
	}
	text, err := v.Workloads.LogEnd(ctx, pod, container, restarted)
	if err != nil || strings.TrimSpace(text) == "" {
		return nil, err
	}
	scrubber, err := v.scrubberOf(ctx, pod)
	if err != nil {
		return nil, err
	}
	const mostLines, lineBytes = 15, 250
	lines := strings.Split(strings.TrimSpace(v.Scrubber.Scrub(scrubber.Scrub(text))), "\n")
	lines = lines[max(len(lines)-mostLines, 0):]
	for i, line := range lines {
		lines[i] = plaintext.Cut(logs.Redact(strings.TrimSuffix(line, "\r")), lineBytes)
	}
	return lines, nil
}

var errLinesHidden = errors.New("assay.logLines is false")

// scrubberOf knows a pod's Secrets. It is apart from the attempt's, or a Secret that holds the
// service's name would blank the pod's name out of the message.
func (v *verification) scrubberOf(ctx context.Context, pod *corev1.Pod) (*judge.Scrubber, error) {
	scrubber := &judge.Scrubber{}
	if err := v.Workloads.LearnSecrets(ctx, pod, scrubber); err != nil {
		return nil, fmt.Errorf("the pod's Secrets, which it must be scrubbed of, cannot be read: %w", err)
	}
	return scrubber, nil
}
