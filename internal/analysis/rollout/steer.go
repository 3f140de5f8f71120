package rollout

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
)

// What Argo writes in a Rollout's status.
const (
	reasonInconclusive = "InconclusiveAnalysisRun"
	reasonAborted      = "RolloutAborted"
	abortPrefix        = reasonAborted + ": Rollout aborted update to revision "
)

// Actions is what a Rollout with no Argo controller needs next. Carry it out in the order of its
// fields, and write the status only if the Rollout is unchanged since it was read: that write
// decides which starter creates a run, and applies each verdict once.
type Actions struct {
	// Stop are current runs that the release has left behind.
	Stop []*v1alpha1.AnalysisRun
	// Due are the analyses that need a run. Name it with Record, and create it after the write.
	Due    []Due
	Status v1alpha1.RolloutStatus
	Events []run.Event
}

// Due is an analysis that needs a run.
type Due struct {
	Analysis
	// Name is set if the status already names a run that does not exist.
	Name string
}

// Record makes a run the current one of its kind.
func (d *Actions) Record(kind Kind, name string) {
	*recordIn(&d.Status, kind) = &v1alpha1.RolloutRunStatus{Name: name}
}

// Idle reports whether the actions change nothing.
func (d *Actions) Idle(r *Rollout) bool {
	return len(d.Stop) == 0 && len(d.Due) == 0 && reflect.DeepEqual(d.Status, r.Status)
}

// steering holds the state of one call of Steer.
type steering struct {
	Release
	next Actions
	now  time.Time
	// failure, inconclusive and passed are the verdicts found so far.
	failure              string
	inconclusive, passed bool
}

// Steer decides which runs a Rollout needs, and what their verdicts do to it.
func (r Release) Steer(now time.Time) Actions {
	s := &steering{Release: r, next: Actions{Status: r.Status}, now: now}
	if r.DeletionTimestamp != nil || r.inTransition() {
		return s.next
	}
	retried := s.liftAbort()
	for _, kind := range Kinds() {
		s.follow(kind, retried)
	}
	s.apply()
	return s.next
}

// liftAbort clears the status fields that an abort leaves behind once it is over. It reports whether the abort
// has just ended.
func (s *steering) liftAbort() (lifted bool) {
	status := &s.next.Status
	revision, ours := strings.CutPrefix(status.Message, abortPrefix)
	if revision, _, _ = strings.Cut(revision, ":"); ours && revision != s.Revision() {
		status.Abort = false
	}
	if status.Abort {
		return false
	}
	if ours {
		status.Phase, status.Message = "Progressing", ""
	}
	lifted, status.AbortedAt = status.AbortedAt != nil, nil
	return lifted
}

// follow starts, stops or reads the current run of one kind.
func (s *steering) follow(kind Kind, retried bool) {
	record, analysisRun := recordIn(&s.next.Status, kind), s.recorded(kind)
	a, asked := s.analysisAt(kind)
	if *record != nil && (retried || !asked || !s.names(a, (*record).Name)) {
		if (*record).Status == v1alpha1.PhaseInconclusive {
			s.next.Status.PauseConditions = slices.DeleteFunc(slices.Clone(s.next.Status.PauseConditions), isInconclusive)
		}
		s.stop(analysisRun)
		*record, analysisRun = nil, nil
	}
	switch {
	case !asked:
	case s.next.Status.Abort || !s.wants(kind, s.now):
		s.stop(analysisRun)
		if *record != nil && s.next.Status.Abort && s.next.Status.AbortedAt == nil {
			s.next.Status.AbortedAt = run.Stamp(s.now) // by which a retry will show
		}
		if kind == Step || kind == Background {
			*record = nil
		}
	case analysisRun != nil && !s.spent(analysisRun, *record):
		s.mirror(kind, analysisRun, record)
	case s.paused() || (kind == Step && len(s.next.Status.PauseConditions) > 0):
	case *record != nil && analysisRun == nil:
		s.next.Due = append(s.next.Due, Due{Analysis: a, Name: (*record).Name})
	case *record != nil || s.podsReady(kind):
		s.next.Due = append(s.next.Due, Due{Analysis: a})
	}
}

