//go:build e2e

package ui_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/report"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/text/logtext"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/tests/ui"
)

// These tests draw runs that would take days, or an earlier release, to come about.

type storedMetric struct {
	plan         plan.MetricPlan
	measurements []v1alpha1.Measurement
}

func metricOf(name string, kind plan.Kind, interval time.Duration, measurements ...v1alpha1.Measurement) storedMetric {
	return storedMetric{plan.MetricPlan{Rules: plan.LatestRules, Kind: kind, Interval: interval, Spec: v1alpha1.Metric{Name: name, Interval: interval.String()}}, measurements}
}

// storedRun is a finished run. Each metric ends in the phase of its last measurement, and the run in that of its first metric.
func storedRun(metrics ...storedMetric) *history.Record {
	start := time.Date(2026, 3, 4, 14, 0, 0, 0, time.UTC)
	var planned plan.Plan
	status := v1alpha1.AnalysisRunStatus{StartedAt: run.Stamp(start)}
	for _, metric := range metrics {
		result := v1alpha1.MetricResult{Name: metric.plan.Name(), Count: int32(len(metric.measurements)), Measurements: metric.measurements}
		for i := range result.Measurements {
			m := &result.Measurements[i]
			m.StartedAt = run.Stamp(start.Add(time.Duration(i) * metric.plan.Interval))
			m.FinishedAt, result.Phase, result.Message, status.CompletedAt = m.StartedAt, m.Phase, m.Message, m.StartedAt
		}
		planned.Metrics, status.MetricResults = append(planned.Metrics, metric.plan), append(status.MetricResults, result)
	}
	status.Phase, status.Message = status.MetricResults[0].Phase, status.MetricResults[0].Message
	return history.FromStatus(contract.RunRef{Namespace: "shop", Name: "checkout-7-1", Rollout: "checkout", Revision: "7"}, planned, status)
}

// showEverywhere requires the texts in a terminal, in Markdown and in the saved report, which it leaves open.
func showEverywhere(t *testing.T, record *history.Record, texts ...string) *ui.Browser {
	var terminal, markdown strings.Builder
	require.NoError(t, view.Page{}.Write(&terminal, record, record.CompletedAt))
	require.NoError(t, report.Write(&markdown, report.Markdown, report.Entry{Record: record}))
	t.Log(terminal.String())
	file := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, report.WriteFile(file, report.Entry{Record: record}))
	browser := ui.NewBrowser(t)
	browser.Open("file://" + file)
	assertReadable(t, browser)
	for medium, shown := range map[string]string{"terminal": terminal.String(), "Markdown": markdown.String(), "page": browser.AwaitText()} {
		for _, text := range texts {
			assert.Contains(t, shown, text, medium)
		}
	}
	assert.Zero(t, ui.Eval[int](browser, `document.querySelectorAll("img, script, link, [src], [onerror]").length`), "nothing is planted, and nothing fetched")
	return browser
}

func look(t *testing.T, phase v1alpha1.Phase, reports ...verify.Report) v1alpha1.Measurement {
	metadata, err := verify.Metadata(reports)
	require.NoError(t, err)
	return v1alpha1.Measurement{Phase: phase, Value: "0", Message: reports[0].Says(), Metadata: metadata}
}

func TestAVerificationReadsAsAComparisonOfTwoVersions(t *testing.T) {
	t.Parallel()
	sides := func(canary, stable, limit float64, unit verify.Unit) *verify.Sides {
		return &verify.Sides{Canary: canary, Stable: stable, Limit: &limit, Unit: unit}
	}
	door := logtext.NewDoor(func(text string) string { return text })
	var traffic, pods []v1alpha1.Measurement
	for i := range 8 {
		n := float64(i)
		traffic = append(traffic, look(t, v1alpha1.PhaseSuccessful,
			verify.Report{Signal: verifyspec.Routes, Outcome: verify.Clear, Summary: "14 routes", Sides: sides(0.004*n, 0.002, 0.05, verify.Fraction)},
			verify.Report{Signal: verifyspec.Latency, Outcome: verify.Clear, Summary: "a p95 over 240 ms would have shown", Sides: sides(0.19875-0.002*(7-n), 0.19, 0.24, verify.Seconds)},
			verify.Report{Signal: verifyspec.Alerts, Outcome: verify.Skipped, Summary: "Prometheus has no alerting rules"}))
		pods = append(pods, look(t, v1alpha1.PhaseSuccessful,
			verify.Report{Signal: verifyspec.Memory, Outcome: verify.Clear, Summary: "level with the stable pods", Sides: sides((121+n)*(1<<20), 130<<20, 128.04*(1<<20), verify.Bytes)}))
	}
	traffic = append(traffic, look(t, v1alpha1.PhaseFailed, verify.Report{
		Signal: verifyspec.Routes, Outcome: verify.Harm, Sides: sides(0.31, 0.002, 0.05, verify.Fraction),
		Findings: []verify.Finding{{Text: "POST /checkout failed 31% of its requests", Line: door.Whole(logtext.New(hostile))}},
		Rows:     []verify.Row{{Name: "POST /checkout", Sides: *sides(0.31, 0.002, 0.05, verify.Fraction)}, {Name: "GET /search/{term}", Sides: *sides(0.011, 0.009, 0.04, verify.Fraction)}},
		Log:      door.Whole(logtext.New("panic: assignment to entry in nil map\n\tmain.checkout(0xc000010000)")),
	}))
	browser := showEverywhere(t, storedRun(metricOf("traffic", plan.KindTraffic, 30*time.Second, traffic...), metricOf("pods", plan.KindPods, 30*time.Second, pods...)),
		"POST /checkout failed 31% of its requests", hostile, "GET /search/{term}", "panic: assignment to entry in nil map", "log at #9, Failed",
		"Not judged", "Prometheus has no alerting rules", "a p95 over 240 ms would have shown", "199 ms")

	rows := ui.Eval[[]string](browser, `[...document.querySelectorAll(".comparison tbody tr")].map(row => [...row.cells].slice(0, 5).map(c => c.innerText).join("|"))`)
	assert.Equal(t, []string{
		"routes|✖ Harm|31%|0.2%|5%", "latency|✔ Clear|199 ms|190 ms|240 ms", "memory|✔ Clear|128 MiB|130 MiB|128.04 MiB", "alerts|○ Not judged|||",
	}, rows)
	tops := ui.Eval[[]float64](browser, `[".line", ".limit", ".before"].map(line => document.querySelector(".signal " + line).getBoundingClientRect().top)`)
	assert.IsIncreasing(t, tops, "the canary rises past its limit, and the stable pods stay below")
}

