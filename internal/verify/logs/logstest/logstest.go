// Package logstest plays logs to the rules of assay/logs as a kubelet would serve them, on a virtual clock.
package logstest

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"sort"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/logtext"
	"github.com/assay/assay/internal/verify/logs"
	"github.com/assay/assay/internal/verify/workload"
)

// Line is one line of a log.
type Line struct {
	At   time.Time
	Text string
}

// Pod has one container, which is ready as soon as it starts.
type Pod struct {
	Name    string
	Started time.Time
	// Lines include those still to come.
	Lines []Line
	// Previous is the log from before a restart.
	Previous []Line
	// Rotated is when the kubelet begins a new file, and stops serving the lines before it.
	Rotated time.Time
	// Err is what reading the log returns, if it is set.
	Err error
}

// Release is the pods of both sides, and the state of a metric that watches them.
type Release struct {
	Config         verifyspec.Logs
	Canary, Stable []*Pod
	// Carry is the state, as a run stores it.
	Carry []byte
}

// Look takes one measurement.
func (r *Release) Look(now time.Time) (workload.Result, error) {
	var state logs.State
	if r.Carry != nil {
		if err := json.Unmarshal(r.Carry, &state); err != nil {
			return workload.Result{}, err
		}
	}
	all := slices.Concat(r.Canary, r.Stable)
	look := state.Begin(r.Config, objects(r.Canary), objects(r.Stable), now)
	for _, source := range slices.Concat(look.Stable, look.Canary) {
		_ = source.Read(func(name string, options *corev1.PodLogOptions) (io.ReadCloser, error) { // the look keeps the error
			return all[slices.IndexFunc(all, func(p *Pod) bool { return p.Name == name })].serve(options, now)
		})
	}
	result, err := look.Finish(func(_, text string) (string, error) {
		return logtext.NewDoor(func(text string) string { return text }).Line(logtext.New(text)).String(), nil
	})
	if err == nil {
		state.Fit(80 << 10)
		r.Carry, err = json.Marshal(state)
	}
	return result, err
}

func objects(pods []*Pod) (list []corev1.Pod) {
	for _, p := range pods {
		started := metav1.NewTime(p.Started.Truncate(time.Second))
		status := corev1.ContainerStatus{Name: "app", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}}
		if p.Previous != nil {
			status.RestartCount, status.LastTerminationState.Terminated = 1, &corev1.ContainerStateTerminated{ExitCode: 1}
		}
		list = append(list, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: p.Name}, Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{status},
			Conditions:        []corev1.PodCondition{{Type: corev1.ContainersReady, Status: corev1.ConditionTrue, LastTransitionTime: started}},
		}})
	}
	return list
}

func (p *Pod) serve(options *corev1.PodLogOptions, now time.Time) (io.ReadCloser, error) {
	lines := p.Lines
	if options.Previous {
		lines = p.Previous
	}
	lines = lines[:sort.Search(len(lines), func(i int) bool { return lines[i].At.After(now) })]
	if !p.Rotated.After(now) {
		lines = lines[sort.Search(len(lines), func(i int) bool { return !lines[i].At.Before(p.Rotated) }):]
	}
	if tail := options.TailLines; tail != nil {
		lines = lines[max(len(lines)-int(*tail), 0):]
	}
	var text []byte
	for _, line := range lines {
		if int64(len(text)) >= *options.LimitBytes {
			break
		}
		if options.SinceTime == nil || !line.At.Before(options.SinceTime.Time) {
			text = append(append(append(line.At.AppendFormat(text, time.RFC3339Nano), ' '), line.Text...), '\n')
		}
	}
	return io.NopCloser(io.LimitReader(bytes.NewReader(text), *options.LimitBytes)), p.Err
}
