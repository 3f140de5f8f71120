package runs

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
)

// Launcher starts analysis workflows on one task queue. It is safe for concurrent use.
type Launcher struct {
	Client    client.Client
	TaskQueue string
	// Details is Markdown for the Temporal UI to show with each run. It may be empty.
	Details string
	// unindexedUntil is when, in Unix seconds, to try the search attributes again.
	unindexedUntil atomic.Int64
}

// Start starts the run's workflow. If it exists or ever did, the error is a
// *serviceerror.WorkflowExecutionAlreadyStarted.
func (l *Launcher) Start(ctx context.Context, input contract.Input) (client.WorkflowRun, error) {
	return l.StartAs(ctx, contract.WorkflowAnalysis, WorkflowID(input.Run), input)
}

// StartAs is Start for any workflow that takes a contract.Input.
func (l *Launcher) StartAs(ctx context.Context, workflowType, id string, input contract.Input) (client.WorkflowRun, error) {
	return l.start(ctx, l.options(id, input), workflowType, input)
}

// Restart is Start for a run whose workflow was terminated. It fails as Start does while one is open.
func (l *Launcher) Restart(ctx context.Context, input contract.Input, restart contract.Restart) (client.WorkflowRun, error) {
	options := l.options(WorkflowID(input.Run), input)
	options.WorkflowIDReusePolicy = enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
	options.Memo[contract.MemoRestart] = restart
	return l.start(ctx, options, contract.WorkflowAnalysis, input)
}

func (l *Launcher) options(id string, input contract.Input) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID:        id,
		TaskQueue: l.TaskQueue,
		// Otherwise a stale informer would run a finished analysis again.
		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		EnableEagerStart:                         true,
		Memo:                                     map[string]any{contract.MemoRun: input.Run},
		StaticSummary:                            Summary(input.Run),
		StaticDetails:                            l.Details,
	}
}

func (l *Launcher) start(ctx context.Context, options client.StartWorkflowOptions, workflowType string, input contract.Input) (client.WorkflowRun, error) {
	if input.Indexed = time.Now().Unix() >= l.unindexedUntil.Load(); input.Indexed {
		indexed := options
		indexed.TypedSearchAttributes = Attributes(input.Run)
		started, err := l.Client.ExecuteWorkflow(ctx, indexed, workflowType, input)
		if !IsUnindexed(err) {
			return started, err
		}
		l.unindexedUntil.Store(time.Now().Add(time.Minute).Unix())
		input.Indexed = false
	}
	return l.Client.ExecuteWorkflow(ctx, options, workflowType, input)
}

// IsUnindexed reports whether Temporal refused a request because a search attribute is not registered.
func IsUnindexed(err error) bool {
	refusal, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
	return invalid && strings.Contains(strings.ToLower(refusal.Message), "search attribute")
}

// Attributes are the search attributes of a run that has just started.
func Attributes(run contract.RunRef) temporal.SearchAttributes {
	values := []temporal.SearchAttributeUpdate{
		temporal.NewSearchAttributeKeyKeyword(contract.AttributeNamespace).ValueSet(run.Namespace),
		temporal.NewSearchAttributeKeyKeyword(contract.AttributeRun).ValueSet(run.Name),
		PhaseAttribute(v1alpha1.PhaseRunning),
	}
	if run.Rollout != "" {
		values = append(values, temporal.NewSearchAttributeKeyKeyword(contract.AttributeRollout).ValueSet(run.Rollout))
	}
	return temporal.NewSearchAttributes(values...)
}

// PhaseAttribute sets the phase that runs are filtered by.
func PhaseAttribute(phase v1alpha1.Phase) temporal.SearchAttributeUpdate {
	return temporal.NewSearchAttributeKeyKeyword(contract.AttributePhase).ValueSet(string(phase))
}

// Verdict returns the final status from what a closed workflow gave: its result, or its error.
// Any other error, such as a termination in Temporal, comes back as it is.
func Verdict(result v1alpha1.AnalysisRunStatus, err error) (v1alpha1.AnalysisRunStatus, error) {
	failure, failed := errors.AsType[*temporal.ApplicationError](err)
	if !failed || !strings.HasPrefix(failure.Type(), contract.FailurePrefix) || !failure.HasDetails() {
		return result, err
	}
	err = failure.Details(&result)
	return result, err
}
