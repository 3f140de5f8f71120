package run_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/plan/plantest"
	"github.com/assay/assay/internal/analysis/run"
)

type script = map[string]string

const (
	job      = `provider: {job: {spec: {template: {}}}}`
	approval = `provider: {plugin: {assay/approval: {prompt: "Ship it?", timeout: 1h}}}`
	compared = `provider: {plugin: {assay/compare: {prometheus: {address: "http://p.test"},
      canary: {bad: a, total: b}, baseline: {bad: c, total: d}, tolerance: 0.25}}}`
)

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		name, spec string
		script     script
		latency    map[string]time.Duration
		terminate  time.Duration
		phase      v1alpha1.Phase
		message    string
		starts     map[string][]time.Duration
	}{
		{name: "a failure says what was measured",
			spec: `metrics: [{name: m}]`, script: script{"m": "F"},
			phase: "Failed", message: `Metric "m" assessed Failed due to failed (1) > failureLimit (0): because F`},
		{name: "errors are retried after ten seconds and quoted in Argo's form",
			spec: `metrics: [{name: m, interval: 1s, consecutiveErrorLimit: 1}]`, script: script{"m": "E"},
			phase: "Error", starts: map[string][]time.Duration{"m": seconds(0, 10)},
			message: `Metric "m" assessed Error due to consecutiveErrors (2) > consecutiveErrorLimit (1): "Error Message: because E"`},
		{name: "a missed streak is explained by the measurement that broke it",
			spec: `metrics: [{name: m, interval: 1s, count: 3, failureLimit: -1, consecutiveSuccessLimit: 2}]`, script: script{"m": "SFS"},
			phase: "Failed", message: `Metric "m" assessed Failed due to consecutiveSuccess (1) < consecutiveSuccessLimit (2) at count (3): because F`},
		{name: "the interval runs from the end of a measurement",
			spec: `metrics: [{name: m, initialDelay: 2s, interval: 5s, count: 3}]`, script: script{"m": "S"},
			latency: map[string]time.Duration{"m": time.Second}, phase: "Successful", starts: map[string][]time.Duration{"m": seconds(2, 8, 14)}},
		{name: "a slow metric does not delay its sibling",
			spec: `metrics: [{name: fast, interval: 1s, count: 3}, {name: slow}]`, script: script{"fast": "S", "slow": "S"},
			latency: map[string]time.Duration{"slow": time.Minute}, phase: "Successful", starts: map[string][]time.Duration{"fast": seconds(0, 1, 2)}},
		{name: "metrics that are due almost together share a wake-up, and none is early",
			spec: `metrics: [{name: a, interval: 1s, count: 2}, {name: b, interval: 1s, count: 2}]`, script: script{"a": "S", "b": "S"},
			latency: map[string]time.Duration{"b": time.Second / 32}, phase: "Successful",
			starts: map[string][]time.Duration{"a": seconds(0, 1+1.0/32), "b": seconds(0, 1+1.0/32)}},
		{name: "a call under way at termination still counts",
			spec: `metrics: [{name: m}]`, script: script{"m": "F"}, latency: map[string]time.Duration{"m": 5 * time.Second}, terminate: time.Second,
			phase: "Failed", message: `Metric "m" assessed Failed due to failed (1) > failureLimit (0): because F`},
		{name: "a 429 is waited out and leaves no measurement",
			spec: `metrics: [{name: m, consecutiveErrorLimit: 0}]`, script: script{"m": "TTS"},
			phase: "Successful", starts: map[string][]time.Duration{"m": seconds(0, 2, 4)}},
		{name: "termination ends a 429 wait",
			spec: `metrics: [{name: m}]`, script: script{"m": "T"}, terminate: time.Second,
			phase: "Successful", message: "Run Terminated", starts: map[string][]time.Duration{"m": seconds(0)}},
		{name: "a terminated Job is Inconclusive",
			spec: `metrics: [{name: m, ` + job + `}]`, script: script{"m": "R"}, terminate: time.Minute, phase: "Inconclusive",
			message: `Metric "m" assessed Inconclusive due to inconclusive (1) > inconclusiveLimit (0): "Error Message: Metric Terminated"`},
		{name: "a Job that was terminated while it was being made is not a pass",
			spec: `metrics: [{name: m, ` + job + `}]`, script: script{"m": "R"}, latency: map[string]time.Duration{"m": time.Hour},
			terminate: time.Minute, phase: "Inconclusive",
			message: `Metric "m" assessed Inconclusive due to inconclusive (1) > inconclusiveLimit (0): "Error Message: Metric Terminated"`},
		{name: "a dry-run metric whose condition is broken ends alone",
			spec:   `{metrics: [{name: a, successCondition: "result <"}, {name: b}], dryRun: [{metricName: a}]}`,
			script: script{"b": "S"}, phase: "Successful", starts: map[string][]time.Duration{"a": nil}},

		{name: "waiting for data neither counts nor breaks a streak",
			spec: `metrics: [{name: m, interval: 1s, count: 2, consecutiveSuccessLimit: 2}]`, script: script{"m": "USUUS"},
			phase: "Successful", starts: map[string][]time.Duration{"m": seconds(0, 1, 2, 3, 4)}},
		{name: "a metric that only waited is Inconclusive when terminated",
			spec: `metrics: [{name: m}]`, script: script{"m": "U"}, terminate: 15 * time.Second, phase: "Inconclusive",
			message: `Metric "m" assessed Inconclusive due to the run ending while it waited for enough data: because U; measurements without data (2) were not counted`},
		{name: "a deadline says what was awaited",
			spec: `{metrics: [{name: m, interval: 10s, count: 9}], args: [{name: assay.deadline, value: 25s}]}`, script: script{"m": "S"},
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to assay.deadline (25s) passing while it waited for measurement 4 of 9`},
		{name: "a deadline stops a Job",
			spec: `{metrics: [{name: m, inconclusiveLimit: 1, ` + job + `}], args: [{name: assay.deadline.m, value: 1m}]}`, script: script{"m": "R"},
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to assay.deadline (1m0s) passing while it waited for its job measurement to finish`},
		{name: "what a deadline stops beside it is not blamed", script: script{"other": "R", "m": "R"},
			spec: `{metrics: [{name: ask, provider: {plugin: {assay/approval: {}}}}, {name: other, ` + job + `}, {name: m, ` + job + `}],
				args: [{name: assay.deadline.m, value: 1m}]}`,
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to assay.deadline (1m0s) passing while it waited for its job measurement to finish`},
		{name: "a deadline does not wait for a slow call",
			spec: `{metrics: [{name: m}], args: [{name: assay.deadline, value: 2s}]}`, script: script{"m": "S"}, latency: map[string]time.Duration{"m": time.Minute},
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to assay.deadline (2s) passing while it waited for its first measurement to finish`},
		{name: "termination cannot pass with too few successes",
			spec: `{metrics: [{name: m, interval: 10s}], args: [{name: assay.minSuccesses, value: "3"}]}`, script: script{"m": "S"}, terminate: 15 * time.Second,
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to successful (2) < assay.minSuccesses (3)`},
		{name: "nor can a metric that never started",
			spec: `{metrics: [{name: m, initialDelay: 1h}], args: [{name: assay.minSuccesses, value: "1"}]}`, terminate: time.Second,
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to successful (0) < assay.minSuccesses (1)`},
		{name: "a met streak goes on until there are enough successes",
			spec: `{metrics: [{name: m, interval: 1s, consecutiveSuccessLimit: 1}], args: [{name: assay.minSuccesses, value: "3"}]}`, script: script{"m": "S"},
			phase: "Successful", starts: map[string][]time.Duration{"m": seconds(0, 1, 2)}},
		{name: "scattered failures pass a limit on failures in a row",
			spec:   `{metrics: [{name: m, interval: 1s, count: 6, failureLimit: -1}], args: [{name: assay.consecutiveFailureLimit, value: "1"}]}`,
			script: script{"m": "FSFSFS"}, phase: "Successful"},
		{name: "an Error does not break a row of failures",
			spec:   `{metrics: [{name: m, interval: 1s, failureLimit: -1}], args: [{name: assay.consecutiveFailureLimit, value: "1"}]}`,
			script: script{"m": "SFEF"}, phase: "Failed",
			message: `Metric "m" assessed Failed due to consecutiveFailures (2) > assay.consecutiveFailureLimit (1): because F`},
		{name: "metrics start in order, each after its own delay",
			spec: `{metrics: [{name: c}, {name: b, initialDelay: 5s}, {name: a, interval: 1s, count: 3}],
                    args: [{name: assay.after.b, value: a}, {name: assay.after.c, value: "a, b"}]}`,
			script: script{"a": "S", "b": "S", "c": "S"}, phase: "Successful", starts: map[string][]time.Duration{"b": seconds(7), "c": seconds(7)}},
		{name: "a failure is blamed, not the metric that waited for it",
			spec: `{metrics: [{name: b}, {name: a}], args: [{name: assay.after, value: a}]}`, script: script{"a": "I"},
			phase: "Inconclusive", message: `Metric "a" assessed Inconclusive due to inconclusive (1) > inconclusiveLimit (0): because I`},
		{name: "a metric that never got to start does not pass by termination",
			spec: `{metrics: [{name: a, interval: 1h, count: 2}, {name: b}], args: [{name: assay.after.b, value: a}]}`, script: script{"a": "S"},
			terminate: time.Second, phase: "Inconclusive",
			message: `Metric "b" assessed Inconclusive due to the run ending while it waited for the metric "a" (assay.after)`},
		{name: "a failed dry run does not stop those that wait for it",
			spec: `{metrics: [{name: a}, {name: b}], dryRun: [{metricName: a}], args: [{name: assay.after.b, value: a}]}`, script: script{"a": "F", "b": "F"},
			phase: "Failed", message: `Metric "b" assessed Failed due to failed (1) > failureLimit (0): because F`},
		{name: "a failure can pause instead",
			spec: `{metrics: [{name: j, ` + job + `}, {name: m}], args: [{name: assay.onFailure, value: pause}]}`, script: script{"j": "R", "m": "F"},
			phase: "Inconclusive", message: `Metric "m" assessed Failed due to failed (1) > failureLimit (0): because F; ` +
				`assay.onFailure is pause, so the run is Inconclusive and a person decides`},
		{name: "a fixed cadence keeps to the clock and skips missed ticks",
			spec: `{metrics: [{name: m, interval: 5s}], args: [{name: assay.cadence, value: fixed}]}`, script: script{"m": "SSF"},
			latency: map[string]time.Duration{"m": 7 * time.Second}, phase: "Failed", starts: map[string][]time.Duration{"m": seconds(0, 10, 20)},
			message: `Metric "m" assessed Failed due to failed (1) > failureLimit (0): because F; measured on a fixed cadence of 5s`},

		{name: "an approval that times out is never a pass, whatever the limits",
			spec:  `metrics: [{name: m, inconclusiveLimit: 1, ` + approval + `}]`,
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to the lack of a decision: nobody decided within the timeout (1h0m0s)`},
		{name: "nor is one that is terminated",
			spec: `metrics: [{name: m, inconclusiveLimit: 1, ` + approval + `}]`, terminate: time.Minute,
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to the lack of a decision: "Error Message: Metric Terminated"`},
		{name: "a comparison ends with its first decision",
			spec: `metrics: [{name: m, interval: 1s, count: 9, failureLimit: 3, ` + compared + `}]`, script: script{"m": "UUF"},
			phase: "Failed", message: `Metric "m" assessed Failed due to the comparison with its baseline: because F`},
		{name: "a comparison that stays undecided is Inconclusive",
			spec: `metrics: [{name: m, interval: 1s, count: 3, ` + compared + `}]`, script: script{"m": "U"},
			phase: "Inconclusive", message: `Metric "m" assessed Inconclusive due to count (3) being reached undecided: because U`},
	} {
		for _, checkpoints := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/checkpoints=%t", c.name, checkpoints), func(t *testing.T) {
				d := newDriver(t, plantest.ParseSpec(t, c.spec), c.script)
				d.latency, d.checkpoints = c.latency, checkpoints
				if c.terminate > 0 {
					d.terminateAt(c.terminate)
				}
				status := d.play(forever)
				assert.Equal(t, c.phase, status.Phase)
				assert.Equal(t, c.message, status.Message)
				assert.NotNil(t, status.CompletedAt)
				for name, starts := range c.starts {
					assert.Equal(t, starts, d.started[name], name)
				}
			})
		}
	}
}

