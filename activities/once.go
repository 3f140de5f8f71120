package activities

import (
	"context"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/proto"

	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

// A hook, a plugin's Run or a Kayenta start must not be repeated. But when Temporal is slow or down,
// it times the activity out and starts another attempt, although the first one's call goes on. So:
//
//   - The worker that sent the call keeps it, whatever becomes of its attempt. It heartbeats and
//     delivers the result by the activity's id, which is valid for every attempt.
//   - A later attempt watches those heartbeats, and sends the call again only once they have stopped.
const (
	senderBeatInterval = 2 * time.Second
	// senderSilence is longer than the 10 s that a worker may take to reconnect to Temporal.
	senderSilence = 14 * time.Second
)

// sendOnce starts a measurement whose call is not a plain read.
func (a *Activities) sendOnce(ctx context.Context, request contract.MeasurementRequest) (run.Outcome, error) {
	info := activity.GetInfo(ctx)
	if info.Attempt > 1 {
		maybeSent, err := a.outwaitSender(ctx, info)
		if err != nil {
			return run.Outcome{}, err
		}
		if maybeSent {
			a.report(request.Run, info.WorkflowExecution.ID, run.Event{Warning: true, Reason: "CallRepeated",
				Message: fmt.Sprintf("Metric '%s' sends the call of measurement %d again, because the worker that had it was lost. "+
					"The backend may receive it twice.", request.Task.Metric.Name(), request.Task.Number)})
		}
	}
	c := a.startCall(request, info.WorkflowExecution.ID)
	go a.keepCall(c, info)
	return c.await(ctx)
}

// keepCall reports that a call is under way, and then delivers its result unless the attempt has.
func (a *Activities) keepCall(c *call, info activity.Info) {
	defer c.cancel()
	id, runID := info.WorkflowExecution.ID, info.WorkflowExecution.RunID
	for wanted := true; wanted && sleep(a.lifetime, senderBeatInterval); {
		ctx, cancel := context.WithTimeout(a.lifetime, HeartbeatInterval)
		var err error
		switch {
		case !c.finished():
			err = a.opts.Client.RecordActivityHeartbeatByID(ctx, info.Namespace, id, runID, info.ActivityID, time.Now())
			wanted = !temporal.IsCanceledError(err)
		case c.err != nil:
			wanted = false // nothing was sent
		default:
			err = a.opts.Client.CompleteActivityByID(ctx, info.Namespace, id, runID, info.ActivityID, c.outcome, nil)
			wanted = err != nil
		}
		// Temporal also says "not found" between two attempts.
		if runs.IsNotFound(err) {
			pending, err := a.pendingActivity(ctx, info)
			wanted = err != nil || pending != nil
		}
		cancel()
	}
}

// outwaitSender returns once no other worker has the call. Time in which Temporal does not answer
// is not counted, since the sender cannot be heard then.
func (a *Activities) outwaitSender(ctx context.Context, info activity.Info) (maybeSent bool, err error) {
	const pause = time.Second
	var last *workflowpb.PendingActivityInfo
	for silence := time.Duration(0); silence < senderSilence; {
		callCtx, cancel := context.WithTimeout(ctx, HeartbeatInterval)
		pending, err := a.pendingActivity(callCtx, info)
		switch {
		case err != nil:
			silence = 0
		case pending == nil || pending.GetAttempt() != info.Attempt:
			cancel()
			return false, errHandedOver
		case last == nil && !beating(pending) && pending.GetLastFailure().GetTimeoutFailureInfo() == nil:
			cancel()
			return false, nil // the last attempt failed by itself, before it sent anything
		case last == nil || (beating(pending) && !proto.Equal(pending.GetHeartbeatDetails(), last.GetHeartbeatDetails())):
			silence, last = 0, pending
		default:
			silence += pause
			// Keep this attempt alive while the sender is silent. Only the sender's heartbeats have details.
			if silence%HeartbeatInterval == 0 {
				_ = a.opts.Client.RecordActivityHeartbeat(callCtx, info.TaskToken) // the next Describe shows any loss
			}
		}
		cancel()
		if !sleep(ctx, pause) {
			return false, ctx.Err()
		}
	}
	return true, nil
}

func beating(pending *workflowpb.PendingActivityInfo) bool {
	return len(pending.GetHeartbeatDetails().GetPayloads()) > 0
}

// pendingActivity returns what Temporal knows of the activity, or nil once that has ended.
func (a *Activities) pendingActivity(ctx context.Context, info activity.Info) (*workflowpb.PendingActivityInfo, error) {
	described, err := a.opts.Client.DescribeWorkflowExecution(ctx, info.WorkflowExecution.ID, info.WorkflowExecution.RunID)
	if runs.IsNotFound(err) || described.GetWorkflowExecutionInfo().GetCloseTime() != nil {
		return nil, nil
	}
	for _, pending := range described.GetPendingActivities() {
		if pending.GetActivityId() == info.ActivityID && pending.GetState() != enumspb.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED {
			return pending, nil
		}
	}
	return nil, err
}

// sleep reports whether the context outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
