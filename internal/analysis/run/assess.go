package run

import (
	"fmt"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// assess applies the limits to a metric that has a result. The first that applies decides.
func (r *Run) assess(m *metricRun) (phase v1alpha1.Phase, reason string) {
	result, limits := m.result(), m.Limits
	last, streakLimit := Last(result), m.Settings.ConsecutiveFailureLimit
	streakMet := limits.ConsecutiveSuccess > 0 && result.ConsecutiveSuccess >= limits.ConsecutiveSuccess
	switch {
	case InFlight(result) != nil:
		return v1alpha1.PhaseRunning, ""
	case result.ConsecutiveError > limits.ConsecutiveError:
		return v1alpha1.PhaseError, exceeds("consecutiveErrors", result.ConsecutiveError, "consecutiveErrorLimit", limits.ConsecutiveError)
	case r.watchesAfterPass(m) && last != nil && last.Phase != v1alpha1.PhaseFailed && result.Inconclusive == 0:
		return v1alpha1.PhaseRunning, ""
	case m.Decisive() && last != nil && last.Phase != v1alpha1.PhaseError && !Undecided(last):
		return m.decidedBy(last.Phase)
	case result.Inconclusive > limits.Inconclusive:
		return v1alpha1.PhaseInconclusive, exceeds("inconclusive", result.Inconclusive, "inconclusiveLimit", limits.Inconclusive)
	case limits.Failure != plan.LimitOff && result.Failed > limits.Failure:
		return v1alpha1.PhaseFailed, exceeds("failed", result.Failed, "failureLimit", limits.Failure)
	case streakLimit != nil && m.FailureStreak > *streakLimit:
		return v1alpha1.PhaseFailed, exceeds("consecutiveFailures", m.FailureStreak, "assay.consecutiveFailureLimit", *streakLimit)
	case streakMet && result.Successful >= m.Settings.MinSuccesses:
		return v1alpha1.PhaseSuccessful, ""
	case m.Count == 0 || result.Count < m.Count || r.watchesPastCount(m):
		return v1alpha1.PhaseRunning, ""
	case m.Decisive():
		return v1alpha1.PhaseInconclusive, fmt.Sprintf("count (%d) being reached undecided", m.Count)
	case limits.ConsecutiveSuccess == 0 && result.Successful == 0 && m.Settings.MinSuccesses == 0 && m.NeedsSuccess():
		return v1alpha1.PhaseInconclusive, fmt.Sprintf("count (%d) being reached with no successful measurement (%s)", m.Count, m.wayBack())
	case streakMet || limits.ConsecutiveSuccess == 0:
		return m.succeed()
	}
	reason = fmt.Sprintf("consecutiveSuccess (%d) < consecutiveSuccessLimit (%d) at count (%d)",
		result.ConsecutiveSuccess, limits.ConsecutiveSuccess, m.Count)
	if limits.Failure == plan.LimitOff && streakLimit == nil {
		return v1alpha1.PhaseFailed, reason
	}
	return v1alpha1.PhaseInconclusive, reason
}

func exceeds(counter string, value int32, limit string, bound int32) string {
	return fmt.Sprintf("%s (%d) > %s (%d)", counter, value, limit, bound)
}

func (m *metricRun) decidedBy(phase v1alpha1.Phase) (v1alpha1.Phase, string) {
	switch {
	case phase == v1alpha1.PhaseSuccessful:
		return m.succeed()
	case m.Compares():
		return phase, "the comparison with its baseline"
	case phase == v1alpha1.PhaseFailed:
		return phase, "a rejection"
	default:
		return phase, "the lack of a decision"
	}
}

// succeed is Successful unless the metric lacks the evidence that assay.minSuccesses demands.
func (m *metricRun) succeed() (v1alpha1.Phase, string) {
	if successful := m.counters().Successful; successful < m.Settings.MinSuccesses && !m.skipped() {
		return v1alpha1.PhaseInconclusive, fmt.Sprintf("successful (%d) < assay.minSuccesses (%d)", successful, m.Settings.MinSuccesses)
	}
	return v1alpha1.PhaseSuccessful, ""
}

// assessAtEnd judges a metric that no limit had ended when its run did. As in Argo it is
// Successful, unless its template asked for more than that.
func (r *Run) assessAtEnd(m *metricRun) (v1alpha1.Phase, string) {
	waitedOnly := m.Waits > 0 && m.counters().Count == 0
	if (m.Decisive() && !r.watchesAfterPass(m)) || waitedOnly || m.Delay != "" || (len(m.after) > 0 && m.result() == nil) {
		return v1alpha1.PhaseInconclusive, "the run ending while it waited for " + m.awaiting()
	}
	return m.succeed()
}
