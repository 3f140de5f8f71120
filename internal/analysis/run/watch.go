package run

import (
	"slices"

	"github.com/assay/assay/api/v1alpha1"
)

// onlyWatches reports whether a metric has the evidence that it demands, and goes on only until its
// run ends. It waits for nothing, so assay.deadline no longer applies.
func (r *Run) onlyWatches(m *metricRun) bool {
	watches := (r.plan.Background && m.Settings.MinSuccesses > 0) || (m.Settings.KeepWatching && m.Kind.Verifies())
	return m.watchesPastCount() || (m.Endless() && watches && m.counters().Successful >= m.Settings.MinSuccesses)
}

// watchesPastCount reports whether assay.keepWatching keeps a metric open that has passed its count.
// Otherwise a canary could break unseen while a slower metric holds the step.
func (m *metricRun) watchesPastCount() bool {
	keeps := m.Settings.KeepWatching && m.Kind.Verifies() && !m.Decisive() && m.Interval > 0
	// A metric that others wait for must end, and a streak is an end that the template chose.
	if !keeps || m.followed || m.Limits.ConsecutiveSuccess > 0 {
		return false
	}
	return m.Count > 0 && m.counters().Count >= m.Count && m.counters().Successful >= m.Settings.MinSuccesses
}

// watchIsOver reports whether such a metric has nothing left to wait for. It does not end on an Error,
// a delay or an undecided measurement, since each may hide a fault.
func (r *Run) watchIsOver(m *metricRun) bool {
	last := Last(m.counters())
	if !m.watchesPastCount() || m.Delay != "" || last == nil || last.Phase == v1alpha1.PhaseError || Undecided(last) {
		return false
	}
	return !slices.ContainsFunc(r.metrics, func(other *metricRun) bool {
		return !other.final() && !other.Endless() && !other.watchesPastCount()
	})
}