func TestACallThatIsDueWhenTheRunEndsStillGoesOut(t *testing.T) {
	d := newDriver(t, plantest.ParseSpec(t, `metrics: [{name: m, interval: 10s}]`), script{"m": "SF"})
	d.play(time.Second)
	d.now = epoch.Add(time.Minute) // nothing ran for a while
	d.run.Terminate(d.now)
	assert.Equal(t, v1alpha1.PhaseFailed, d.play(forever).Phase)
}

func TestAWorkersClockDoesNotMoveTheSchedule(t *testing.T) {
	for _, cadence := range []string{"fixed", "afterFinish"} {
		for _, skew := range seconds(-90, -0.3, 90) {
			d := newDriver(t, plantest.ParseSpec(t, `{metrics: [{name: m, interval: 1m, count: 3}], args: [{name: assay.cadence, value: `+cadence+`}]}`), script{"m": "S"})
			d.skew = skew
			d.play(forever)
			assert.Equal(t, seconds(0, 60, 120), d.started["m"], "%s, %s", cadence, skew)
		}
	}
}

func TestAStoppedJobPassesOnlyIfItHadPassed(t *testing.T) {
	for answer, want := range map[v1alpha1.Phase]v1alpha1.Phase{"Successful": "Successful", "Failed": "Failed", "Error": "Inconclusive"} {
		for _, deadline := range []string{"30s", "0s"} {
			d := newDriver(t, plantest.ParseSpec(t, `{metrics: [{name: m, `+job+`}], args: [{name: assay.deadline, value: `+deadline+`}]}`), script{"m": "R"})
			d.stopped = answer
			assert.Equal(t, want, d.terminateAt(time.Minute).Phase, "%s, deadline %s", answer, deadline)
		}
	}
}

