package workflows

import (
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/text/plaintext"
)

// startChild begins an assay/workflow measurement. An activity then awaits and judges the child,
// so that it outlives a rollover as a Job does.
func (e *execution) startChild(task run.Task) {
	child := task.Metric.Child
	index := slices.IndexFunc(e.run.Plan().Metrics, func(m plan.MetricPlan) bool { return m.Name() == task.Metric.Name() })
	id := fmt.Sprintf("%s/metric-%d/%d", workflow.GetInfo(e.ctx).WorkflowExecution.ID, index, task.Number)
	ctx := workflow.WithChildOptions(e.ctx, workflow.ChildWorkflowOptions{
		WorkflowID:               id,
		TaskQueue:                child.TaskQueue,
		WorkflowExecutionTimeout: child.Timeout,
		WorkflowIDReusePolicy:    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		ParentClosePolicy:        enumspb.PARENT_CLOSE_POLICY_ABANDON,
		StaticSummary:            summary(task.Metric.Name()),
	})
	var arguments []any
	if len(child.Input) > 0 {
		arguments = append(arguments, child.Input)
	}
	e.onReady(workflow.ExecuteChildWorkflow(ctx, child.Type, arguments...).GetChildWorkflowExecution(), func(started workflow.Future) {
		measurement := &v1alpha1.Measurement{Phase: v1alpha1.PhaseRunning, Metadata: map[string]string{plan.KeyChildWorkflow: id}}
		// A child of that id is this measurement's, started before the workflow was lost.
		if err := started.Get(e.ctx, nil); err != nil && !temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			measurement.Phase, measurement.Message = v1alpha1.PhaseError, plaintext.Cut("the workflow did not start: "+err.Error(), plan.MaxMessage)
		}
		e.record(task, run.Outcome{Measurement: measurement})
	})
}
