package run_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/plan/plantest"
	"github.com/assay/assay/internal/analysis/run"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// driver plays a run on a virtual clock.
type driver struct {
	t   require.TestingT
	run *run.Run
	now time.Time
	// script holds each metric's answers, whose last repeats: Successful, Failed, Inconclusive,
	// Error, Undecided, Throttled for 2 s, Delayed by assay's own fault, Running until it is stopped,
	// K for a skipped signal, or X for a fatal fault.
	script map[string]string
	// latency is how long a metric's calls take.
	latency map[string]time.Duration
	// checkpoints sends the run through JSON whenever nothing is under way.
	checkpoints bool
	value       string
	// skew is how far the worker's clock is ahead.
	skew time.Duration
	// stopped is the phase that a stop answers with, if not Inconclusive.
	stopped v1alpha1.Phase

	calls   []call
	started map[string][]time.Duration
	events  []run.Event
}

type call struct {
	task run.Task
	ends time.Time
}

func newDriver(t require.TestingT, spec v1alpha1.AnalysisRunSpec, script map[string]string) *driver {
	run := run.Resume(plantest.MustPlan(t, spec), v1alpha1.AnalysisRunStatus{}, epoch)
	return &driver{t: t, run: run, now: epoch, script: script, started: map[string][]time.Duration{}}
}

// drive plans a spec that is written in YAML, and plays it through checkpoints.
func drive(t *testing.T, spec string, options plan.Options, script map[string]string) *driver {
	planned, _, err := plan.New(plantest.ParseSpec(t, spec), options)
	require.NoError(t, err)
	return &driver{
		t: t, run: run.Resume(planned, v1alpha1.AnalysisRunStatus{}, epoch), now: epoch, script: script,
		started: map[string][]time.Duration{}, checkpoints: true,
	}
}

const forever = 1000 * time.Hour

// play goes on until the verdict, or until so long after the start.
func (d *driver) play(limit time.Duration) v1alpha1.AnalysisRunStatus {
	for {
		if d.checkpoints && len(d.calls) == 0 {
			d.checkpoint()
		}
		decision := d.run.Step(d.now)
		d.events = append(d.events, d.run.News().Events...)
		abandoned := false
		for _, task := range decision.Tasks {
			abandoned = d.begin(task) || abandoned
		}
		if d.run.Done() {
			require.Empty(d.t, d.calls, "work outlived the verdict")
			return d.run.Status()
		}
		if abandoned {
			continue
		}
		next := decision.Wake
		for _, c := range d.calls {
			if next.IsZero() || c.ends.Before(next) {
				next = c.ends
			}
		}
		if next.IsZero() || next.Sub(epoch) > limit {
			d.now = epoch.Add(limit)
			return d.run.Status()
		}
		d.now = next
		d.calls = slices.DeleteFunc(d.calls, func(c call) bool {
			if !c.ends.After(d.now) {
				d.run.Record(d.answer(c.task), d.now)
			}
			return !c.ends.After(d.now)
		})
	}
}

func (d *driver) terminateAt(at time.Duration) v1alpha1.AnalysisRunStatus {
	if status := d.play(at); status.Phase.Final() {
		return status
	}
	d.run.Terminate(d.now)
	return d.play(forever)
}

func (d *driver) begin(task run.Task) (abandoned bool) {
	name := task.Metric.Name()
	switch task.Op {
	case run.OpAbandon:
		d.calls = slices.DeleteFunc(d.calls, func(c call) bool { return c.task.Metric.Name() == name })
		d.run.Abandoned(name, d.now)
		return true
	case run.OpStart:
		d.started[name] = append(d.started[name], d.now.Sub(epoch))
		d.calls = append(d.calls, call{task, d.now.Add(d.latency[name])})
	case run.OpResume:
		d.calls = append(d.calls, call{task, d.now.Add(10 * forever)})
	case run.OpStop:
		d.calls = append(d.calls, call{task, d.now})
	}
	return false
}

func (d *driver) answer(task run.Task) run.Outcome {
	name := task.Metric.Name()
	outcome := run.Outcome{Metric: name, At: d.now.Add(d.skew), Measurement: &v1alpha1.Measurement{Value: d.value}}
	if task.Op == run.OpStop {
		outcome.Measurement.Phase = cmp.Or(d.stopped, v1alpha1.PhaseInconclusive)
		return outcome
	}
	letter := d.script[name][min(len(d.started[name]), len(d.script[name]))-1]
	if letter == 'D' {
		return run.Outcome{Metric: name, Delay: "reading Secret shop/api: HTTP 500"}
	}
	if letter == 'X' {
		return run.Outcome{Metric: name, Fatal: "the run belongs to no Rollout"}
	}
	if letter == 'T' {
		return run.Outcome{Metric: name, RetryAfter: 2 * time.Second}
	}
	outcome.Measurement.Phase = map[byte]v1alpha1.Phase{
		'S': v1alpha1.PhaseSuccessful, 'F': v1alpha1.PhaseFailed, 'I': v1alpha1.PhaseInconclusive,
		'E': v1alpha1.PhaseError, 'U': v1alpha1.PhaseInconclusive, 'R': v1alpha1.PhaseRunning, 'K': v1alpha1.PhaseSuccessful,
	}[letter]
	if letter == 'U' {
		outcome.Measurement.Metadata = map[string]string{plan.KeyUndecided: "true"}
	}
	if letter == 'K' {
		outcome.Measurement.Metadata = map[string]string{plan.KeySkipped: "true"}
	}
	if letter != 'S' && letter != 'R' {
		outcome.Measurement.Message = "because " + string(letter)
	}
	return outcome
}

func (d *driver) checkpoint() {
	encoded, err := json.Marshal([]any{d.run.Plan(), d.run.State()})
	require.NoError(d.t, err)
	var plan plan.Plan
	var state run.State
	require.NoError(d.t, json.Unmarshal(encoded, &[]any{&plan, &state}))
	d.events = append(d.events, d.run.News().Events...)
	d.run = run.Restore(plan, state)
}

func resultOf(status v1alpha1.AnalysisRunStatus, name string) *v1alpha1.MetricResult {
	for i := range status.MetricResults {
		if status.MetricResults[i].Name == name {
			return &status.MetricResults[i]
		}
	}
	return nil
}

func seconds(values ...float64) []time.Duration {
	var durations []time.Duration
	for _, value := range values {
		durations = append(durations, time.Duration(value*float64(time.Second)))
	}
	return durations
}
