package starter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/pagelink"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

// WorkflowClosed replaces a workflow that was terminated because it was stuck. After any other
// end it finishes the run.
func (e *executor) WorkflowClosed(ctx context.Context, analysisRun *v1alpha1.AnalysisRun, workflow *client.WorkflowExecutionDescription) (restarted bool, err error) {
	var termination *historypb.WorkflowExecutionTerminatedEventAttributes
	if workflow.Status == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED {
		if termination, err = e.readTermination(ctx, workflow); err != nil {
			return false, err
		}
	}
	if isRestart(termination.GetReason()) && restartsOf(workflow) < maxRestarts {
		return true, e.restart(ctx, analysisRun, workflow)
	}
	return false, e.finishRun(ctx, analysisRun, workflow, termination)
}

// finishRun writes the verdict that a closed workflow left unwritten. If the workflow reached
// none, the run ends Inconclusive, never Successful.
func (e *executor) finishRun(ctx context.Context, analysisRun *v1alpha1.AnalysisRun, workflow *client.WorkflowExecutionDescription,
	termination *historypb.WorkflowExecutionTerminatedEventAttributes) error {
	id := workflow.WorkflowExecution.ID
	var result v1alpha1.AnalysisRunStatus
	err := e.Client.GetWorkflow(ctx, id, workflow.WorkflowExecution.RunID).Get(ctx, &result)
	verdict, err := runs.Verdict(result, err)
	failure, closed := errors.AsType[*temporal.WorkflowExecutionError](err)
	if err != nil && !closed {
		return fmt.Errorf("read the workflow's result: %w", err)
	}
	if closed || !verdict.Phase.Final() {
		verdict = run.Close(analysisRun.Status, v1alpha1.PhaseInconclusive, explainEnd(workflow.Status, termination, failure), time.Now())
	}
	// Cancel first: once the verdict is written, nothing looks at this run again.
	if err := e.cancelChildren(ctx, id, analysisRun.Status); err != nil {
		return err
	}
	annotations := map[string]string{contract.AnnotationWorkflowID: id}
	if url := e.WorkflowURL(e.Ref(analysisRun)); url != "" {
		annotations[contract.AnnotationWorkflowURL] = url
	}
	if link := e.PageLinks.Link(id); link != "" {
		annotations[pagelink.Annotation] = link
	}
	return e.writeVerdict(ctx, analysisRun, verdict, annotations)
}

// explainEnd is the message of a run whose workflow closed with no verdict.
func explainEnd(status enumspb.WorkflowExecutionStatus, termination *historypb.WorkflowExecutionTerminatedEventAttributes, failure *temporal.WorkflowExecutionError) string {
	switch {
	case status == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		message := "The workflow was terminated in Temporal"
		if termination.GetIdentity() != "" {
			message += " by " + termination.GetIdentity()
		}
		if termination.GetReason() != "" {
			message += ": " + termination.GetReason()
		}
		return message
	case status == enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED:
		return "The workflow was cancelled in Temporal"
	case failure != nil:
		return fmt.Sprintf("The workflow ended in Temporal with no verdict: %v", failure.Unwrap())
	default:
		return "The workflow ended in Temporal with no verdict"
	}
}

// readTermination returns who terminated a workflow, and why.
func (e *executor) readTermination(ctx context.Context, workflow *client.WorkflowExecutionDescription) (*historypb.WorkflowExecutionTerminatedEventAttributes, error) {
	history := e.Client.GetWorkflowHistory(ctx, workflow.WorkflowExecution.ID, workflow.WorkflowExecution.RunID,
		false, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT)
	if !history.HasNext() {
		return nil, nil
	}
	event, err := history.Next()
	return event.GetWorkflowExecutionTerminatedEventAttributes(), err
}

func (e *executor) cancelChildren(ctx context.Context, parentID string, status v1alpha1.AnalysisRunStatus) error {
	for i := range status.MetricResults {
		measurement := run.InFlight(&status.MetricResults[i])
		if measurement == nil {
			continue
		}
		// Whoever can edit a run can write its status, so only its own children count.
		if child := measurement.Metadata[plan.KeyChildWorkflow]; strings.HasPrefix(child, parentID+"/") {
			if err := e.Client.CancelWorkflow(ctx, child, ""); err != nil && !runs.IsNotFound(err) {
				return fmt.Errorf("cancel the child workflow %s: %w", child, err)
			}
		}
	}
	return nil
}
