package backtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/cli/backtest/past"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/measure/providers"
)

// player drives runs on a virtual clock, on which a measurement takes no time.
type player struct {
	*script
	period   Period
	secrets  providers.SecretReader
	client   *providers.Client
	measurer *measure.Measurer
	fetch    measure.Fetch
	// release is the past release that is played, if one is.
	release past.Release
}

// newPlayer returns a player that still needs its script, period and secrets. The caller closes its client.
func newPlayer(cfg config.Config) (player, error) {
	client, err := providers.New(providers.Options{Config: cfg})
	if err != nil {
		return player{}, err
	}
	return player{client: client, fetch: client.Fetch, measurer: measure.New(client, cfg.Providers.RateLimitWait)}, nil
}

const messageUnfinished = "Unfinished: the period ended before the run did"

func (p *player) play(ctx context.Context, start time.Time) (Playback, error) {
	run, now := run.Resume(p.plan, v1alpha1.AnalysisRunStatus{}, start), start
	for decision := run.Step(now); !run.Done(); decision = run.Step(now) {
		run.News() // drop its events, which a backtest does not report
		for _, task := range decision.Tasks {
			outcome, err := p.attempt(ctx, task, now, p.measurer.CallProvider)
			if err != nil {
				return Playback{}, err
			}
			run.Record(outcome, now)
		}
		if len(decision.Tasks) == 0 {
			now = p.advance(run, start, now, decision.Wake)
		}
	}

	status := run.Status()
	played := Playback{StartedAt: start.UTC(), CompletedAt: now.UTC()}
	played.count(status)
	if played.Verdict = p.conclude(&status); status.Message == messageUnfinished {
		played.Verdict = Unfinished
	}
	played.Message, played.Record = status.Message, p.record(status)
	return played, nil
}

// advance moves the clock to the run's next work, unless the run or the period ends before it.
func (p *player) advance(machine *run.Run, start, now, wake time.Time) time.Time {
	end := p.period.termination(start)
	// A Rollout ends its background run with the release, once the hold lets it.
	terminable := p.period.For > 0 || (p.plan.Background && machine.Vouch().Lacking == "") || !slices.ContainsFunc(machine.Metrics(), func(metric run.MetricView) bool {
		return !metric.Plan.Endless() && (metric.Result == nil || !metric.Result.Phase.Final())
	})
	switch idle := wake.IsZero(); {
	case terminable && !end.After(p.period.To) && (idle || wake.After(end)):
		if end.After(now) {
			now = end
		}
		machine.Terminate(now)
		return now
	case idle || wake.After(p.period.To):
		machine.Force(Unfinished.Phase(), messageUnfinished)
		return p.period.To
	default:
		return wake
	}
}

// attempt does a task at a virtual time. A rate limit is today's, so it is waited out in real time.
func (p *player) attempt(ctx context.Context, task run.Task, now time.Time, work measure.Work) (run.Outcome, error) {
	for {
		outcome, err := p.measurer.Do(ctx, measure.Input{
			Task: task, Run: p.run, SecretArgs: p.plan.Secrets, Secrets: p.secrets, Now: now, Fetch: p.fetch,
			Sources: measure.Sources{Workloads: pastPods{release: p.release}},
		}, work)
		if err == nil && outcome.Fatal != "" {
			err = errors.New(outcome.Fatal)
		}
		if err != nil || outcome.RetryAfter == 0 {
			return outcome, err
		}
		select {
		case <-time.After(outcome.RetryAfter):
			task.Throttled += outcome.RetryAfter
		case <-ctx.Done():
			return outcome, ctx.Err()
		}
	}
}

// probe sends each metric's query once. A server that is out of reach, or a query that it refuses,
// says nothing about the past, and would only make every run an Error.
func (p *player) probe(ctx context.Context) error {
	for i := range p.plan.Metrics {
		metric := &p.plan.Metrics[i]
		if metric.DryRun {
			continue
		}
		outcome, err := p.attempt(ctx, run.Task{Metric: metric, RunStartedAt: p.period.From}, p.period.From, p.fetchOnly)
		if err != nil {
			return err
		}
		if outcome.Measurement.Phase == v1alpha1.PhaseError {
			return fmt.Errorf("metric %q cannot read its history: %s", metric.Name(), outcome.Measurement.Message)
		}
	}
	return nil
}

func (p *player) fetchOnly(ctx context.Context, attempt *measure.Attempt) (v1alpha1.Measurement, error) {
	if attempt.Task.Metric.Kind == plan.KindTraffic {
		return p.probeTraffic(ctx, attempt)
	}
	metric := attempt.Task.Metric.Spec
	if body, compares := metric.Provider.Plugin[v1alpha1.PluginCompare]; compares {
		config, err := compare.Parse(body)
		if err != nil {
			return v1alpha1.Measurement{}, err
		}
		metric.Provider = v1alpha1.MetricProvider{Prometheus: &config.Queries(compare.Clock{})[0].Metric}
	}
	_, err := p.fetch(ctx, plan.KindPrometheus, providers.Call{
		Metric: metric, Rules: attempt.Task.Metric.Rules, Run: &p.run, Now: p.period.From, Secrets: p.secrets, Scrubber: attempt.Scrubber,
		NativeBuckets: attempt.Task.Metric.Kind == plan.KindCompare,
	})
	return v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful}, err
}

// count notes how many measurements give reason to doubt the verdict.
func (r *Playback) count(status v1alpha1.AnalysisRunStatus) {
	for _, result := range status.MetricResults {
		r.measurements, r.errors = r.measurements+len(result.Measurements), r.errors+int(result.Error)
		for i, m := range result.Measurements {
			// A comparison's first measurement only notes where the counters stand.
			value, compared := compare.ParseValue(m.Value)
			if (compared && value.CanaryRequests == 0 && i > 0) || slices.Contains([]string{"[]", "[NaN]", "NaN"}, m.Value) {
				r.empty++
			}
		}
	}
}
