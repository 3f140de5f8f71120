package report

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
)

var start = time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)

func entryOf(phase v1alpha1.Phase, results ...v1alpha1.MetricResult) Entry {
	var planned plan.Plan
	for _, result := range results {
		planned.Metrics = append(planned.Metrics, plan.MetricPlan{Kind: plan.KindWeb, Count: result.Count, Spec: v1alpha1.Metric{Name: result.Name}})
	}
	status := v1alpha1.AnalysisRunStatus{Phase: phase, StartedAt: run.Stamp(start), MetricResults: results}
	return Entry{Record: history.FromStatus(contract.RunRef{Namespace: "shop", Name: "run"}, planned, status)}
}

func measured(phase v1alpha1.Phase, values ...string) v1alpha1.MetricResult {
	result := v1alpha1.MetricResult{Name: "metric", Phase: phase}
	for i, value := range values {
		at := run.Stamp(start.Add(time.Duration(i) * time.Minute))
		result.Count++
		result.Measurements = append(result.Measurements, v1alpha1.Measurement{Phase: phase, Value: value, StartedAt: at, FinishedAt: at})
	}
	return result
}

func write(t *testing.T, format Format, entries ...Entry) string {
	var out strings.Builder
	require.NoError(t, Write(&out, format, entries...))
	return out.String()
}

func TestJUnitIsGreenOnlyForASuccessfulRun(t *testing.T) {
	passed, dry := measured(v1alpha1.PhaseSuccessful, "1"), measured(v1alpha1.PhaseFailed, "9")
	dry.Name, dry.DryRun = "dry", true
	overridden := entryOf(v1alpha1.PhaseSuccessful, passed)
	overridden.Record.Overridden = true
	for name, c := range map[string]struct {
		entry Entry
		want  junitCounts
	}{
		"a failed dry run is skipped":   {entryOf(v1alpha1.PhaseSuccessful, passed, dry), junitCounts{Tests: 3, Skipped: 1}},
		"cut short with metrics green":  {entryOf(v1alpha1.PhaseInconclusive, passed), junitCounts{Tests: 2, Failures: 1}},
		"a metric that only had errors": {entryOf(v1alpha1.PhaseSuccessful, v1alpha1.MetricResult{Phase: v1alpha1.PhaseSuccessful, Error: 2}), junitCounts{Tests: 2, Skipped: 1}},
		"overridden":                    {overridden, junitCounts{Tests: 2, Failures: 1}},
		"an invalid spec":               {entryOf(v1alpha1.PhaseError), junitCounts{Tests: 1, Errors: 1}},
		"no verdict yet":                {entryOf(v1alpha1.PhaseRunning, measured(v1alpha1.PhaseRunning)), junitCounts{Tests: 2, Errors: 1, Skipped: 1}},
	} {
		var document junitSuites
		require.NoError(t, xml.Unmarshal([]byte(write(t, JUnit, c.entry)), &document))
		assert.Equal(t, c.want, document.junitCounts, name)
		assert.Equal(t, c.want, document.Suites[0].junitCounts, name)
	}
}

func TestMarkdownKeepsTextInsideItsCode(t *testing.T) {
	result := measured(v1alpha1.PhaseFailed, "```\n# heading")
	result.Name = "a|b @team"
	entry := entryOf(v1alpha1.PhaseFailed, result)
	entry.Record.Message = "```\n![x](http://tracker.example)"
	document := write(t, Markdown, entry)
	assert.Contains(t, document, "\n````text\n```\n![x](http://tracker.example)\n````\n")
	assert.Contains(t, document, "\n| ` a¦b @team ` | ❌ Failed |")
}

func TestEveryPointLiesWithinItsChart(t *testing.T) {
	for _, values := range [][]string{
		{"0"}, {"5", "5"}, {"-3", "-3"}, {"-1", "1"}, {"0.9991", "0.9994"}, {"1e-300", "0"}, {"1e149", "-1e149"},
		{"1e15", "1000000000000001"}, {"NaN", "+Inf", "1"}, {"text"},
	} {
		entry := entryOf(v1alpha1.PhaseFailed, measured(v1alpha1.PhaseFailed, values...))
		chart := metricCharts(entry, &entry.Record.Metrics[0])[0]
		require.Len(t, chart.Marks, len(values))
		for _, mark := range chart.Marks {
			assert.True(t, 0 <= mark.X && mark.X <= 100 && plotTop <= mark.Y && mark.Y <= chart.Axis(), "%v: %+v", values, mark)
		}
		assert.LessOrEqual(t, len(chart.YTicks), 7, values)
		assert.NotContains(t, fmt.Sprint(chart.YTicks), " -0 ", values)
	}
}

func TestTheReportOfALongRunStaysSmall(t *testing.T) {
	values := make([]string, 50_000)
	for i := range values {
		values[i] = fmt.Sprint(i % 7)
	}
	result := measured(v1alpha1.PhaseSuccessful, values...)
	result.Measurements[12_345].Phase = v1alpha1.PhaseFailed
	page := write(t, HTML, entryOf(v1alpha1.PhaseSuccessful, result))
	assert.Less(t, len(page), 200<<10)
	assert.Contains(t, page, "<title>#12346 at ")
}

func TestAComparisonsBandClosesInAboveItsLimit(t *testing.T) {
	look := func(low, high float64) string {
		return compare.Value{Low: low, Excess: 0.02, High: high, Confidence: 0.95, CanaryRequests: 100}.String()
	}
	entry := entryOf(v1alpha1.PhaseFailed, measured(v1alpha1.PhaseFailed, look(-1, 1), look(0.006, 0.03)))
	entry.Record.Metrics[0].Plan.Kind = plan.KindCompare
	chart := metricCharts(entry, &entry.Record.Metrics[0])[0]
	assert.EqualValues(t, 112, chart.Thresholds[0].At)
	assert.Equal(t, "0,12 98.04,62 98.04,102 0,212 ", chart.Band)
}
