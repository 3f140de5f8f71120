// Package backtest plays an analysis against Prometheus history on a virtual clock, and presents
// the verdicts. It has no rules of its own: it drives the state machine and the measurements of a
// live run, with no Temporal and no writes.
package backtest

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/measure/providers"
)

// Options says what to play, and over which period.
type Options struct {
	Run     *v1alpha1.AnalysisRun
	Period  Period
	Config  config.Config
	Secrets providers.SecretReader
	// Parallel is how many runs are played at once.
	Parallel int
	// Progress, if set, is told of each run that ends. Its calls do not overlap.
	Progress func(done, of int)
}

// Verdict is how a played run ended: a final phase, or one of those below.
type Verdict string

const (
	// Partial would be Successful, but for a metric that was left out.
	Partial Verdict = "Partial"
	// Unfinished had no verdict yet when the period ended.
	Unfinished Verdict = "Unfinished"
	// NoData rested on missing data, whatever the run made of that. A single run keeps its own verdict.
	NoData Verdict = "NoData"
)

// verdicts are in order from worst to best.
var verdicts = []Verdict{
	Verdict(v1alpha1.PhaseFailed), Verdict(v1alpha1.PhaseError), Verdict(v1alpha1.PhaseInconclusive),
	NoData, Unfinished, Partial, Verdict(v1alpha1.PhaseSuccessful),
}

// Phase is the phase that stands for the verdict in a status. Only a full pass is Successful.
func (v Verdict) Phase() v1alpha1.Phase {
	if v == Partial || v == Unfinished || v == NoData {
		return v1alpha1.PhaseInconclusive
	}
	return v1alpha1.Phase(v)
}

// Result is a finished backtest.
type Result struct {
	Name    string    `json:"name"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Every   string    `json:"every,omitempty"`
	Args    Args      `json:"args,omitempty"`
	LeftOut []LeftOut `json:"leftOut,omitempty"`
	// Warnings are reasons to doubt the verdicts.
	Warnings []string `json:"warnings,omitempty"`
	// Shares has the verdicts that occurred, worst first.
	Shares []Share    `json:"shares"`
	Runs   []Playback `json:"runs"`
}

// Share counts the runs with one verdict.
type Share struct {
	Verdict Verdict `json:"verdict"`
	Runs    int     `json:"runs"`
	Share   float64 `json:"share"`
}

// Playback is one played run.
type Playback struct {
	StartedAt   time.Time `json:"startedAt"`
	CompletedAt time.Time `json:"completedAt"`
	Verdict     Verdict   `json:"verdict"`
	Message     string    `json:"message,omitempty"`
	// Record has every measurement. Only the run of a backtest without Every keeps it.
	Record *history.Record `json:"record,omitempty"`

	measurements, empty, errors int
}

// Play plays one run from each start of the period.
func Play(ctx context.Context, opts Options) (*Result, error) {
	s, err := newScript(opts.Run, opts.Config, false)
	if err != nil {
		return nil, err
	}
	starts, err := opts.Period.starts(s)
	if err != nil {
		return nil, err
	}
	p, err := newPlayer(opts.Config)
	if err != nil {
		return nil, err
	}
	defer p.client.Close()
	p.script, p.period, p.secrets = s, opts.Period, opts.Secrets
	if err := p.probe(ctx); err != nil {
		return nil, err
	}

	result := &Result{
		Name: opts.Run.Name, From: opts.Period.From.UTC(), To: opts.Period.To.UTC(),
		Args: argsOf(s.whole.Args), LeftOut: s.leftOut, Warnings: s.warnings, Runs: make([]Playback, len(starts)),
	}
	if opts.Period.Every > 0 {
		result.Every = formatSpan(opts.Period.Every)
	}
	err = opts.each(ctx, len(starts), func(ctx context.Context, i int) (err error) {
		if opts.Period.Every == 0 {
			result.Runs[i], err = p.play(ctx, starts[i])
		} else {
			result.Runs[i], err = p.playChecked(ctx, starts[i], newReplies(p.client, false))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	result.summarize()
	return result, nil
}

// each calls play with every index below count, as many at once as the options allow.
func (opts Options) each(ctx context.Context, count int, play func(context.Context, int) error) error {
	var progress sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(opts.Parallel, 1))
	for i := range count {
		group.Go(func() error {
			if err := play(ctx, i); err != nil || opts.Progress == nil {
				return err
			}
			progress.Lock()
			defer progress.Unlock()
			done++
			opts.Progress(done, count)
			return nil
		})
	}
	return group.Wait()
}

func (r *Result) summarize() {
	counts := map[Verdict]int{}
	for _, run := range r.Runs {
		counts[run.Verdict]++
	}
	for _, verdict := range verdicts {
		if runs := counts[verdict]; runs > 0 {
			r.Shares = append(r.Shares, Share{Verdict: verdict, Runs: runs, Share: float64(runs) / float64(len(r.Runs))})
		}
	}
	r.Warnings = append(r.Warnings, doubts(r.Runs)...)
}

// doubts warns of the measurements that may not show what happened.
func doubts(runs []Playback) (warnings []string) {
	var measurements, empty, errors int
	for _, run := range runs {
		if run.Verdict != NoData {
			measurements, empty, errors = measurements+run.measurements, empty+run.empty, errors+run.errors
		}
	}
	if empty > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d measurements found no data; check the args, and that Prometheus still keeps the period", empty, measurements))
	}
	if errors > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d of %d measurements were Errors, because Prometheus failed just now or a condition could not judge the result", errors, measurements))
	}
	return warnings
}
