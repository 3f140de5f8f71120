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
		"no traffic":   {threeSuccesses + "metrics: [" + errorsMetric + "]", "U", time.Hour, `metric "errors" has 0 of 3 successful measurements (assay.minSuccesses), and is undecided: because U`},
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

func TestBackgroundRunVouchesOnlyWhileItsLatestMeasurementDoes(t *testing.T) {
	const (
		wayBack = `to go on regardless, as Argo does, set assay.minSuccesses.errors to "0"`
		none    = "has no successful measurement yet (" + wayBack + ")"
		web     = `successCondition: result == 0, provider: {web: {url: "http://canary"}}}]`
		plain   = "metrics: [" + errorsMetric + "]"
		asArgo  = `args: [{name: assay.minSuccesses, value: "0"}]` + "\n"
	)
	for name, test := range map[string]struct {
		spec, answers string
		options       plan.Options
		lack          string
	}{
		"a success":              {plain, "S", background, ""},
		"none yet":               {plain, "U", background, none + ", and is undecided: because U"},
		"undecided again":        {plain, "SSU", background, "is undecided: because U"},
		"an Error":               {plain, "SSE", background, "was last measured as Error: because E"},
		"a tolerated failure":    {plain, "SSF", background, "was last measured as Failed: because F"},
		"delayed":                {plain, "SSD", background, "is delayed: reading Secret shop/api: HTTP 500"},
		"recovered":              {plain, "SES", background, ""},
		"as in Argo":             {asArgo + plain, "E", background, ""},
		"an empty value":         {`args: [{name: assay.minSuccesses, value: ""}]` + "\n" + plain, "SSE", background, "was last measured as Error: because E"},
		"a dry run":              {"dryRun: [{metricName: errors}]\n" + plain, "E", background, ""},
		"under the older rules":  {plain, "E", plan.Options{Background: true, Rules: plan.Rules3}, ""},
		"going back":             {plain, "U", plan.Options{Background: true, GoingBack: true}, ""},
		"an initialDelay":        {"metrics: [{name: errors, initialDelay: 10m, " + web, "S", background, none + ", and is first measured at 2026-01-01T00:10:00Z (initialDelay)"},
		"short of its streak":    {"metrics: [{name: errors, interval: 10s, consecutiveSuccessLimit: 5, " + web, "S", background, "has 3 of 5 successes in a row (consecutiveSuccessLimit)"},
		"short of its count":     {"metrics: [{name: errors, interval: 10s, count: 5, " + web, "S", background, ""},
		"that, in an Experiment": {"metrics: [{name: errors, interval: 10s, count: 5, " + web, "S", plan.Options{Experiment: true}, "has 3 of 5 measurements (" + wayBack + ")"},
	} {
		t.Run(name, func(t *testing.T) {
			status := drive(t, test.spec, test.options, script{"errors": test.answers}).play(25 * time.Second)
			require.Equal(t, v1alpha1.PhaseRunning, status.Phase)
			if test.lack != "" {
				test.lack = run.WaitingPrefix + `metric "errors" ` + test.lack
			}
			assert.Equal(t, test.lack, status.Message)
		})
	}
}

func TestTerminatedRunKeepsArgosPhase(t *testing.T) {
	const spec = `metrics: [{name: errors, interval: 10s, consecutiveSuccessLimit: 5, initialDelay: 10s, provider: {web: {url: "http://canary"}}}]`
	for _, at := range seconds(5, 25) {
		status := drive(t, spec, background, script{"errors": "S"}).terminateAt(at)
		assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase)
		assert.Equal(t, "Run Terminated", status.Message)
	}
}

func TestNextMeasurementIsWhenTheTemplateWantsIt(t *testing.T) {
	for name, test := range map[string]struct {
		spec, answers string
		want          time.Time
	}{
		"between measurements": {"metrics: [" + errorsMetric + "]", "S", epoch.Add(30 * time.Second)},
		"rate limited":         {"metrics: [" + errorsMetric + "]", "ST", epoch.Add(10 * time.Second)},
		"delayed":              {"metrics: [" + errorsMetric + "]", "D", epoch},
		"a Job":                {"metrics: [" + loadMetric + "]", "R", time.Time{}},
		"an approval":          {"metrics: [" + approvalMetric + "]", "S", time.Time{}},
		"a dry run":            {"{dryRun: [{metricName: errors}], metrics: [" + errorsMetric + "]}", "D", time.Time{}},
	} {
		d := drive(t, test.spec, background, script{"errors": test.answers, "load": test.answers})
		d.play(25 * time.Second)
		assert.Equal(t, test.want, d.run.Vouch().NextMeasurement, name)
	}
}

func TestMetricWithNoSuccessDoesNotPassAtItsCount(t *testing.T) {
	const spec = `metrics: [{name: m, interval: 1s, count: 2, failureLimit: 2, provider: {web: {url: "http://canary"}}}]`
	status := drive(t, spec, plan.Options{}, script{"m": "F"}).play(forever)
	assert.Equal(t, v1alpha1.PhaseInconclusive, status.Phase)
	assert.Contains(t, status.Message, `set assay.minSuccesses.m to "0"`)
	assert.Equal(t, v1alpha1.PhaseSuccessful, drive(t, spec, plan.Options{Rules: plan.Rules3}, script{"m": "F"}).play(forever).Phase)
}

func TestDryRunNeverEndsARun(t *testing.T) {
	const live = `{name: m, interval: 1s, count: 3, provider: {web: {url: "http://canary"}}}`
	for name, test := range map[string]struct{ args, trial, answers, message string }{
		"it cannot find its pods": {"", "assay/pods: {}", "X", "the run belongs to no Rollout"},
		"it is misconfigured":     {"", "assay/pods: {canarry: app=web}", "S", "canarry"},
		"a broken approval":       {"", "assay/approval: {promt: ok}", "S", "promt"},
		"another waits for it":    {"{name: assay.after.m, value: trial}", "assay/pods: {}", "E", "consecutiveErrors"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := "{args: [" + test.args + "], dryRun: [{metricName: trial}], metrics: [" + live + ", {name: trial, provider: {plugin: {" + test.trial + "}}}]}"
			status := drive(t, spec, plan.Options{}, script{"m": "S", "trial": test.answers}).play(forever)
			assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase, status.Message)
			assert.EqualValues(t, 3, resultOf(status, "m").Successful)
			assert.Equal(t, v1alpha1.PhaseError, resultOf(status, "trial").Phase)
			assert.Contains(t, resultOf(status, "trial").Message, test.message)
		})
	}
	assert.Equal(t, v1alpha1.PhaseError, drive(t, "metrics: ["+podsMetric+"]", plan.Options{}, script{"pods": "X"}).play(forever).Phase, "a metric that counts")
}

func TestGoingBackIsNotVerified(t *testing.T) {
	for _, options := range []plan.Options{{GoingBack: true}, {GoingBack: true, Background: true}} {
		d := drive(t, "metrics: ["+podsMetric+"]", options, script{"pods": "F"})
		status := d.play(0)
		assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase)
		assert.Equal(t, "Not verified: the release goes back to a revision that was recently stable", status.Message)
		assert.Empty(t, d.started)
	}
	d := drive(t, "metrics: ["+podsMetric+", "+errorsMetric+"]", plan.Options{GoingBack: true}, script{"errors": "F"})
	assert.Equal(t, v1alpha1.PhaseFailed, d.play(forever).Phase, "a team's own metric still counts")
}
