package history

import (
	"cmp"
	"context"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
)

// Audits returns the audits of the cluster's finished runs, by the filter's Namespace and Since. It reads no
// history, so it takes a month of a fleet in seconds. For that, it knows of a phase only whether it is Successful.
func (r *Reader) Audits(ctx context.Context, filter Filter) ([]Overview, error) {
	const pageSize = 1000
	request := &workflowservice.ListWorkflowExecutionsRequest{
		Namespace: r.Namespace, PageSize: pageSize, Query: filter.query(false) + " AND ExecutionStatus != 'Running'",
	}
	var found []Overview
	listed := map[string]bool{}
	for {
		page, err := r.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing workflows: %w", err)
		}
		for _, execution := range page.GetExecutions() {
			o := Overview{WorkflowID: execution.GetExecution().GetWorkflowId(), StartedAt: execution.GetStartTime().AsTime(), CompletedAt: execution.GetCloseTime().AsTime()}
			memo := execution.GetMemo().GetFields()
			// A workflow that was reset or replaced has a row for each branch, the newest first.
			if memo[contract.MemoRun] == nil || memo[contract.MemoAudit] == nil || listed[o.WorkflowID] {
				continue
			}
			if err := cmp.Or(r.Converter.FromPayload(memo[contract.MemoRun], &o.RunRef), r.Converter.FromPayload(memo[contract.MemoAudit], &o.Audit)); err != nil {
				return nil, fmt.Errorf("%s: %w", o.WorkflowID, undecodable(err))
			}
			if execution.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED {
				o.Phase = v1alpha1.PhaseSuccessful
			}
			if listed[o.WorkflowID] = true; o.Origin == contract.Cluster {
				found = append(found, o)
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return found, nil
		}
	}
}