func TestAForcedEndIsNeverGreenAndHidesNoFailure(t *testing.T) {
	d := newDriver(t, plantest.ParseSpec(t, `metrics: [{name: m, interval: 10s}]`), script{"m": "S"})
	d.play(time.Minute)
	d.run.Force(v1alpha1.PhaseInconclusive, "cancelled")
	status := d.play(forever)
	assert.Equal(t, v1alpha1.PhaseInconclusive, status.Phase)
	assert.Equal(t, "cancelled", status.Message)
	assert.Equal(t, v1alpha1.RunSummary{Count: 1, Inconclusive: 1}, status.RunSummary)

	d = newDriver(t, plantest.ParseSpec(t, `metrics: [{name: a}, {name: slow}]`), script{"a": "F", "slow": "S"})
	d.latency = map[string]time.Duration{"slow": time.Hour}
	d.play(time.Minute)
	d.run.Force(v1alpha1.PhaseInconclusive, "cancelled")
	assert.Equal(t, v1alpha1.PhaseFailed, d.play(time.Minute).Phase)
}

func TestApprovals(t *testing.T) {
	spec := plantest.ParseSpec(t, `{metrics: [{name: warm, initialDelay: 1m}, {name: a, `+approval+`}, {name: b, failureLimit: 1, `+approval+`}],
		args: [{name: assay.after, value: warm}]}`)
	d := newDriver(t, spec, script{"warm": "S"})
	d.play(time.Second)
	require.Error(t, d.run.Decide(run.Answer{Metric: "a", Approved: true}, d.now), "nothing has been asked yet")
	d.play(2 * time.Minute)
	require.ErrorContains(t, d.run.Decide(run.Answer{Approved: true}, d.now), "name the metric")
	require.ErrorContains(t, d.run.Decide(run.Answer{Metric: "a", Approved: true}, d.now.Add(time.Hour)), "too late")
	require.NoError(t, d.run.Decide(run.Answer{Metric: "a", Approved: true, By: "release-bot", Reason: "looks fine"}, d.now))
	require.NoError(t, d.run.Decide(run.Answer{By: "on-call", Reason: "freeze"}, d.now))

	status := d.play(forever)
	assert.Equal(t, `Metric "b" assessed Failed due to a rejection: rejected by on-call: freeze`, status.Message)
	approved := run.Last(resultOf(status, "a"))
	assert.Equal(t, map[string]string{run.KeyPrompt: "Ship it?", run.KeyDecidedBy: "release-bot", run.KeyReason: "looks fine", run.KeyVerified: "false",
		plan.KeyWarning: `An approval of "a" in the name of an unnamed sender of the signal was ignored: it came too late`}, approved.Metadata)
	assert.Equal(t, epoch.Add(2*time.Minute), approved.FinishedAt.Time)
}

