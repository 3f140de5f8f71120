package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/temporal/connect"
)

// child is the measure.Work of assay/workflow. The workflow has started the child; this awaits
// and judges it, or cancels it.
func (x *access) child(ctx context.Context, attempt *measure.Attempt) (v1alpha1.Measurement, error) {
	if attempt.Task.Current == nil {
		return v1alpha1.Measurement{Phase: v1alpha1.PhaseInconclusive}, nil
	}
	m := v1alpha1.Measurement{Metadata: attempt.Task.Current.Metadata}
	id := m.Metadata[plan.KeyChildWorkflow]
	if !strings.HasPrefix(id, x.workflowID+"/") {
		return m, fmt.Errorf("workflow %q is not a child of this run", id)
	}
	temporalClient := x.opts.Client
	if attempt.Task.Op == run.OpStop {
		described, err := temporalClient.DescribeWorkflowExecution(ctx, id, "")
		if err != nil {
			return m, childError(err)
		}
		if described.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
			m.Phase = v1alpha1.PhaseInconclusive
			return m, childError(temporalClient.CancelWorkflow(ctx, id, ""))
		}
	}
	var result json.RawMessage
	if err := temporalClient.GetWorkflow(ctx, id, "").Get(ctx, &result); err != nil {
		return m, childError(err)
	}
	if len(result) == 0 {
		result = json.RawMessage("null")
	}
	reading := judge.ReadText(string(result))
	reading.Metadata = m.Metadata
	return attempt.Judge(reading), nil
}

// childError tells the child's own failure, which is an Error measurement, from Temporal's.
func childError(err error) error {
	if failure, failed := errors.AsType[*temporal.WorkflowExecutionError](err); failed {
		return fmt.Errorf("the workflow did not complete: %w", errors.Unwrap(failure))
	}
	_, missing := errors.AsType[*serviceerror.NotFound](err)
	if _, remote := errors.AsType[serviceerror.ServiceError](err); (remote && !missing) || errors.Is(err, connect.ErrMissingKey) {
		return &measure.OwnFault{Cause: err}
	}
	return err
}
