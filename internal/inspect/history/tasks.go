package history

import (
	"context"
	"strings"
	"time"

	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/stuck"
)

// taskLog follows a workflow's tasks, to tell a stuck workflow from one that lacks a worker.
type taskLog struct {
	// failures are those since the last task that succeeded.
	failures []stuck.Failure
	// restarting says that the starter terminated the workflow in order to replace it.
	restarting bool
}

func (t *taskLog) apply(event *historypb.HistoryEvent, failures converter.FailureConverter) {
	if failure, failed := stuck.ReadFailure(event, failures); failed {
		t.failures = append(t.failures, failure)
	} else if event.GetWorkflowTaskCompletedEventAttributes() != nil {
		t.failures = nil
	}
	t.restarting = strings.HasPrefix(event.GetWorkflowExecutionTerminatedEventAttributes().GetReason(), contract.RestartReason)
}

// explain returns "" unless the latest task failed.
func (t *taskLog) explain(run contract.RunRef, rules plan.Rules) string {
	if len(t.failures) == 0 {
		return ""
	}
	diagnosis := stuck.Diagnosis{Failures: t.failures}
	return "The run stands still, because its workflow task keeps failing. " + diagnosis.Advice(run.Origin, rules) + " Last failure, on " + diagnosis.Cause()
}

// awaitReplacement waits for the workflow that follows a stuck one. It usually comes at once, but
// takes longer if the starter died in between.
func (r *Reader) awaitReplacement(ctx context.Context, workflowID, replaced string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		if live, err := r.liveExecution(ctx, workflowID); err == nil && live != replaced {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}
