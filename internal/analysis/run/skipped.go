package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

const messageAllSkipped = "every signal was skipped, so nothing judges the release"

// skipped reports whether the metric's latest look found nothing that it could judge on either side.
func (m *metricRun) skipped() bool {
	last := Last(m.result())
	return m.Rules.AtLeast(plan.Rules4) && m.Kind.Verifies() && last != nil &&
		last.Phase == v1alpha1.PhaseSuccessful && last.Metadata[plan.KeySkipped] != ""
}

// allSkipped reports whether the run has metrics that count, and all of those are skipped.
func (r *Run) allSkipped() bool {
	counts := func(m *metricRun) bool { return !m.DryRun }
	judges := func(m *metricRun) bool { return counts(m) && !m.skipped() }
	return !slices.ContainsFunc(r.metrics, judges) && slices.ContainsFunc(r.metrics, counts)
}

// endIfAllSkipped ends a run that has taken the looks that it demands, and judged nothing in them.
func (r *Run) endIfAllSkipped() {
	looksOn := func(m *metricRun) bool { return !m.DryRun && !m.final() && (m.busy != "" || r.shortfall(m) != "") }
	if r.allSkipped() && !slices.ContainsFunc(r.metrics, looksOn) {
		r.end(time.Time{})
	}
}

// explainSkipped is the verdict's message for a run in which every signal was skipped.
func (r *Run) explainSkipped() string {
	message := "No verdict: " + messageAllSkipped
	for _, m := range r.metrics {
		if look := Last(m.result()); !m.DryRun && look.Message != "" {
			message += fmt.Sprintf("; metric %q: %s", m.Name(), look.Message)
		}
	}
	return message
}
