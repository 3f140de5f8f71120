package measure

import (
	"context"
	"fmt"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/logtext"
	"github.com/assay/assay/internal/verify"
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
	var cause logtext.Cause
	if pod := v.canaryPod(look.Culprit.Pod); pod != nil && look.Culprit.Exited() {
		restarted := false
		for _, status := range workload.Containers(pod, nil) {
			restarted = restarted || (status.Name == look.Culprit.Container && status.State.Running != nil)
		}
		var err error
		if cause, err = v.crashCause(ctx, pod, look.Culprit.Container, restarted); err != nil {
			result.Message += fmt.Sprintf(" (its log is not quoted: %v)", err)
		} else if !cause.Shape.IsZero() {
			result.Message += "; it logged: " + cause.Shape.String()
		}
	}
	reports := reportOf(verifyspec.Crashes, result)
	reports[0].Log = cause.Excerpt
	return reports, nil
}
