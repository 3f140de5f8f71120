package hold

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/runs"
)

// How soon a run that has not moved on is told again.
const (
	repeatForLastLook = 5 * time.Second
	repeatWhileHeld   = time.Minute
)

// prompter tells a run that its release is ready to go on. The run then takes a
// last look, or starts to count how long it holds the release.
type prompter struct {
	signal func(context.Context, *v1alpha1.AnalysisRun) error
	last   sync.Map // from a Rollout's cache.ObjectName to its latest prompt
}

// prompt is one signal. until is how long the run vouched then, and zero if it did not.
type prompt struct {
	run           types.UID
	until, sentAt time.Time
}

func (p *prompter) prompt(ctx context.Context, name cache.ObjectName, judge *v1alpha1.AnalysisRun, now time.Time) error {
	if judge == nil || judge.Status.Phase != v1alpha1.PhaseRunning {
		return nil
	}
	if rules, _ := runs.StartedUnder(judge); !rules.AtLeast(plan.Rules4) {
		return nil
	}
	next, repeat := prompt{run: judge.UID, until: run.VouchesUntil(judge.Status.Message), sentAt: now}, repeatForLastLook
	if run.WaitsForEvidence(judge.Status.Message) {
		repeat = repeatWhileHeld
	} else if next.until.IsZero() || next.until.Sub(now) > run.LastLookLead {
		return nil
	}
	stored, _ := p.last.Load(name)
	if last, sent := stored.(prompt); sent && last.run == next.run && last.until.Equal(next.until) && now.Sub(last.sentAt) < repeat {
		return nil
	}
	if err := p.signal(ctx, judge); err != nil && !runs.IsNotFound(err) {
		return fmt.Errorf("tell the run %s that its release is ready: %w", judge.Name, err)
	}
	p.last.Store(name, next)
	return nil
}

func (p *prompter) forget(name cache.ObjectName) { p.last.Delete(name) }

// nextMoment returns when a release next needs attention although nothing changes, or zero. The last
// look is asked for shortly before a pause ends, so that it costs a healthy release no time.
func nextMoment(release rollout.Release, now time.Time) (next time.Time) {
	pauseEnd := release.PauseEnd()
	moments := []time.Time{pauseEnd.Add(-run.LastLookLead), pauseEnd}
	if background := release.BackgroundRun(); background != nil && release.NearsFullTraffic(now) {
		moments = append(moments, run.VouchesUntil(background.Status.Message).Add(-run.LastLookLead))
	}
	for _, at := range moments {
		if at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}
