package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/plan/plantest"
	"github.com/assay/assay/internal/analysis/run"
)

const (
	errorsMetric   = `{name: errors, interval: 10s, failureLimit: 1, successCondition: result == 0, provider: {web: {url: "http://canary"}}}`
	approvalMetric = `{name: sign-off, provider: {plugin: {assay/approval: {}}}}`
	threeSuccesses = `args: [{name: assay.minSuccesses.errors, value: "3"}]` + "\n"
)

func TestRunningRunSaysWhatEvidenceItLacks(t *testing.T) {
	for name, test := range map[string]struct {
		spec, answers string
		at            time.Duration
		message       string
	}{
		"no demand":    {spec: "metrics: [" + errorsMetric + "]", answers: "S"},
		"too few":      {threeSuccesses + "metrics: [" + errorsMetric + "]", "SFS", 25 * time.Second, `metric "errors" has 2 of 3 successful measurements (assay.minSuccesses)`},
		"enough":       {threeSuccesses + "metrics: [" + errorsMetric + "]", "S", 25 * time.Second, ""},
		"no traffic":   {threeSuccesses + "metrics: [" + errorsMetric + "]", "U", time.Hour, `metric "errors" has 0 of 3 successful measurements (assay.minSuccesses)`},
		"an approval":  {threeSuccesses + "metrics: [" + errorsMetric + ", " + approvalMetric + "]", "S", time.Minute, `metric "sign-off" needs an approval`},
		"only dry run": {threeSuccesses + "dryRun: [{metricName: .*}]\nmetrics: [" + errorsMetric + ", " + approvalMetric + "]", "U", time.Minute, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, plantest.ParseSpec(t, test.spec), map[string]string{"errors": test.answers})
			d.checkpoints = true
			status := d.play(test.at)
			require.Equal(t, v1alpha1.PhaseRunning, status.Phase)
			if test.message != "" {
				test.message = run.WaitingPrefix + test.message
			}
			assert.Equal(t, test.message, status.Message)
		})
	}
}

// The hold reads phase and message together, so the first status must already have both.
func TestFirstStatusSaysThatEvidenceIsMissingUnlessTheRulesAreOld(t *testing.T) {
	for rules, want := range map[plan.Rules]bool{plan.Rules1: false, plan.Rules3: true} {
		p, _, err := plan.New(plantest.ParseSpec(t, threeSuccesses+"metrics: ["+errorsMetric+"]"), plan.Options{Rules: rules})
		require.NoError(t, err)
		assert.Equal(t, want, run.WaitsForEvidence(run.Resume(p, v1alpha1.AnalysisRunStatus{}, epoch).Status().Message))
	}
}

func TestOnlyTheSuccessThatCompletesTheEvidenceIsUrgent(t *testing.T) {
	r := run.Resume(plantest.MustPlan(t, plantest.ParseSpec(t, threeSuccesses+"metrics: ["+errorsMetric+"]")), v1alpha1.AnalysisRunStatus{}, epoch)
	var urgent []bool
	for i := range 4 {
		now := epoch.Add(time.Duration(i) * 10 * time.Second)
		require.Len(t, r.Step(now).Tasks, 1)
		r.Record(run.Outcome{Metric: "errors", At: now, Measurement: &v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful}}, now)
		r.Step(now)
		urgent = append(urgent, r.News().Urgent)
	}
	assert.Equal(t, []bool{true, false, true, false}, urgent, "the first measurement is always urgent")
}

func TestRejectionKeepsTheHoldUntilTheRunHasEnded(t *testing.T) {
	d := newDriver(t, plantest.ParseSpec(t, "metrics: ["+errorsMetric+", "+approvalMetric+"]"), map[string]string{"errors": "S"})
	d.latency = map[string]time.Duration{"errors": 5 * time.Second}
	d.play(time.Second)
	require.NoError(t, d.run.Decide(run.Answer{}, d.now))
	assert.Equal(t, run.WaitingPrefix+`metric "sign-off" ended Failed`, d.play(2*time.Second).Message)
	assert.NotContains(t, d.play(forever).Message, run.WaitingPrefix)
}

func TestDeadlineBoundsOnlyTheWaitForEvidenceInTheBackground(t *testing.T) {
	spec := plantest.ParseSpec(t, `args: [{name: assay.minSuccesses, value: "3"}, {name: assay.deadline, value: 1m}]`+"\nmetrics: ["+errorsMetric+"]")
	for name, test := range map[string]struct {
		options plan.Options
		answers string
		want    v1alpha1.Phase
	}{
		"with its evidence":     {plan.Options{Background: true}, "S", v1alpha1.PhaseRunning},
		"without":               {plan.Options{Background: true}, "SU", v1alpha1.PhaseInconclusive},
		"not in the background": {plan.Options{}, "S", v1alpha1.PhaseInconclusive},
		"under the old rules":   {plan.Options{Background: true, Rules: plan.Rules1}, "S", v1alpha1.PhaseInconclusive},
	} {
		p, _, err := plan.New(spec, test.options)
		require.NoError(t, err)
		d := newDriver(t, spec, map[string]string{"errors": test.answers})
		d.run, d.checkpoints = run.Resume(p, v1alpha1.AnalysisRunStatus{}, epoch), true
		assert.Equal(t, test.want, d.play(time.Hour).Phase, name)
	}
}
