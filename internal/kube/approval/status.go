package approval

import (
	"slices"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// Confirms reports whether the run has an answer that was written under the binding, and that says
// what a decided measurement says.
func Confirms(object *v1alpha1.AnalysisRun, metric string, decided *v1alpha1.Measurement, binding string) bool {
	question, asked := run.QuestionOf(metric, decided)
	annotation, found := Find(object, question)
	answer := annotation.Answer(question, binding)
	return asked && found && answer.Verified && answer.Name() == decided.Metadata[run.KeyDecidedBy] &&
		answer.Approved == (decided.Phase == v1alpha1.PhaseSuccessful)
}

// NeedsConfirming reports whether a result that a workflow starts from could pass for a verified
// approval. Anyone who may edit a run may write its status, so such a result proves nothing by itself.
func NeedsConfirming(result *v1alpha1.MetricResult, planned *plan.Plan) bool {
	if slices.ContainsFunc(result.Measurements, func(m v1alpha1.Measurement) bool { return run.IsVerified(&m) }) {
		return true
	}
	demanded := slices.ContainsFunc(planned.Metrics, func(m plan.MetricPlan) bool { return m.Name() == result.Name && m.Settings.VerifiedApprovals })
	passed := func(m v1alpha1.Measurement) bool { return m.Phase == v1alpha1.PhaseSuccessful }
	return demanded && (result.Phase == v1alpha1.PhaseSuccessful || result.Successful > 0 || result.ConsecutiveSuccess > 0 ||
		slices.ContainsFunc(result.Measurements, passed))
}
