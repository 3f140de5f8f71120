package activities

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/text/jsonvalue"
)

// measureQuickly is measure as a local activity. If the answer is late or large it returns an empty
// outcome and lets the call go on, for the normal activity that follows to take over. Asking
// again instead would double the load on a backend that has just slowed down, and would
// replace exactly those answers that are most likely to be bad.
func (a *Activities) measureQuickly(ctx context.Context, request contract.MeasurementRequest) (run.Outcome, error) {
	if err := a.checkCluster(ctx, request.Run); err != nil {
		return run.Outcome{}, err
	}
	id := workflowID(ctx)
	c := a.startCall(request, id)
	limit := time.NewTimer(request.QuickWait)
	defer limit.Stop()
	select {
	case <-c.done:
	case <-limit.C:
	}
	if !c.finished() || (c.err == nil && jsonvalue.Size(c.outcome) > request.QuickBytes) {
		a.lateCalls.park(callKeyOf(ctx, request), c)
		return run.Outcome{}, nil
	}
	if !request.Task.Metric.Rules.AtLeast(plan.Rules3) && c.outcome.Succeeded() && request.Run.Origin == contract.Cluster {
		a.routine.add(id, contract.Progress{Frequent: true}) // under those rules the workflow notes no progress itself
	}
	return c.outcome, c.err
}

type callKey struct {
	workflowRun, metric string
	number              int
}

func callKeyOf(ctx context.Context, request contract.MeasurementRequest) callKey {
	return callKey{activity.GetInfo(ctx).WorkflowExecution.RunID, request.Task.Metric.Name(), request.Task.Number}
}

// lateCalls holds the late calls of this worker until they are claimed.
type lateCalls struct{ calls sync.Map }

func (o *lateCalls) park(key callKey, c *call) {
	o.calls.Store(key, c)
	// By then another worker has got the activity, or the answer is too old to stand for it.
	const unclaimed = 15 * time.Second
	time.AfterFunc(unclaimed, func() {
		if o.calls.CompareAndDelete(key, c) {
			c.cancel()
		}
	})
}

func (o *lateCalls) claim(key callKey) *call {
	parked, _ := o.calls.LoadAndDelete(key)
	c, _ := parked.(*call)
	return c
}
