package rollout

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
)

// Releasing reports whether the Rollout is still on the revision that a run judges.
func (r *Rollout) Releasing(run metav1.Object) bool {
	hash := r.Status.CurrentPodHash
	return r.Revision() == run.GetAnnotations()[v1alpha1.AnnotationRevision] && (hash == "" || hash == run.GetLabels()[v1alpha1.LabelPodTemplateHash])
}

// TemplatesOf returns the templates that the Rollout names for a run, or nil if it has moved on.
func (r *Rollout) TemplatesOf(run metav1.Object) []v1alpha1.AnalysisTemplateRef {
	if a, found := r.analysisOf(run); found && r.Releasing(run) {
		return a.Spec.Templates
	}
	return nil
}

// TerminationCause says why a Rollout's run was terminated.
type TerminationCause string

// The causes.
const (
	// CauseForced is `promote --full`.
	CauseForced TerminationCause = "forced"
	// CauseSkipped means that the release was moved past an analysis that it should have waited for.
	CauseSkipped TerminationCause = "skipped"
	// CausePromoted is the usual end of background analysis: the release has gone out.
	CausePromoted   TerminationCause = "promoted"
	CauseAborted    TerminationCause = "aborted"
	CauseSuperseded TerminationCause = "superseded"
	// CauseManual means that the Rollout still wanted the run.
	CauseManual TerminationCause = "manual"
)

// TerminationCause says what the Rollout's state tells of why its run has spec.terminate.
func (r *Rollout) TerminationCause(run metav1.Object) TerminationCause {
	hash, kind := r.Status.CurrentPodHash, KindOf(run)
	step, _ := strconv.Atoi(run.GetLabels()[v1alpha1.LabelStepIndex]) // only a step's run has one
	out := hash != "" && r.Status.StableRS == hash
	switch {
	case !r.Releasing(run):
		return CauseSuperseded
	case r.Status.Abort:
		return CauseAborted
	case r.Status.PromoteFull:
		return CauseForced
	case out && kind == Background:
		return CausePromoted
	case out, kind == Step && int(r.Status.CurrentStepIndex) > step, kind == PrePromotion && r.Status.BlueGreen.ActiveSelector == hash:
		return CauseSkipped
	default:
		return CauseManual
	}
}
