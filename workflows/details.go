package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/brief"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/text/plaintext"
)

// summary labels an activity or a timer. The Temporal UI reads it as Markdown.
func summary(metric string) string { return runs.Literal(plaintext.Cut(metric, 100)) }

// markOutcome puts a finished measurement on the Temporal UI's timeline. An activity's label is set
// before its outcome is known, and for a local activity the timeline shows none, so this takes a marker.
func (e *execution) markOutcome(task run.Task, m *v1alpha1.Measurement) {
	if !e.rules.AtLeast(plan.Rules4) || m == nil || !m.Phase.Final() {
		return
	}
	const longestPart = 48
	phase := string(m.Phase)
	if run.Undecided(m) {
		phase = "Undecided"
	}
	label := fmt.Sprintf("%s #%d %s: %s", runs.Literal(plaintext.Cut(task.Metric.Name(), longestPart)), task.Number, phase, valueCell(task.Metric, m, longestPart))
	workflow.SideEffectWithOptions(e.ctx, workflow.SideEffectOptions{Summary: label}, func(workflow.Context) any { return nil })
}

func valueCell(planned *plan.MetricPlan, m *v1alpha1.Measurement, room int) string {
	//workflowcheck:ignore decoding JSON is deterministic
	return runs.Literal(plaintext.Cut(brief.Of(planned.Kind, m, judge.RecordedComparisons(*m), room), room))
}

// describe sets what the Temporal UI shows as the run's current details. It adds nothing to the history.
func (e *execution) describe() {
	status := e.status
	if e.run != nil {
		status = e.run.State().Status
	}
	if e.publisher.settled != nil {
		status = *e.publisher.settled
	}
	details := fmt.Sprintf("**%s**: %s\n\n", status.Phase, runs.Summary(e.input.Run))
	if status.Message != "" {
		details += runs.Literal(status.Message) + "\n\n"
	}
	if e.run != nil {
		for _, question := range run.Waiting(status) {
			details += fmt.Sprintf("**Waiting for a decision** on %s: %s\n\n", runs.Literal(question.Metric), runs.Literal(question.Prompt))
		}
		details += metricTable(e.run.Metrics())
	}
	workflow.SetCurrentDetails(e.ctx, details)
}

// metricTable lists the metrics. Of a long list it shows first those that did not pass.
func metricTable(metrics []run.MetricView) string {
	const mostRows = 30
	var troubled, others []run.MetricView
	for _, metric := range metrics {
		if r := metric.Result; len(metrics) > mostRows && r != nil && r.Failed+r.Inconclusive+r.Error > 0 {
			troubled = append(troubled, metric)
		} else {
			others = append(others, metric)
		}
	}
	var table strings.Builder
	table.WriteString("| Metric | Phase | Last value | Measured | Limits | Next |\n|---|---|---|---|---|---|\n")
	for _, metric := range append(troubled, others...)[:min(len(metrics), mostRows)] {
		table.WriteString(metricRow(metric))
	}
	if len(metrics) > mostRows {
		return table.String() + fmt.Sprintf("\nThe status query has the other %d metrics.\n", len(metrics)-mostRows)
	}
	return table.String()
}

func metricRow(metric run.MetricView) string {
	planned, result := metric.Plan, metric.Result
	if result == nil {
		result = &v1alpha1.MetricResult{Phase: v1alpha1.PhasePending}
	}
	phase, measured, value, next := string(result.Phase), planned.Measured(result.Count), "", ""
	if planned.DryRun {
		phase += " (dry run)"
	}
	if last := run.Last(result); last != nil {
		const longestValue = 48
		value = valueCell(planned, last, longestValue)
	}
	switch {
	case result.Phase.Final():
	case metric.Busy && planned.Kind == plan.KindApproval:
		next = "signal approve or reject"
	case metric.Busy:
		next = "under way"
	case !metric.Next.IsZero():
		next = metric.Next.UTC().Format(time.DateTime) + " UTC"
	case len(planned.Settings.After) > 0 && metric.Result == nil:
		next = "after " + runs.Literal(strings.Join(planned.Settings.After, ", "))
	}
	cells := []string{runs.Literal(planned.Name()), phase, value, measured, limitsCell(planned, result), next}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func limitsCell(planned *plan.MetricPlan, result *v1alpha1.MetricResult) string {
	if planned.Decisive() {
		return "" // their first decision ends them
	}
	cell := fmt.Sprintf("%d failed", result.Failed)
	if planned.Limits.Failure >= 0 {
		cell += fmt.Sprintf(" (limit %d)", planned.Limits.Failure)
	}
	if result.Inconclusive > 0 || planned.Limits.Inconclusive > 0 {
		cell += fmt.Sprintf(", %d inconclusive (limit %d)", result.Inconclusive, planned.Limits.Inconclusive)
	}
	if result.ConsecutiveError > 0 {
		cell += fmt.Sprintf(", %d errors in a row (limit %d)", result.ConsecutiveError, planned.Limits.ConsecutiveError)
	}
	if planned.Limits.ConsecutiveSuccess > 0 {
		cell += fmt.Sprintf(", %d successes in a row (needs %d)", result.ConsecutiveSuccess, planned.Limits.ConsecutiveSuccess)
	}
	return cell
}
