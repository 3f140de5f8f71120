package history

import (
	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// Caveat says why a Successful metric is no pass. As in Argo Rollouts, a metric that is still open
// when its run ends becomes Successful, whatever it has measured. One that still lacked its
// evidence when another stopped the run is Inconclusive through no fault of its own, and is CutShort too.
type Caveat string

// The caveats.
const (
	NotMeasured Caveat = "NotMeasured"
	OnlyErrors  Caveat = "OnlyErrors"
	// CutShort means that the run ended before the metric had taken what its template asks for.
	CutShort Caveat = "CutShort"
)

func caveatOf(metric *Metric, runPhase v1alpha1.Phase) Caveat {
	streak, last := metric.Plan.Limits.ConsecutiveSuccess, metric.Last()
	stoppedByAnother := runPhase == v1alpha1.PhaseFailed || runPhase == v1alpha1.PhaseError
	switch {
	case metric.Phase == v1alpha1.PhaseInconclusive && stoppedByAnother && metric.Inconclusive == 0 && metric.Successful < metric.Plan.Settings.MinSuccesses:
		return CutShort
	case metric.Phase != v1alpha1.PhaseSuccessful:
		return ""
	case metric.Count == 0 && metric.Error > 0:
		return OnlyErrors
	case metric.Count == 0:
		return NotMeasured
	case last != nil && last.Interrupted() && (metric.Count == 1 || metric.Plan.Count > 0):
		return CutShort
	case metric.Plan.Decisive(), streak > 0 && metric.ConsecutiveSuccess >= streak:
		return ""
	case streak > 0, metric.Count < metric.Plan.Count:
		return CutShort
	case metric.Plan.Kind != "" && metric.Plan.Count == 0 && runPhase.Final() && runPhase != v1alpha1.PhaseSuccessful:
		// A metric with no count is meant to last until its Rollout ends the run.
		return CutShort
	}
	return ""
}

// Interrupted reports whether the measurement is Successful only because it was told to stop, which
// is how plugins answer. A Job or a child workflow is Successful only if it had finished by then.
func (m *Measurement) Interrupted() bool {
	awaited := m.Metadata[plan.KeyJobName] != "" || m.Metadata[plan.KeyChildWorkflow] != ""
	return m.Phase == v1alpha1.PhaseSuccessful && m.Message == run.MessageTerminated && !awaited
}
