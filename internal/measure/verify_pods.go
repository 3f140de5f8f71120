package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/verify/logs"
	"github.com/assay/assay/internal/verify/pods"
	"github.com/assay/assay/internal/verify/workload"
)

const (
	// logReaders is how many logs one measurement reads at a time.
	logReaders = 8
	// logTimeout bounds the reading of one container, so that a silent node cannot hold up a verdict.
	logTimeout = 20 * time.Second
)

func (v *verification) lookAtPods(ctx context.Context, text []byte) (workload.Result, error) {
	body, err := pods.Parse(text)
	if err == nil {
		err = v.findPods(ctx, body.Selectors)
	}
	if err != nil {
		return workload.Result{}, err
	}
	v.Pods = cmp.Or(v.Pods, &pods.State{})
	look := v.Pods.Look(body, pods.Snapshot{Canary: v.canary, Stable: v.stable, Now: v.call.Now, RunStartedAt: v.Task.RunStartedAt})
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
	return result, nil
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
	text, err := v.workloads.LogEnd(ctx, pod, container, restarted)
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
	if err := v.workloads.LearnSecrets(ctx, pod, scrubber); err != nil {
		return nil, fmt.Errorf("the pod's Secrets, which it must be scrubbed of, cannot be read: %w", err)
	}
	return scrubber, nil
}

func (v *verification) lookAtLogs(ctx context.Context, text []byte) (workload.Result, error) {
	config, err := logs.Parse(text)
	if err == nil {
		err = v.findPods(ctx, config.Selectors)
	}
	if err != nil {
		return workload.Result{}, err
	}
	config.OverlookRotation = !v.Task.Metric.Rules.AtLeast(plan.Rules3)
	var state logs.State
	if err := json.Unmarshal(v.Logs, &state); err != nil && len(v.Logs) > 0 {
		return workload.Result{}, fmt.Errorf("reading the state of the last measurement: %w", err)
	}
	look := state.Begin(config, v.canary, v.stable, v.call.Now)
	for _, sources := range [][]*logs.Source{look.Stable, look.Canary} {
		if err := v.read(ctx, sources); err != nil {
			return workload.Result{}, err
		}
	}
	result, err := look.Finish(func(name, text string) (string, error) {
		if v.Task.Metric.Settings.HideLogLines {
			return "", errLinesHidden
		}
		scrubber, err := v.scrubberOf(ctx, v.canaryPod(name))
		if err != nil {
			return "", err
		}
		return logs.Redact(v.Scrubber.Scrub(scrubber.Scrub(text))), nil
	})
	if apierrors.IsForbidden(err) {
		return workload.Result{}, err
	}
	if err != nil {
		// A node that is down is no reason to abort a release. The state stays, so the same lines are asked for again.
		return workload.Result{Verdict: workload.Waiting, Message: err.Error()}, nil
	}
	state.Fit(v.Task.Metric.MemoryBudget - roomForRelease)
	v.Logs, err = json.Marshal(state)
	return result, err
}

// read returns only a fault of assay's own. The look keeps account of the logs that cannot be read.
func (v *verification) read(ctx context.Context, sources []*logs.Source) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(logReaders)
	for _, source := range sources {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, logTimeout)
			defer cancel()
			err := source.Read(func(pod string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
				return v.workloads.OpenLog(ctx, pod, options)
			})
			if _, ownFault := errors.AsType[*OwnFault](err); ownFault {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
