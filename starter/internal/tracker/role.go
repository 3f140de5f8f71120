package tracker

import (
	"context"
	"errors"

	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/starter/internal/cached"
)

// Role is what a Tracker calls at each point in the life of a run.
type Role interface {
	WorkflowID(run contract.RunRef) string
	// StartWorkflow starts the workflow of an unfinished run, or finds that it has one. It gets the
	// run as this process first saw it, and as it is now. It may return ErrNoWorkflowNeeded or ErrTooEarly.
	StartWorkflow(ctx context.Context, first, latest *unstructured.Unstructured) error
	// StartDelayed is called once for a run whose workflow cannot be started yet.
	StartDelayed(run contract.RunRef, cause error)
	// RunFinished is called for a run with a final phase. state is nil unless its workflow may still be open.
	RunFinished(ctx context.Context, entry *cached.AnalysisRun, state *State) error
	// WorkflowClosed is called for a workflow that closed while its run was unfinished.
	// restarted says that the run has a new workflow.
	WorkflowClosed(ctx context.Context, run *v1alpha1.AnalysisRun, workflow *client.WorkflowExecutionDescription) (restarted bool, err error)
	// Overruled reports whether someone else has finished the run, so that its workflow should stop.
	Overruled(live *v1alpha1.AnalysisRun) bool
	// RunRemoved is called after a run was deleted, or its workflow cancelled.
	RunRemoved()
}

// ErrNoWorkflowNeeded is how Role.StartWorkflow declines a run.
var ErrNoWorkflowNeeded = errors.New("the run needs no workflow")

// ErrTooEarly is how Role.StartWorkflow asks to be called again soon.
var ErrTooEarly = errors.New("the run may not start yet")
