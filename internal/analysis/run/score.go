package run

import (
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/plaintext"
)

// Score is what a run found, in short, for lists and for the scorecard.
type Score struct {
	// WouldBe is the phase that the run would have if its dry-run metrics counted, and WouldBeCause its message.
	// A run that has none leaves it empty, and so does an open run while none has gone wrong.
	WouldBe      v1alpha1.Phase `json:"wouldBe,omitempty"`
	WouldBeCause string         `json:"wouldBeCause,omitempty"`
	// Judged are the signals of verification that a finished run judged. Stopping are those that counted
	// against the release, and WouldStop those that did so in a dry run.
	Judged    []verifyspec.Signal `json:"judged,omitempty"`
	Stopping  []verifyspec.Signal `json:"stopping,omitempty"`
	WouldStop []verifyspec.Signal `json:"wouldStop,omitempty"`
}

// Score returns the run's score as it stands.
func (r *Run) Score() (score Score) {
	var worst *metricRun
	dryRuns := false
	for _, m := range r.metrics {
		dryRuns = dryRuns || m.DryRun
		if m.DryRun && m.final() && m.result().Phase != v1alpha1.PhaseSuccessful && (worst == nil || slices.Compare(m.blame(), worst.blame()) > 0) {
			worst = m
		}
		if r.Done() && m.Kind.Verifies() {
			score.addSignals(m)
		}
	}
	switch status := r.state.Status; {
	case worst != nil && severity(worst.runPhase()) > severity(status.Phase):
		score.WouldBe, score.WouldBeCause = worst.runPhase(), plaintext.Cut(worst.explain(), plan.MaxMessage)
	case dryRuns && r.Done():
		score.WouldBe = status.Phase
	}
	return score
}

func (s *Score) addSignals(m *metricRun) {
	against := &s.Stopping
	if m.DryRun {
		against = &s.WouldStop
	}
	note := func(list *[]verifyspec.Signal, names string) {
		for _, name := range strings.Fields(names) {
			if !slices.Contains(*list, verifyspec.Signal(name)) {
				*list = append(*list, verifyspec.Signal(name))
			}
		}
	}
	for _, measurement := range m.counters().Measurements {
		note(&s.Judged, measurement.Metadata[plan.KeyJudged])
	}
	// A metric that was only cut short by the run's end has stopped nothing.
	if last := Last(m.counters()); last != nil && m.result().Phase != v1alpha1.PhaseSuccessful && !m.Incidental {
		note(against, last.Metadata[plan.KeyAgainst])
	}
}
