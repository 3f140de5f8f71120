package view

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
)

const green = "\x1b[32m"

func TestASuccessfulMetricIsGreenOnlyIfItPassed(t *testing.T) {
	const passed, failed = v1alpha1.PhaseSuccessful, v1alpha1.PhaseFailed
	stopped := []v1alpha1.Measurement{{Phase: passed, Message: run.MessageTerminated, FinishedAt: run.Stamp(start)}}
	streak := plan.Limits{ConsecutiveSuccess: 3}
	for name, c := range map[string]struct {
		planned plan.MetricPlan
		result  v1alpha1.MetricResult
		run     v1alpha1.Phase
		want    string
	}{
		"its count was reached":         {plan.MetricPlan{Count: 3}, v1alpha1.MetricResult{Count: 3, Error: 1}, failed, "Successful"},
		"a sibling failed first":        {plan.MetricPlan{Count: 3}, v1alpha1.MetricResult{Count: 1}, failed, "Cut short"},
		"terminated before its count":   {plan.MetricPlan{Count: 3}, v1alpha1.MetricResult{Count: 2}, passed, "Cut short"},
		"endless, ended by the release": {plan.MetricPlan{}, v1alpha1.MetricResult{Count: 9}, passed, "Successful"},
		"endless, ended by a sibling":   {plan.MetricPlan{}, v1alpha1.MetricResult{Count: 9}, failed, "Cut short"},
		"its streak was reached":        {plan.MetricPlan{Count: 9, Limits: streak}, v1alpha1.MetricResult{Count: 3, ConsecutiveSuccess: 3}, failed, "Successful"},
		"its streak was not":            {plan.MetricPlan{Limits: streak}, v1alpha1.MetricResult{Count: 5, ConsecutiveSuccess: 2}, passed, "Cut short"},
		"a comparison decided early":    {plan.MetricPlan{Kind: plan.KindCompare, Count: 9}, v1alpha1.MetricResult{Count: 2}, passed, "Successful"},
		"a plugin was stopped":          {plan.MetricPlan{Kind: plan.KindPlugin, Count: 1}, v1alpha1.MetricResult{Count: 1, Measurements: stopped}, failed, "Cut short"},
		"only errors":                   {plan.MetricPlan{}, v1alpha1.MetricResult{Error: 3}, passed, "Only errors"},
		"nothing":                       {plan.MetricPlan{}, v1alpha1.MetricResult{}, passed, "Not measured"},
	} {
		if c.planned.Kind == "" {
			c.planned.Kind = plan.KindWeb
		}
		c.result.Phase = passed
		record := history.FromStatus(contract.RunRef{}, plan.Plan{Metrics: []plan.MetricPlan{c.planned}},
			v1alpha1.AnalysisRunStatus{Phase: c.run, MetricResults: []v1alpha1.MetricResult{c.result}})
		page := Page{Style: Style{Colour: true}}
		row := page.table(record)[1]
		assert.Contains(t, row, c.want, name)
		assert.Equal(t, c.want == "Successful", strings.Contains(row+page.details(record, &record.Metrics[0])[0], green), name)
		assert.Equal(t, passed, record.Metrics[0].Phase, "the phase stays Argo's")
	}
}

func TestAMetricThatAnotherCutShortIsNotInDoubt(t *testing.T) {
	planned := plan.Plan{Metrics: []plan.MetricPlan{{Kind: plan.KindPods, Settings: plan.Settings{MinSuccesses: 10}}}}
	results := []v1alpha1.MetricResult{{Phase: v1alpha1.PhaseInconclusive, Count: 5, Successful: 5}}
	for phase, want := range map[v1alpha1.Phase]string{v1alpha1.PhaseFailed: "Cut short", v1alpha1.PhaseInconclusive: "Inconclusive"} {
		record := history.FromStatus(contract.RunRef{}, planned, v1alpha1.AnalysisRunStatus{Phase: phase, MetricResults: results})
		assert.Equal(t, want, MetricBadge(&record.Metrics[0]).Word)
	}
}

func TestAnOverriddenRunIsNoPassAndHasAnEnd(t *testing.T) {
	patched := v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseSuccessful, StartedAt: run.Stamp(start)}
	record := history.FromStatus(contract.RunRef{Name: "run"}, plan.Plan{}, run.MarkOverridden(patched, start.Add(42*time.Second)))
	var out strings.Builder
	require.NoError(t, Page{Style: Style{Colour: true}}.Write(&out, record, start.Add(time.Hour)))
	assert.Contains(t, out.String(), "? Overridden")
	assert.Contains(t, out.String(), "took 42s")
	assert.NotContains(t, out.String(), green)

	out.Reset()
	require.NoError(t, WriteList(&out, []history.Overview{record.Overview}, false, start.Add(time.Hour)))
	assert.Regexp(t, `run +Overridden .* 42s`, out.String())
}

func TestARunLeadsWithWhatHappenedToItsRelease(t *testing.T) {
	for cause, want := range map[rollout.TerminationCause]string{
		rollout.CauseAborted: "■ Aborted", rollout.CauseForced: "■ Forced", rollout.CauseSkipped: "■ Skipped",
		rollout.CauseSuperseded: "■ Superseded", rollout.CauseManual: "■ Terminated", rollout.CausePromoted: "✔ Successful",
	} {
		record := history.FromStatus(contract.RunRef{Name: "run"}, plan.Plan{}, v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseSuccessful, Message: "Run Terminated"})
		record.TerminationCause = cause
		page := draw(t, Page{Style: Style{Colour: true}}, record)
		assert.Contains(t, page, want)
		assert.Equal(t, cause == rollout.CausePromoted, strings.Contains(page, green), cause)
	}
}

func TestWhatHoldsARunUpIsShownWhole(t *testing.T) {
	cause := strings.Repeat("0/3 nodes are available; ", 20) + "insufficient-memory"
	record := recordOf(plan.MetricPlan{Kind: plan.KindJob},
		v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Metadata: map[string]string{"assay/warning": "a boolean never equals a string"}},
		v1alpha1.Measurement{Phase: v1alpha1.PhaseRunning, Message: cause})
	record.Message = "The release is held"
	var piped strings.Builder
	live := NewLive(&piped, Page{})
	live.Show(record)
	live.Show(record)
	assert.Contains(t, piped.String(), cause)
	assert.Equal(t, 1, strings.Count(piped.String(), record.Message))
	page := draw(t, Page{Style: Style{Width: 80}, Brief: true}, record)
	for _, text := range []string{"insufficient-memory", "a boolean never equals a string", record.Message} {
		assert.Contains(t, page, text)
	}
}

func TestEncodedOutputHasNoRawControlsAndLosesNothing(t *testing.T) {
	value := map[string][]string{
		"key\u202e": {"a\u202eb", "two\n\u2066lines\n", "it's \\u202e \"\u200f\"", "a\u2028b", "\x1b[2J\u0085", "a\tb\nc"},
		"plain":     {"true", "no", "1:30", "배포"},
	}
	for _, format := range []string{"json", "yaml"} {
		var out strings.Builder
		require.NoError(t, Encode(&out, format, value))
		assert.False(t, strings.ContainsFunc(out.String(), needsEscape), "%q", out.String())
		var decoded map[string][]string
		require.NoError(t, yaml.Unmarshal([]byte(out.String()), &decoded))
		assert.Equal(t, value, decoded, format)
	}
}
