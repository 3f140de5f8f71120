package standalone

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

const (
	// retryPause separates the attempts to reach a Temporal server that is away.
	retryPause = time.Second
	// abandonLimit is how long a run that can no longer be followed has to stop its Jobs.
	abandonLimit = 30 * time.Second
)

// Execute starts an analysis, calls show as it goes, and sets the final status on the analysis's Run.
// Cancelling the context cancels the workflow. Execute then still waits for it, because it has Jobs to remove.
// It also waits for a Temporal server that is away, and calls warn once for each outage.
func Execute(ctx context.Context, launcher *runs.Launcher, reader *history.Reader, a Analysis, show func(*history.Record), warn func(error)) (*history.Record, error) {
	lasting, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	a.Object.UID, a.Object.CreationTimestamp = types.UID(runs.NewUID()), metav1.Now()
	a.Run.UID = string(a.Object.UID)
	started, err := launcher.Start(lasting, contract.Input{Run: a.Run, Spec: a.Object.Spec})
	if err != nil {
		return nil, fmt.Errorf("starting the workflow: %w", err)
	}
	id := started.GetID()
	defer context.AfterFunc(ctx, func() {
		// Any other error usually means that the workflow has just ended, which Follow then shows.
		for isOutage(launcher.Client.CancelWorkflow(lasting, id, "")) && lasting.Err() == nil {
			time.Sleep(retryPause)
		}
	})()

	terminated, away := false, false
	follow := func(record *history.Record) {
		show(record)
		away = false
		if a.Background && !terminated && !record.Phase.Final() && measuredEnough(record) {
			terminated = launcher.Client.SignalWorkflow(lasting, id, "", contract.SignalTerminate, nil) == nil
		}
	}
	record, err := reader.Follow(lasting, id, follow)
	for ; isOutage(err); record, err = reader.Follow(lasting, id, follow) {
		if !away {
			warn(fmt.Errorf("waiting for Temporal to come back: %w", err))
		}
		away = true
		time.Sleep(retryPause)
	}
	if err != nil {
		// Only this process serves the run's task queue, so nobody else could end it.
		limited, cancel := context.WithTimeout(lasting, abandonLimit)
		defer cancel()
		if launcher.Client.CancelWorkflow(limited, id, "") == nil {
			_ = started.Get(limited, nil) // a cancelled workflow ends with an error
		}
		return nil, err
	}
	a.Object.Status = record.Status
	return record, nil
}

// isOutage reports whether a call failed because the server is stopping, away or starting.
func isOutage(err error) bool {
	code := status.Code(err)
	if refusal, is := errors.AsType[serviceerror.ServiceError](err); is {
		code = refusal.Status().Code()
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		slices.Contains([]codes.Code{codes.Canceled, codes.DeadlineExceeded, codes.Unavailable, codes.ResourceExhausted}, code)
}

// measuredEnough reports whether the run vouches for its release, and is left only with metrics that go on
// until it is terminated. Each of those must have been measured often enough that it could have failed.
func measuredEnough(record *history.Record) bool {
	return len(record.Metrics) > 0 && !run.WaitsForEvidence(record.Status.Message) && !slices.ContainsFunc(record.Metrics, func(m history.Metric) bool {
		passed := m.Plan.Compares() && m.Successful > 0
		return !m.Phase.Final() && !passed && (!m.Plan.Endless() || m.Count < enough(&m.Plan) || m.ConsecutiveError > 0)
	})
}

func enough(metric *plan.MetricPlan) int32 {
	tolerated := max(metric.Limits.Failure, metric.Limits.Inconclusive)
	if limit := metric.Settings.ConsecutiveFailureLimit; limit != nil {
		tolerated = max(tolerated, *limit)
	}
	return max(tolerated+1, metric.Settings.MinSuccesses)
}
