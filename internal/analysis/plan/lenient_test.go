package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/plan/plantest"
)

// planSinceRules3 plans a spec that Rules1 refuses.
func planSinceRules3(t *testing.T, text string) (plan.MetricPlan, []plan.Problem) {
	t.Helper()
	_, _, err := plan.New(plantest.ParseSpec(t, text), plan.Options{Rules: plan.Rules1})
	require.Error(t, err, text)
	planned, warnings, err := plan.New(plantest.ParseSpec(t, text), plan.Options{})
	require.NoError(t, err, text)
	return planned.Metrics[0], warnings
}

func TestNumbersFromArgsMayBeEmptyOrPadded(t *testing.T) {
	const numbers = `count: "{{args.n}}", failureLimit: "{{args.n}}", inconclusiveLimit: "{{args.n}}", consecutiveErrorLimit: "{{args.n}}"`
	for _, empty := range []string{`""`, `"\n"`} {
		m, _ := planSinceRules3(t, `{metrics: [{name: m, consecutiveSuccessLimit: "{{args.n}}", `+numbers+`}], args: [{name: "n", value: `+empty+`}]}`)
		assert.Equal(t, plan.Limits{ConsecutiveError: 4}, m.Limits)
		assert.EqualValues(t, 1, m.Count)
		assert.Nil(t, m.Spec.Count)
	}
	m, _ := planSinceRules3(t, `{metrics: [{name: m, interval: "{{args.gap}}", `+numbers+`}], args: [{name: "n", value: "2\n"}, {name: gap, value: "5s\n"}]}`)
	assert.Equal(t, plan.Limits{Failure: 2, Inconclusive: 2, ConsecutiveError: 2}, m.Limits)
	assert.EqualValues(t, 2, m.Count)
	assert.Equal(t, 5*time.Second, m.Interval)
}

func TestASingleMeasurementTakesAnyInterval(t *testing.T) {
	for _, interval := range []string{"0s", "1ms", "-1s"} {
		m, _ := planSinceRules3(t, `metrics: [{name: m, count: 1, interval: `+interval+`}]`)
		assert.Zero(t, m.Interval)
		assert.EqualValues(t, 1, m.Count)
	}
	for _, count := range []string{"0", "2"} {
		_, _, err := plan.New(plantest.ParseSpec(t, `metrics: [{name: m, interval: 0s, count: `+count+`}]`), plan.Options{})
		assert.ErrorContains(t, err, "under the limit of 100ms")
	}
	_, _, err := plan.New(plantest.ParseSpec(t, `{metrics: [{name: m, interval: 0s, count: "{{args.n}}"}], args: [{name: "n"}]}`), plan.Options{Open: true})
	assert.NoError(t, err, "the count may turn out to be 1")
}

func TestAnUndeclaredTagInAValueIsText(t *testing.T) {
	const args = `args: [{name: outer, value: "{{args.note}}"}, {name: note, value: "{{args.id}} {{ args.tiket }}"}, {name: id, value: "7"},
		{name: ticket, value: "{{args.none}}"}]`
	m, warnings := planSinceRules3(t, `{metrics: [{name: m, provider: {web: {url: u, body: "{{args.outer}}"}}}], `+args+`}`)
	assert.Equal(t, "7 {{ args.tiket }}", m.Spec.Provider.Web.Body)
	require.Len(t, warnings, 2)
	assert.Equal(t, plan.Problem{Stage: plan.StageWarning, Field: "args[1]",
		Cause: `the value of args.note holds {{args.tiket}}, which is not declared under args and so stays as text; declare it if you mean an arg; the nearest is "ticket"`}, warnings[0])

	for metric, want := range map[string]string{
		`count: "{{args.ticket}}"`:           `count "{{args.none}}" is not a whole number`,
		`interval: "{{args.ticket}}"`:        `"{{args.none}}" is not a duration`,
		`initialDelay: "{{args.ticket.id}}"`: `the value of "ticket" is not JSON`,
		`initialDelay: "{{args.none}}"`:      `{{args.none}} is not declared`,
	} {
		_, _, err := plan.New(plantest.ParseSpec(t, `{metrics: [{name: m, `+metric+`}], `+args+`}`), plan.Options{})
		assert.ErrorContains(t, err, want)
	}
}
