package view

import (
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

// recordOf is a run of one metric, in the phase of its last measurement. They are a second apart.
func recordOf(planned plan.MetricPlan, measurements ...v1alpha1.Measurement) *history.Record {
	for i := range measurements {
		measurements[i].StartedAt = run.Stamp(start.Add(time.Duration(i) * time.Second))
		if measurements[i].Phase.Final() {
			measurements[i].FinishedAt = measurements[i].StartedAt
		}
	}
	planned.Spec.Name = "metric"
	phase := measurements[len(measurements)-1].Phase
	return history.FromStatus(contract.RunRef{Namespace: "shop", Name: "run"}, plan.Plan{Metrics: []plan.MetricPlan{planned}}, v1alpha1.AnalysisRunStatus{
		Phase: phase, StartedAt: run.Stamp(start),
		MetricResults: []v1alpha1.MetricResult{{Name: "metric", Phase: phase, Measurements: measurements}},
	})
}

func draw(t *testing.T, page Page, record *history.Record) string {
	var out strings.Builder
	require.NoError(t, page.Write(&out, record, start))
	return out.String()
}

func TestAComparisonIsDrawnClosingIn(t *testing.T) {
	look := func(low, excess, high float64) v1alpha1.Measurement {
		value := compare.Value{Canary: 0.03, Baseline: 0.01, Low: low, Excess: excess, High: high, Confidence: 0.95, CanaryRequests: 100}
		if low > 0 {
			return v1alpha1.Measurement{Phase: v1alpha1.PhaseFailed, Value: value.String()}
		}
		return v1alpha1.Measurement{Phase: v1alpha1.PhaseInconclusive, Value: value.String(), Metadata: map[string]string{plan.KeyUndecided: "true"}}
	}
	record := recordOf(plan.MetricPlan{Kind: plan.KindCompare}, look(-1.25, 0.01, 1), look(-0.02, 0.015, 0.05), look(0.0001, 0.011, 0.02))
	assert.Contains(t, draw(t, Page{}, record), `
  The canary's bad share minus its limit, with 95% confidence
                 passes ◂ │ ▸ fails                              canary vs baseline
  #1  ────────────────────┼──────●─────────────  -125% to +100%  3% vs 1%
  #2         ├────────────┼─────────●──────────  -2% to +5%      3% vs 1%
  #3                      │├─────●─────┤         +0.01% to +2%   3% vs 1%
`)
}

func TestAFailedJobShowsItsLog(t *testing.T) {
	record := recordOf(plan.MetricPlan{Kind: plan.KindJob}, v1alpha1.Measurement{
		Phase: v1alpha1.PhaseFailed, Message: "exit code 1",
		Metadata: map[string]string{plan.KeyJobName: "smoke-1", plan.KeyJobNamespace: "shop", plan.KeyJobLog: "\x1b[31mFAIL\x1b[0m cart\n\x1b[2Jdone\n"},
	})
	assert.Contains(t, draw(t, Page{}, record), `
  Job  shop/smoke-1
  ✖ #1 03:04:00  exit code 1
  End of the log of #1, Failed
  │ FAIL cart
  │ \x1b[2Jdone
`)
}

func TestCredentialsInATemplateAreNotShown(t *testing.T) {
	web := &v1alpha1.WebMetric{URL: "https://user:hunter2@shop.example/health", Headers: []v1alpha1.Header{{Key: "Authorization", Value: "hunter2"}}}
	plan := plan.MetricPlan{Kind: plan.KindWeb, Spec: v1alpha1.Metric{Provider: v1alpha1.MetricProvider{Web: web}}}
	page := draw(t, Page{}, recordOf(plan, v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful}))
	assert.Contains(t, page, "GET https://user:xxxxx@shop.example/health")
	assert.NotContains(t, page, "hunter2")
}

func TestALongRunKeepsItsOneFailureInTheSparkline(t *testing.T) {
	measurements := make([]v1alpha1.Measurement, 1000)
	for i := range measurements {
		measurements[i] = v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Value: "1"}
	}
	measurements[333] = v1alpha1.Measurement{Phase: v1alpha1.PhaseFailed, Value: "9"}
	measurements[777] = v1alpha1.Measurement{Phase: v1alpha1.PhaseError}
	assert.Equal(t, "▁▁▁█▁▁▁!▁▁", Sparkline(&recordOf(plan.MetricPlan{}, measurements...).Metrics[0], 10, Style{}))
}

func TestASuccessWithNoMeasurementSaysSo(t *testing.T) {
	record := history.FromStatus(contract.RunRef{}, plan.Plan{}, v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseSuccessful, Message: "Run Terminated"})
	assert.Equal(t, "Run Terminated: Nothing was measured, so this vouches for nothing", Reason(record))
}

func TestAPipeHearsOfEachChangeOnce(t *testing.T) {
	var out strings.Builder
	live := NewLive(&out, Page{})
	running, stuck := v1alpha1.Measurement{Phase: v1alpha1.PhaseRunning}, v1alpha1.Measurement{Phase: v1alpha1.PhaseRunning, Message: "ImagePullBackOff"}
	done := v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Value: "1"}
	for _, measurements := range [][]v1alpha1.Measurement{{running}, {running}, {stuck}, {done, done}, {done, done}} {
		live.Show(recordOf(plan.MetricPlan{}, measurements...))
	}
	assert.Equal(t, `03:04:00  metric  #1   ● Running
03:04:00  metric  #1   ● Running       ImagePullBackOff
03:04:00  metric  #1   ✔ Successful    1
03:04:01  metric  #2   ✔ Successful    1
`, out.String())
}

func TestTheTableFitsEightyColumns(t *testing.T) {
	record := recordOf(plan.MetricPlan{Kind: plan.KindWeb}, v1alpha1.Measurement{Phase: v1alpha1.PhaseInconclusive, Value: strings.Repeat("value", 20)})
	record.Metrics[0].Name = strings.Repeat("name", 20)
	assert.LessOrEqual(t, widest(Page{Style: Style{Width: 80}}.table(record)), 80)
}
