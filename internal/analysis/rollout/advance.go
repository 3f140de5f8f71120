package rollout

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
)

const reasonPauseStep = "CanaryPauseStep"

// currentStep returns the step that a canary is on, or nil after the last.
func (r *Rollout) currentStep() *v1alpha1.CanaryStep {
	steps, index := r.Spec.Strategy.Canary.Steps, int(r.Status.CurrentStepIndex)
	if index < 0 || index >= len(steps) {
		return nil
	}
	return &steps[index]
}

// ReadyToAdvance reports whether a canary has no pause, analysis step or pod left to wait for.
// What it cannot see, such as an Experiment or a missing ReplicaSet, counts as done.
func (r Release) ReadyToAdvance(now time.Time) bool {
	switch step := r.currentStep(); {
	case r.Spec.Paused:
		return false
	case step != nil && step.Pause != nil:
		if !slices.ContainsFunc(r.Status.PauseConditions, isPauseStep) {
			return r.Status.ControllerPause // someone has promoted it
		}
		end := r.PauseEnd()
		return !end.IsZero() && now.After(end)
	case step != nil && step.Analysis != nil:
		stepRun := r.recorded(Step) // nil also for a run that another engine executes
		return r.Record(Step) != nil && (stepRun == nil || stepRun.Status.Phase == v1alpha1.PhaseSuccessful)
	default:
		return r.canaryIsAvailable() || r.replicaSet(r.Status.CurrentPodHash) == nil || r.Spec.Strategy.Canary.ReplicaProgressThreshold != nil
	}
}

func (r Release) canaryIsAvailable() bool {
	set := r.replicaSet(r.Status.CurrentPodHash)
	return set != nil && set.Status.AvailableReplicas >= ptr.Deref(set.Spec.Replicas, 1)
}

func isPauseStep(pause v1alpha1.PauseCondition) bool { return pause.Reason == reasonPauseStep }

// PauseEnd returns when the canary's pause step ends. It is zero unless the canary is in a timed pause.
func (r *Rollout) PauseEnd() time.Time {
	step, i := r.currentStep(), slices.IndexFunc(r.Status.PauseConditions, isPauseStep)
	if step == nil || step.Pause == nil || step.Pause.Duration == nil || i < 0 {
		return time.Time{}
	}
	return r.Status.PauseConditions[i].StartTime.Add(pauseLength(*step.Pause))
}

// pauseLength is zero for a pause with no end.
func pauseLength(pause v1alpha1.PauseStep) time.Duration {
	if pause.Duration == nil {
		return 0
	}
	duration, err := time.ParseDuration(pause.Duration.String())
	if err != nil {
		duration = time.Duration(pause.Duration.IntValue()) * time.Second
	}
	return duration
}

// NearsFullTraffic reports whether the canary is about to ask for all traffic, so that a last look is due.
func (r Release) NearsFullTraffic(now time.Time) bool {
	return r.nextTakesFullTraffic() && r.ReadyToAdvance(now.Add(run.LastLookLead))
}

// nextTakesFullTraffic reports whether a canary gets all traffic, or becomes stable, when it advances.
func (r *Rollout) nextTakesFullTraffic() bool {
	steps, next := r.Spec.Strategy.Canary.Steps, max(int(r.Status.CurrentStepIndex)+1, 0)
	return next >= len(steps) || steps[next].SetWeight >= r.fullWeight()
}

// fullWeight is the least weight that gives a canary all traffic. The admission policy has the same rule.
func (r *Rollout) fullWeight() int32 {
	canary := r.Spec.Strategy.Canary
	noSurge := canary.MaxSurge != nil && (canary.MaxSurge.String() == "0" || canary.MaxSurge.String() == "0%")
	if !r.Routed && noSurge && ptr.Deref(r.Spec.Replicas, 1) == 1 {
		return canary.MaxWeight() / 2 // Argo rounds to the only pod
	}
	return canary.MaxWeight()
}

// Advanced returns the status that Argo would write to move a canary on now.
func (r Release) Advanced() v1alpha1.RolloutStatus {
	status := r.Status
	if int(status.CurrentStepIndex) < len(r.Spec.Strategy.Canary.Steps) {
		status.CurrentStepIndex++
	} else {
		status.StableRS = status.CurrentPodHash
	}
	*recordIn(&status, Step), status.Canary.CurrentExperiment = nil, ""
	if current := r.BackgroundRun(); current != nil {
		*recordIn(&status, Background) = recordOf(current)
	}
	return status
}
