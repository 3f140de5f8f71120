package probe

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
)

// store is a Temporal that starts any workflow, and notes when one is deleted.
type store struct {
	client.Client
	deletions deletions
}

type deletions struct {
	workflowservice.WorkflowServiceClient
	at chan time.Time
}

type storedRun struct{ client.WorkflowRun }

func (storedRun) GetID() string    { return "probe" }
func (storedRun) GetRunID() string { return "run" }

func (store) ExecuteWorkflow(context.Context, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return storedRun{}, nil
}

func (s store) WorkflowService() workflowservice.WorkflowServiceClient { return s.deletions }

func (d deletions) DeleteWorkflowExecution(ctx context.Context, _ *workflowservice.DeleteWorkflowExecutionRequest, _ ...grpc.CallOption) (*workflowservice.DeleteWorkflowExecutionResponse, error) {
	if ctx.Err() == nil {
		d.at <- time.Now()
	}
	return nil, ctx.Err()
}

func TestAStorageProbeIsDeletedOnceListedAndBeforeAWorkerGetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		temporal, began := store{deletions: deletions{at: make(chan time.Time, 1)}}, time.Now()
		require.NoError(t, CheckStorage(t.Context(), temporal, Target{}))
		require.Zero(t, time.Since(began), "readiness does not wait for the deletion")
		deletedAfter := (<-temporal.deletions.at).Sub(began)
		require.GreaterOrEqual(t, deletedAfter, time.Second)
		require.Less(t, deletedAfter, Timeout)
	})
}
