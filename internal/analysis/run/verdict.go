package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/text/plaintext"
)

// severity orders the final phases from best to worst.
func severity(phase v1alpha1.Phase) int {
	return slices.Index([]v1alpha1.Phase{
		v1alpha1.PhaseSuccessful, v1alpha1.PhaseInconclusive, v1alpha1.PhaseError, v1alpha1.PhaseFailed,
	}, phase)
}

// conclude gives a metric its final phase.
func (r *Run) conclude(m *metricRun, phase v1alpha1.Phase, reason string, now time.Time) {
	result := r.resultOf(m, nil)
	result.Phase, result.Message, m.Reason = phase, reason, reason
	if last := Last(result); last != nil && last.Message != "" {
		result.Message = last.Message
	}
	if m.DryRun && reason != "" {
		result.Message = fmt.Sprintf("Metric assessed %s due to %s", phase, reason)
	}
	m.Previous, m.Carry = nil, nil
	summarize(&r.state.Status)
	r.changed(true)
	r.news.Events = append(r.news.Events, phaseEvent("Metric", fmt.Sprintf("Metric '%s'", m.Name()), phase))
	r.endIfDecisive(m, now)
	r.grow(jsonvalue.Size(result.Message))
}

func (r *Run) endIfDecisive(m *metricRun, now time.Time) {
	if m.spoilsRun() {
		r.end(now)
	}
}

func (m *metricRun) spoilsRun() bool {
	return !m.DryRun && m.final() && m.result().Phase != v1alpha1.PhaseSuccessful
}

// finish assesses the metrics that are still open, and gives the run its verdict.
func (r *Run) finish(now time.Time) {
	forced := r.state.Forced
	spoilt := forced != nil || slices.ContainsFunc(r.metrics, (*metricRun).spoilsRun)
	// All are assessed before any is concluded, since one's reason may be that it waited for another.
	phases, reasons := make([]v1alpha1.Phase, len(r.metrics)), make([]string, len(r.metrics))
	for i, m := range r.metrics {
		phases[i], reasons[i] = r.assessAtEnd(m)
	}
	for i, m := range r.metrics {
		if m.final() {
			continue
		}
		phase, reason := phases[i], reasons[i]
		if forced != nil {
			phase, reason = v1alpha1.PhaseInconclusive, "the run being cut short"
		}
		// A metric that never started gets a result only if the verdict rests on it.
		if m.result() != nil || (!spoilt && phase != v1alpha1.PhaseSuccessful) {
			m.Incidental = true
			r.conclude(m, phase, reason, now)
		}
	}
	status := &r.state.Status
	status.Phase, status.Message = r.verdict()
	status.Message, status.CompletedAt = plaintext.Cut(status.Message, plan.MaxMessage), Stamp(now)
	r.changed(true)
	r.news.Events = append(r.news.Events, VerdictEvents(*status)...)
}

func (r *Run) verdict() (v1alpha1.Phase, string) {
	var worst *metricRun
	for _, m := range r.metrics {
		if m.spoilsRun() && (worst == nil || slices.Compare(m.blame(), worst.blame()) > 0) {
			worst = m
		}
	}
	forced := r.state.Forced
	switch {
	case forced != nil && (worst == nil || severity(worst.runPhase()) <= severity(forced.Phase)):
		return forced.Phase, forced.Message
	case worst != nil:
		return worst.runPhase(), worst.explain()
	case r.allSkipped():
		return v1alpha1.PhaseInconclusive, r.explainSkipped()
	case r.state.Terminated:
		return v1alpha1.PhaseSuccessful, "Run Terminated"
	}
	if i := slices.IndexFunc(r.metrics, func(m *metricRun) bool { return m.Waived != "" }); i >= 0 {
		return v1alpha1.PhaseSuccessful, waivedPrefix + r.metrics[i].Waived
	}
	return v1alpha1.PhaseSuccessful, ""
}

// waivedPrefix starts the message of a run that passed without verifying its release, on purpose.
const waivedPrefix = "Not verified: "

// runPhase is what the metric's final phase means for its run.
func (m *metricRun) runPhase() v1alpha1.Phase {
	if m.paused() {
		return v1alpha1.PhaseInconclusive
	}
	return m.result().Phase
}

func (m *metricRun) paused() bool {
	return m.Settings.PauseOnFailure && m.result().Phase == v1alpha1.PhaseFailed
}

// blame ranks the metrics for the run's message: the worst first, and a cause before its effects.
func (m *metricRun) blame() []int {
	cause := 1
	if m.Incidental {
		cause = 0
	}
	return []int{severity(m.runPhase()), cause, severity(m.result().Phase)}
}

// explain is Argo's message, then what was measured and what decided, then the settings that had a part.
func (m *metricRun) explain() string {
	result := m.result()
	message := fmt.Sprintf(`Metric "%s" assessed %s`, m.Name(), result.Phase)
	if m.Reason != "" {
		message += " due to " + m.Reason
	}
	const room = plan.MaxMessage * 3 / 4 // the notes below must survive the cut
	switch witness := m.witness(); {
	case witness == nil:
	case m.speaksAsArgo(witness):
		message += fmt.Sprintf(`: "Error Message: %s"`, plaintext.Cut(witness.Message, room))
	default:
		message += ": " + plaintext.Cut(witness.Message, room)
	}
	if m.Waits > 0 && (!m.Kind.Verifies() || !m.Rules.AtLeast(plan.Rules4)) { // waiting is part of verification
		message += fmt.Sprintf("; measurements without data (%d) were not counted", m.Waits)
	}
	if m.Settings.FixedCadence && m.Interval > 0 {
		message += fmt.Sprintf("; measured on a fixed cadence of %s", m.Interval)
	}
	if m.paused() {
		message += "; assay.onFailure is pause, so the run is Inconclusive and a person decides"
	}
	return message
}

// witness is the latest measurement that says why the metric did not pass.
func (m *metricRun) witness() *v1alpha1.Measurement {
	measurements := m.result().Measurements
	for i := len(measurements) - 1; i >= 0; i-- {
		witness := &measurements[i]
		if m.Overdue != "" && witness.Message == MessageTerminated {
			continue // the reason says it better
		}
		if witness.Phase != v1alpha1.PhaseSuccessful && witness.Message != "" {
			return witness
		}
	}
	return nil
}

// speaksAsArgo reports whether Argo has a message there too, which it quotes in a form of its own.
func (m *metricRun) speaksAsArgo(witness *v1alpha1.Measurement) bool {
	return witness.Phase == v1alpha1.PhaseError || witness.Message == MessageTerminated || m.Kind == plan.KindPlugin ||
		(m.Kind == plan.KindJob && witness.Phase == v1alpha1.PhaseInconclusive && witness.Value == "")
}
