package activities

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

// call is a measurement that can outlive the activity that began it.
type call struct {
	done    chan struct{}
	cancel  context.CancelFunc
	outcome run.Outcome
	err     error
}

func (a *Activities) startCall(request contract.MeasurementRequest, workflowID string) *call {
	ctx, cancel := context.WithCancel(a.lifetime)
	c := &call{done: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(c.done)
		defer cancel()
		// The SDK recovers from a panic only in the activity's own goroutine.
		defer func() {
			if cause := recover(); cause != nil {
				a.log(request.Run, workflowID).Error("A measurement panicked", "stack", string(debug.Stack()))
				c.err = fmt.Errorf("the measurement panicked with a %T; see the worker's log", cause)
			}
		}()
		c.outcome, c.err = a.take(ctx, request, workflowID)
	}()
	return c
}

func (c *call) finished() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *call) await(ctx context.Context) (run.Outcome, error) {
	select {
	case <-c.done:
		return c.outcome, c.err
	case <-ctx.Done():
		c.cancel()
		return run.Outcome{}, ctx.Err()
	}
}
