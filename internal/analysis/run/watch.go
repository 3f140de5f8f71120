package run

import (
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// onlyWatches reports whether a metric has the evidence that it demands, and goes on only until its
// run ends. It waits for nothing, so assay.deadline no longer applies.
func (r *Run) onlyWatches(m *metricRun) bool {
	watches := (r.plan.Background && m.Settings.MinSuccesses > 0) || (m.Settings.KeepWatching && m.Kind.Verifies())
	hasEvidence := m.counters().Successful >= m.Settings.MinSuccesses
	return r.watchesPastCount(m) || r.watchesAfterPass(m) || (m.Endless() && watches && hasEvidence)
}

// watchesAfterPass reports whether the metric is a background comparison that has passed. It goes on
// looking until the release ends, since the canary may yet break.
func (r *Run) watchesAfterPass(m *metricRun) bool {
	keeps := m.Rules.AtLeast(plan.Rules4) && r.plan.Background && m.Kind == plan.KindCompare && m.Settings.KeepWatching
	return keeps && !m.followed && m.Settings.MinSuccesses <= 1 && m.counters().Successful > 0
}

// watchesPastCount reports whether a verifying metric stays open although it has passed its count.
// Otherwise a canary could break unseen while a slower metric holds the step.
func (r *Run) watchesPastCount(m *metricRun) bool {
	keeps := m.Settings.KeepWatching && m.Kind.Verifies() && !m.Decisive() && m.Interval > 0
	// A metric that others wait for must end, and a streak is an end that the template chose.
	if !keeps || m.followed || m.Limits.ConsecutiveSuccess > 0 || m.Count == 0 {
		return false
	}
	return (m.counters().Count >= m.Count && m.counters().Successful >= m.Settings.MinSuccesses) || (m.skipped() && !r.allSkipped())
}

// endsWithStep reports whether the metric is one of those that end together, in closeWatch.
func (r *Run) endsWithStep(m *metricRun) bool {
	return m.Rules.AtLeast(plan.Rules4) && !m.DryRun && !m.final() && r.watchesPastCount(m)
}

// closeWatch ends a step's verifying metrics once nothing else is left, and the run vouches with
// fresh looks. It reports whether only such looks are missing.
func (r *Run) closeWatch(now time.Time) (needsLastLook bool) {
	holdsStep := func(m *metricRun) bool { return !m.final() && !m.Endless() && !r.endsWithStep(m) }
	if r.state.Ending || !slices.ContainsFunc(r.metrics, r.endsWithStep) || slices.ContainsFunc(r.metrics, holdsStep) {
		return false
	}
	vouch := r.Vouch()
	if vouch.Lacking != "" {
		return false
	}
	stale := !vouch.Until.IsZero() && !now.Before(vouch.Until)
	if stale || slices.ContainsFunc(r.metrics, func(m *metricRun) bool { return r.endsWithStep(m) && m.busy != "" }) {
		return true
	}
	for _, m := range r.metrics {
		if r.endsWithStep(m) {
			r.conclude(m, v1alpha1.PhaseSuccessful, "", now)
		}
	}
	return false
}

// watchIsOver reports whether a metric that watches past its count may end alone, as a dry run does,
// and any before Rules4. It does not end on an Error, a delay or an undecided measurement, since
// each may hide a fault.
func (r *Run) watchIsOver(m *metricRun) bool {
	last := Last(m.counters())
	if !r.watchesPastCount(m) || r.endsWithStep(m) || m.Delay != "" || last == nil || last.Phase == v1alpha1.PhaseError || Undecided(last) {
		return false
	}
	return !slices.ContainsFunc(r.metrics, func(other *metricRun) bool {
		return !other.final() && !other.Endless() && !r.watchesPastCount(other) && !r.watchesAfterPass(other)
	})
}