func TestSummariesAndEvents(t *testing.T) {
	d := newDriver(t, plantest.ParseSpec(t, `{metrics: [{name: dry}, {name: late, initialDelay: 1h}], dryRun: [{metricName: dry}]}`), script{"dry": "E"})
	status := d.terminateAt(time.Minute)
	assert.Equal(t, v1alpha1.RunSummary{Count: 1}, status.RunSummary)
	assert.Equal(t, &v1alpha1.RunSummary{Count: 1, Error: 1}, status.DryRunSummary)
	assert.Equal(t, "Metric assessed Error due to consecutiveErrors (5) > consecutiveErrorLimit (4)", resultOf(status, "dry").Message)
	assert.Nil(t, resultOf(status, "late"))
	require.Len(t, d.events, 3)
	assert.Equal(t, run.Event{Warning: true, Reason: "MetricError", Message: "Metric 'dry' Completed. Result: Error"}, d.events[0])
	assert.Equal(t, run.Event{Reason: "AnalysisRunSuccessful", Message: "Analysis Completed. Result: Successful"}, d.events[1])
	assert.Equal(t, "NoMeasurements", d.events[2].Reason)
}

func TestARunGoesOnFromItsStatus(t *testing.T) {
	spec := plantest.ParseSpec(t, `{metrics: [{name: m, interval: 10s, failureLimit: -1}], args: [{name: assay.consecutiveFailureLimit, value: "2"}]}`)
	before := newDriver(t, spec, script{"m": "SFF"}).play(25 * time.Second)

	d := newDriver(t, spec, script{"m": "F"})
	d.now = epoch.Add(25 * time.Second)
	d.run = run.Resume(plantest.MustPlan(t, spec), before, d.now)
	assert.Equal(t, epoch.Add(30*time.Second), d.run.Expected())
	status := d.play(forever)
	assert.Equal(t, seconds(30), d.started["m"])
	assert.Equal(t, v1alpha1.PhaseFailed, status.Phase)
	assert.EqualValues(t, 4, resultOf(status, "m").Count)
	assert.Equal(t, before.StartedAt, status.StartedAt)
}