func (s *steering) stop(run *v1alpha1.AnalysisRun) {
	if run != nil && !run.Status.Phase.Final() && run.Annotations[AnnotationSuperseded] == "" {
		s.next.Stop = append(s.next.Stop, run)
	}
}

// spent reports whether a run's verdict has already had its effect. A bad verdict is applied in the same write
// that records it. So if a Rollout has one on record and is going on, someone has retried or resumed it.
func (s *steering) spent(run *v1alpha1.AnalysisRun, record *v1alpha1.RolloutRunStatus) bool {
	return run.Annotations[AnnotationSuperseded] != "" || (record.Status.Final() && record.Status != v1alpha1.PhaseSuccessful)
}

func (s *steering) mirror(kind Kind, analysisRun *v1alpha1.AnalysisRun, record **v1alpha1.RolloutRunStatus) {
	phase := analysisRun.Status.Phase
	failed := phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseError
	if previous := (*record).Status; phase != previous {
		*record = recordOf(analysisRun)
		s.next.Events = append(s.next.Events, run.Event{Warning: failed, Reason: "AnalysisRun" + string(phase),
			Message: fmt.Sprintf("%s Analysis Run '%s' Status New: '%s' Previous: '%s'", kind, analysisRun.Name, phase, previous)})
	} else if kind == Background && s.recordIsBehind(*record, analysisRun, s.now) {
		*record = recordOf(analysisRun)
	}
	if failed {
		s.failure = strings.TrimSuffix(kinds[kind].inMessage+" analysis phase error/failed: "+analysisRun.Status.Message, ": ")
	}
	s.inconclusive = s.inconclusive || phase == v1alpha1.PhaseInconclusive
	s.passed = s.passed || (kind == Step && phase == v1alpha1.PhaseSuccessful)
}

// apply acts on the worst of the verdicts.
func (s *steering) apply() {
	status := &s.next.Status
	if status.Message == reasonInconclusive && !s.paused() {
		status.ControllerPause = status.ControllerPause && len(status.PauseConditions) > 0
		status.Phase, status.Message = "Progressing", ""
	}
	switch {
	case s.failure != "":
		status.Abort, status.AbortedAt, status.PauseConditions, status.ControllerPause = true, run.Stamp(s.now), nil, false
		status.Phase, status.Message, status.CurrentStepIndex = "Degraded", abortPrefix+s.Revision()+": "+s.failure, 0
		s.next.Due = nil
		s.next.Events = append(s.next.Events, run.Event{Warning: true, Reason: reasonAborted, Message: strings.TrimPrefix(status.Message, reasonAborted+": ")})
	case s.inconclusive:
		pauseForInconclusive(status, s.now)
		s.next.Due = nil
	case s.passed && !s.Spec.Paused && len(status.PauseConditions) == 0:
		s.advance()
	}
}

// advance moves the Rollout past an analysis step that has passed, unless that is held.
func (s *steering) advance() {
	status := &s.next.Status
	switch why := s.holdsStep(); {
	case why == "":
		status.CurrentStepIndex++
		*recordIn(status, Step) = nil
	case s.Record(Step).Status != v1alpha1.PhaseSuccessful: // only in the write that records the pass
		s.next.Events = append(s.next.Events, run.Event{Warning: true, Reason: ReasonHeld, Message: "assay holds this release: " + why})
	}
}

func pauseForInconclusive(status *v1alpha1.RolloutStatus, now time.Time) {
	if !slices.ContainsFunc(status.PauseConditions, isInconclusive) {
		status.PauseConditions = append(slices.Clone(status.PauseConditions), v1alpha1.PauseCondition{Reason: reasonInconclusive, StartTime: *run.Stamp(now)})
	}
	status.ControllerPause, status.Phase, status.Message = true, "Paused", reasonInconclusive
}

// paused reports whether an Inconclusive run holds the Rollout.
func (s *steering) paused() bool {
	return slices.ContainsFunc(s.next.Status.PauseConditions, isInconclusive)
}

func isInconclusive(pause v1alpha1.PauseCondition) bool { return pause.Reason == reasonInconclusive }
