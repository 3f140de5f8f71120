package cached

import "github.com/assay/assay/internal/analysis/run"

// SaysSameAs reports whether two versions of a run mean the same for its Rollout: they have the
// same phase, both or neither wait for evidence, and they vouch until the same time.
func (e *AnalysisRun) SaysSameAs(other *AnalysisRun) bool {
	this, that := e.Status.Message, other.Status.Message
	return e.Status.Phase == other.Status.Phase && run.WaitsForEvidence(this) == run.WaitsForEvidence(that) && run.VouchesUntil(this).Equal(run.VouchesUntil(that))
}