func TestStatusStaysWithinItsBudget(t *testing.T) {
	for name, shape := range map[string]struct{ metrics, count int }{"wide": {200, 4}, "long": {1, 7000}} {
		t.Run(name, func(t *testing.T) {
			spec, answers := plantest.ParseSpec(t, `measurementRetention: [{metricName: ".*", limit: 100000}]`), script{}
			for i := range shape.metrics {
				metric := plantest.ParseSpec(t, fmt.Sprintf(`metrics: [{name: m%d, interval: 1s, count: %d}]`, i, shape.count)).Metrics[0]
				spec.Metrics, answers[metric.Name] = append(spec.Metrics, metric), "S"
			}
			d := newDriver(t, spec, answers)
			d.value = `["` + strings.Repeat("<", plan.MaxValue/8/min(shape.count/4, 6)) + `"]`
			status := d.play(forever)
			encoded, err := json.Marshal(v1alpha1.AnalysisRun{Spec: spec, Status: status})
			require.NoError(t, err)
			assert.Less(t, len(encoded), plan.MaxObject)
			assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase)
			for _, result := range status.MetricResults {
				assert.EqualValues(t, shape.count, result.Successful)
				assert.Equal(t, d.value, run.Last(&result).Value, "the latest value is cut last")
				assert.True(t, json.Valid([]byte(result.Measurements[0].Value)))
			}
		})
	}
}

func TestExpiry(t *testing.T) {
	ttl := &v1alpha1.TTLStrategy{SecondsAfterCompletion: new(int32(10)), SecondsAfterSuccess: new(int32(20)), SecondsAfterFailure: new(int32(30))}
	for phase, after := range map[v1alpha1.Phase]time.Duration{"Successful": 21, "Failed": 31, "Error": 11, "Inconclusive": 11} {
		at, expires := run.Expiry(ttl, run.Close(v1alpha1.AnalysisRunStatus{}, phase, "", epoch))
		assert.True(t, expires)
		assert.Equal(t, epoch.Add(after*time.Second), at, phase)
	}
	_, expires := run.Expiry(ttl, v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseRunning})
	assert.False(t, expires)
	_, expires = run.Expiry(&v1alpha1.TTLStrategy{SecondsAfterSuccess: new(int32(0))}, run.Close(v1alpha1.AnalysisRunStatus{}, "Failed", "", epoch))
	assert.False(t, expires)
}
