package rollout

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
)

const (
	// LabelHold, with the value "false" on a Rollout, exempts it from the hold.
	LabelHold = "assay/hold"
	// ReasonHeld is the reason of the Event that says why a Rollout is held.
	ReasonHeld = "ReleaseHeld"
)

// Guarded reports whether the hold applies: a canary is under way, nobody has aborted or forced it,
// and its background analysis is for this instance.
func (r *Rollout) Guarded(instanceID string) bool {
	if r.DeletionTimestamp != nil || !r.underWay() || r.exemptFromHold() {
		return false
	}
	return slices.ContainsFunc(Analyses(r), func(a Analysis) bool {
		judges := slices.ContainsFunc(a.Spec.Templates, func(ref v1alpha1.AnalysisTemplateRef) bool { return ref.TemplateName != ObserveTemplate })
		return a.Kind == Background && judges && r.InstanceOf(a) == instanceID
	})
}

func (r *Rollout) exemptFromHold() bool {
	return r.Labels[LabelHold] == "false" || r.Status.Abort || r.Status.PromoteFull
}

// BackgroundRun returns the run that the Rollout names as its background analysis, or nil.
func (r Release) BackgroundRun() *v1alpha1.AnalysisRun { return r.recorded(Background) }

func recordOf(analysisRun *v1alpha1.AnalysisRun) *v1alpha1.RolloutRunStatus {
	return &v1alpha1.RolloutRunStatus{Name: analysisRun.Name, Status: analysisRun.Status.Phase, Message: analysisRun.Status.Message}
}

// YetToName reports whether a new background run must wait until the Rollout names it. If it ended
// before that, Argo would create another, and so a Failed run could be replaced by one that passes.
func (r *Rollout) YetToName(analysisRun *v1alpha1.AnalysisRun, instanceID string) bool {
	a, due := r.analysisAt(Background)
	record := r.Record(Background)
	return due && r.Guarded(instanceID) && r.names(a, analysisRun.Name) && (record == nil || record.Name != analysisRun.Name)
}

// CatchUp returns the Rollout's status with what Argo could not write about its background run.
// Argo writes that together with the step, and the hold denies such an update whole.
func (r Release) CatchUp(held bool, now time.Time) v1alpha1.RolloutStatus {
	status, current := r.Status, r.BackgroundRun()
	record := recordIn(&status, Background)
	unnamed := r.unnamedBackgroundRun()
	switch {
	case held && current != nil && current.Status.Phase == v1alpha1.PhaseInconclusive && (*record).Status != v1alpha1.PhaseInconclusive:
		*record = recordOf(current)
		pauseForInconclusive(&status, now)
	case unnamed != nil:
		// The phase is left to Argo, which sends its notifications when it sees that change.
		*record, status.AbortedAt = &v1alpha1.RolloutRunStatus{Name: unnamed.Name}, nil
	case current == nil || current.Status.Phase != v1alpha1.PhaseRunning:
	case (*record).Status == v1alpha1.PhaseRunning && r.recordIsBehind(*record, current, now), held && (*record).Status != v1alpha1.PhaseRunning:
		// A plain promote is judged by this record. The write also wakes Argo.
		*record = recordOf(current)
	}
	return status
}

// recordIsBehind reports whether the hold would judge the next step otherwise by the run than by its record.
func (r Release) recordIsBehind(record *v1alpha1.RolloutRunStatus, analysisRun *v1alpha1.AnalysisRun, now time.Time) bool {
	message := analysisRun.Status.Message
	return run.WaitsForEvidence(record.Message) != run.WaitsForEvidence(message) ||
		(!run.VouchesUntil(record.Message).Equal(run.VouchesUntil(message)) && r.NearsFullTraffic(now))
}

// unnamedBackgroundRun returns the run that Argo has created for this release, if the Rollout
// needs a new run and does not name that one yet.
func (r Release) unnamedBackgroundRun() *v1alpha1.AnalysisRun {
	a, due := r.analysisAt(Background)
	current, retried := r.BackgroundRun(), r.Status.AbortedAt != nil
	resumed := current != nil && current.Status.Phase == v1alpha1.PhaseInconclusive && !slices.ContainsFunc(r.Status.PauseConditions, isInconclusive)
	if !due || (current != nil && !retried && !resumed) {
		return nil
	}
	var newest *v1alpha1.AnalysisRun
	for _, candidate := range r.Runs {
		ofThisRelease := KindOf(candidate) == Background && r.names(a, candidate.Name)
		if ofThisRelease && (newest == nil || byAge(candidate, newest) > 0) {
			newest = candidate
		}
	}
	// A finished run is left from before an abort or a change of steps, and must not count again.
	if newest == nil || newest == current || newest.Status.Phase.Final() || newest.Spec.Terminate || newest.DeletionTimestamp != nil {
		return nil
	}
	return newest
}

// holdsStep says why assay must not move a Rollout past its analysis step, or returns "". These are
// the rules of the admission policy, for a cluster that may not have it. They need no heartbeat,
// because the step's own run has just shown that assay can measure.
func (s *steering) holdsStep() string {
	_, due := s.analysisAt(Background)
	if !due || s.Labels[LabelHold] == "false" {
		return ""
	}
	record := *recordIn(&s.next.Status, Background)
	needsNewRun := slices.ContainsFunc(s.next.Due, func(d Due) bool { return d.Kind == Background })
	switch {
	case needsNewRun || record == nil || record.Status == "" || record.Status == v1alpha1.PhasePending:
		return "its background analysis has not started"
	case record.Status == v1alpha1.PhaseRunning && run.WaitsForEvidence(record.Message) && s.nextTakesFullTraffic():
		return "the run " + record.Name + " does not allow full traffic yet. " + record.Message
	default:
		return ""
	}
}

// KeepProgressing returns the status with its progress deadline renewed, if a quarter of that has
// gone by. Call it while the release is held. Argo would otherwise count the held time against a pod
// that later goes unready. A canary whose pods are not all available is still left to time out.
func (r Release) KeepProgressing(status v1alpha1.RolloutStatus, now time.Time) v1alpha1.RolloutStatus {
	const defaultDeadlineSeconds = 600
	deadline := time.Duration(ptr.Deref(r.Spec.ProgressDeadlineSeconds, defaultDeadlineSeconds)) * time.Second
	i := slices.IndexFunc(status.Conditions, func(c v1alpha1.RolloutCondition) bool { return c.Type == "Progressing" && c.Status == "True" })
	if i >= 0 && r.canaryIsAvailable() && now.Sub(status.Conditions[i].LastUpdateTime.Time) > deadline/4 {
		status.Conditions = slices.Clone(status.Conditions)
		status.Conditions[i].LastUpdateTime = *run.Stamp(now)
	}
	return status
}
