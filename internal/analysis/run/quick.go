package run

import (
	"time"

	"github.com/assay/assay/internal/analysis/plan"
)

// A driver can save work by waiting for a call itself, but it sees no timer or signal meanwhile.
const (
	// ShortestQuickWait is allowed even if it makes another metric late.
	ShortestQuickWait = 300 * time.Millisecond
	// longestQuickWait leaves time to act on a terminate or an approval within 3 s.
	longestQuickWait = 2300 * time.Millisecond
	// longestRoutineInterval bounds how stale a status can be after a routine write was lost.
	longestRoutineInterval = 5 * time.Minute
)

// QuickWait returns how long the driver may wait for a task of the schedule and do nothing else.
// It is zero unless the task is a plain read whose last answer came well within that time. The first looks
// of verification count as quick too, so that one status write shows them all.
func (r *Run) QuickWait(task Task, schedule Schedule, now time.Time) time.Duration {
	m := r.byName[task.Metric.Name()]
	presumedQuick := m.Kind.Verifies() && m.Rules.AtLeast(plan.Rules4)
	if task.Op != OpStart || task.Delayed || !m.ReadOnly() || (m.Took == 0 && !presumedQuick) {
		return 0
	}
	wait := longestQuickWait
	if !schedule.Wake.IsZero() {
		wait = min(wait, schedule.Wake.Sub(now))
	}
	for _, other := range r.metrics {
		switch {
		case other == m || other.busy == "":
		case !other.ReadOnly():
			wait = 0 // a Job or a hook may end at any moment
		case other.Interval > 0:
			wait = min(wait, other.Interval)
		}
	}
	switch {
	case m.Took <= ShortestQuickWait/2:
		return max(wait, ShortestQuickWait)
	case m.Took <= wait*9/10:
		return wait
	default:
		return 0
	}
}

// routine reports whether a further success of the metric may be written by the worker's queue,
// which is lost with the worker.
func (m *metricRun) routine() bool {
	if m.Rules.AtLeast(plan.Rules3) {
		return m.Interval > 0 && m.Interval <= longestRoutineInterval
	}
	return m.Frequent()
}
