package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

// rolloverDue asks for a rollover at the next quiet moment. It comes well before Temporal's own
// advice, because a workflow that has left the worker's cache replays its whole history.
func (e *execution) rolloverDue() bool {
	events := 1000
	if e.run != nil {
		events += 10 * len(e.run.Plan().Metrics)
	}
	return e.rolloverOverdue() || workflow.GetInfo(e.ctx).GetCurrentHistoryLength() > events
}

// rolloverOverdue holds new measurements back until those under way have answered.
func (e *execution) rolloverOverdue() bool {
	return workflow.GetInfo(e.ctx).GetContinueAsNewSuggested()
}

// quiet reports whether a rollover would lose nothing.
func (e *execution) quiet() bool {
	if e.cleanUps > 0 || e.signals.waiting() || e.run.State().Ending {
		return false
	}
	return !slices.ContainsFunc(e.run.Plan().Metrics, func(m plan.MetricPlan) bool {
		w := e.work[m.Name()]
		return w != nil && (!w.repeatable || w.abandoned)
	})
}

func (e *execution) rollOver() error {
	checkpoint := &contract.Checkpoint{
		Plan: *e.run.Plan(), State: e.run.State(), Base: e.publisher.base, Events: e.publisher.events,
		Unpublished: e.publisher.urgent || e.publisher.routine || e.publisher.writing,
		Unconfirmed: e.signals.unconfirmed || e.signals.confirming,
	}
	for _, metric := range checkpoint.Plan.Metrics {
		if slices.Contains(e.rules1.quick, metric.Name()) {
			checkpoint.Quick = append(checkpoint.Quick, metric.Name())
		}
	}
	return e.continueAsNew(contract.Input{Checkpoint: checkpoint})
}

func (e *execution) continueAsNew(next contract.Input) error {
	next.Run, next.Sequence, next.Indexed = e.input.Run, e.publisher.sequence, e.input.Indexed
	next.Audit = e.currentAudit()
	if next.Checkpoint == nil && e.rules.AtLeast(plan.Rules3) {
		// Temporal does not pass a cancellation on to the next execution.
		next.Rules, next.Cancelled = e.rules, e.input.Cancelled || e.outer.Err() != nil
	}
	return workflow.NewContinueAsNewError(e.ctx, contract.WorkflowAnalysis, next)
}

func (e *execution) restore(checkpoint *contract.Checkpoint) {
	e.setRules(checkpoint.Plan.Rules)
	e.run = run.Restore(checkpoint.Plan, checkpoint.State)
	e.publisher.base, e.publisher.urgent, e.publisher.events = checkpoint.Base, checkpoint.Unpublished, checkpoint.Events
	e.signals.unconfirmed = checkpoint.Unconfirmed
	e.rules1.quick = checkpoint.Quick
}