func TestAVerificationOfTheLastReleaseKeepsItsFindings(t *testing.T) {
	t.Parallel()
	metric := metricOf("pods", plan.KindPods, time.Minute,
		v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Value: "0"},
		v1alpha1.Measurement{Phase: v1alpha1.PhaseFailed, Value: "2", Message: "2 findings", Metadata: map[string]string{
			"assay/findings": "pod checkout-1 restarted\npod checkout-2 lost readiness", "assay/log": "panic: nil map", "assay/canary-pods": "hash=6f8d9c",
		}})
	metric.plan.Rules = plan.Rules3
	showEverywhere(t, storedRun(metric), "pod checkout-1 restarted", "pod checkout-2 lost readiness", "panic: nil map", "hash=6f8d9c")
}

func TestAComparisonHasASentenceAndNoValueBeforeItsFirstRequests(t *testing.T) {
	t.Parallel()
	undecided := map[string]string{plan.KeyUndecided: "true"}
	value := func(low, high float64) string {
		return compare.Value{Canary: 0.011, Baseline: 0.01, Low: low, Excess: -0.005, High: high, Confidence: 0.95, CanaryRequests: 900}.String()
	}
	looks := []v1alpha1.Measurement{
		{Phase: v1alpha1.PhaseInconclusive, Value: compare.Value{}.String(), Message: "noted where the counters stand", Metadata: undecided},
		{Phase: v1alpha1.PhaseInconclusive, Value: value(-0.02, 0.01), Message: "about 400 more canary requests would pass it", Metadata: undecided},
		{Phase: v1alpha1.PhaseSuccessful, Value: value(-0.01, -0.001), Message: "the canary is within the allowance"},
	}
	for _, count := range []int{2, 3} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			record := storedRun(metricOf("errors", plan.KindCompare, time.Minute, looks[:count]...))
			record.Message = ""
			browser := showEverywhere(t, record, looks[count-1].Message, "1.1% vs 1%")
			assert.NotContains(t, browser.AwaitText(), "canaryRequests")
			assert.True(t, ui.Eval[bool](browser, `[...document.querySelectorAll(".grid, .band")].every(e =>
				e.getBoundingClientRect().bottom < document.querySelector(".mark circle").getBoundingClientRect().top)`), "the first look lies below the scale")
		})
	}
}

func TestARunOfDaysHasDatesAndLeadsWithItsAbort(t *testing.T) {
	t.Parallel()
	var measurements []v1alpha1.Measurement
	for i := range 70 {
		measurements = append(measurements, v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Value: fmt.Sprint(198.75 + float64(i%5))})
	}
	measurements[30] = v1alpha1.Measurement{Phase: v1alpha1.PhaseFailed, Value: "1250", Message: `measured {"note":"a\u003cb"}`}
	metric := metricOf("checkout-latency-p99", plan.KindWeb, 2*time.Hour, measurements...)
	metric.plan.Spec.SuccessCondition = "result > 190 && result < 205"
	record := storedRun(metric)
	record.TerminationCause = rollout.CauseAborted
	browser := showEverywhere(t, record, "■ Aborted", "The release was aborted", "Mar 7 02:00:00", `{"note":"a<b"}`)
	assert.Contains(t, ui.Eval[[]string](browser, `[...document.querySelectorAll(".times text")].map(e => e.textContent)`), "Mar 6")
	assert.False(t, ui.Eval[bool](browser, `document.querySelector("header").matches(".Successful, :has(.Successful)")`))
}
