package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// WorkflowType is the probe's type in Temporal. `assay list` shows only analysis workflows.
const WorkflowType = "AssayProbe"

const (
	activityType = "Probe"
	taskTimeout  = 4 * time.Second
)

type request struct {
	ActivityQueue string `json:"activityQueue,omitempty"`
	ClusterID     string `json:"clusterId,omitempty"`
}

// RegisterWorkflow lets a worker run the probe's workflow.
func RegisterWorkflow(registry worker.WorkflowRegistry) {
	registry.RegisterWorkflowWithOptions(probeWorkflow, workflow.RegisterOptions{Name: WorkflowType})
}

// RegisterActivity lets a worker answer probes. reaches returns why the worker cannot serve the
// runs of a cluster, or nil. It is called only for a Target with a ClusterID.
func RegisterActivity(registry worker.ActivityRegistry, reaches func(ctx context.Context, clusterID string) error) {
	registry.RegisterActivityWithOptions(func(ctx context.Context, r request) error {
		if r.ClusterID == "" {
			return nil
		}
		return reaches(ctx, r.ClusterID)
	}, activity.RegisterOptions{Name: activityType})
}

func probeWorkflow(ctx workflow.Context, r request) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           r.ActivityQueue,
		StartToCloseTimeout: taskTimeout,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 50 * time.Millisecond, MaximumAttempts: 8},
		// An eager activity would bypass the task queue that is being tested.
		DisableEagerExecution: true,
	})
	return workflow.ExecuteActivity(ctx, activityType, r).Get(ctx, nil)
}

// describeFailure says why the workflow failed, without Temporal's layers of ids around the cause.
func describeFailure(err error, target Target) error {
	if cause, refused := errors.AsType[*temporal.ApplicationError](err); refused {
		return fmt.Errorf("%w: %s", ErrRejected, cause.Message())
	}
	return fmt.Errorf("%w on the task queue %q: %w", ErrNotAnswered, target.TaskQueue, err)
}
