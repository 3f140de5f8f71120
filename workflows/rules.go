package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/internal/analysis/plan"
)

// chooseRules returns the newest version of the rules that a run without a plan may follow. A history
// that release 0.1.0 began has no version, and keeps that release's rules.
func (e *execution) chooseRules() plan.Rules {
	continued := workflow.GetInfo(e.ctx).ContinuedExecutionRunID != ""
	if continued && !e.input.Rules.AtLeast(plan.Rules3) {
		return plan.Rules1
	}
	version := workflow.GetVersion(e.ctx, "rules", workflow.DefaultVersion, workflow.Version(plan.LatestRules))
	if version == workflow.DefaultVersion {
		return plan.Rules1
	}
	rules := plan.Rules(version)
	if continued {
		rules = e.input.Rules
	}
	if plan.Rules(version) == plan.Rules3 {
		// The histories of release 0.3.0 have this second marker, so their replay needs it.
		workflow.SideEffect(e.ctx, func(workflow.Context) any { return rules })
	}
	return rules
}

// setRules sets the run's rules. If they are newer than this worker, the panic fails the workflow
// task, and Temporal gives that to another worker.
func (e *execution) setRules(rules plan.Rules) {
	if err := rules.Check(); err != nil {
		panic(err)
	}
	e.rules = max(rules, plan.Rules1)
}
