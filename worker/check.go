package worker

import (
	"context"
	"errors"

	"go.temporal.io/sdk/worker"

	"github.com/assay/assay/internal/temporal/probe"
)

// Check returns nil if this worker could take a measurement now: Temporal stores a tiny workflow,
// and hands its activity to this worker. It takes up to 15 s. Use it for a readiness probe.
func (w *Worker) Check(ctx context.Context) error {
	if err := w.startProbePoller(); err != nil {
		return err
	}
	return probe.Check(ctx, w.client, w.probeTarget)
}

// startProbePoller polls a task queue of this worker's own, so that a healthy neighbour cannot answer
// a probe in its place. It starts with the first check, so a worker that is never checked has none.
func (w *Worker) startProbePoller() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return errors.New("the worker has stopped")
	}
	if w.probePoller != nil {
		return nil
	}
	poller := worker.New(w.client, w.probeTarget.ActivityQueue, worker.Options{DisableWorkflowWorker: true})
	probe.RegisterActivity(poller, w.activities.Reaches)
	if err := poller.Start(); err != nil {
		poller.Stop()
		return err
	}
	w.probePoller = poller
	return nil
}
