package worker

import (
	"context"
	"errors"
	"sync"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/assay/assay/internal/temporal/probe"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/temporal/throttle"
)

// Check returns nil if this worker could take a measurement now: Temporal stores a tiny workflow,
// and hands its activity to this worker. It takes up to 15 s. Use it for a readiness probe.
func (w *Worker) Check(ctx context.Context) error { return w.selfCheck.run(ctx) }

// selfCheck probes one worker. The probe's activity goes to a task queue that only this worker
// polls, so that a healthy neighbour cannot answer in its place.
type selfCheck struct {
	client client.Client
	target probe.Target

	// The poller starts with the first check, so a worker that is never checked has none.
	mu        sync.Mutex
	poller    worker.Worker
	newPoller func() worker.Worker
	stopped   bool
}

func newSelfCheck(c client.Client, namespace, taskQueue, identity string, reaches func(context.Context, string) error) *selfCheck {
	target := probe.Target{Namespace: namespace, TaskQueue: taskQueue, ActivityQueue: taskQueue + "-probe-" + runs.NewUID()}
	return &selfCheck{client: c, target: target, newPoller: func() worker.Worker {
		poller := worker.New(c, target.ActivityQueue, worker.Options{Identity: identity, DisableWorkflowWorker: true})
		probe.RegisterActivity(poller, reaches)
		return poller
	}}
}

func (s *selfCheck) run(ctx context.Context) error {
	if err := s.startPolling(); err != nil {
		return err
	}
	// A Temporal that throttles is up. Taking its workers out of service would not help it.
	if err := probe.Check(ctx, s.client, s.target); !errors.Is(err, throttle.ErrBusy) {
		return err
	}
	return nil
}

func (s *selfCheck) startPolling() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errors.New("the worker has stopped")
	}
	if s.poller == nil {
		poller := s.newPoller()
		if err := poller.Start(); err != nil {
			poller.Stop()
			return err
		}
		s.poller = poller
	}
	return nil
}

func (s *selfCheck) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped = true; s.poller != nil {
		s.poller.Stop()
	}
}
