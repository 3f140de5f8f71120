package standalone

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

// Execute starts an analysis, calls show as it goes, and sets the final status on the analysis's Run.
// Cancelling the context cancels the workflow. Execute then still waits for it, because it has Jobs to remove.
func Execute(ctx context.Context, launcher *runs.Launcher, reader *history.Reader, a Analysis, show func(*history.Record)) (*history.Record, error) {
	lasting := context.WithoutCancel(ctx)
	a.Object.UID, a.Object.CreationTimestamp = types.UID(runs.NewUID()), metav1.Now()
	a.Run.UID = string(a.Object.UID)
	started, err := launcher.Start(lasting, contract.Input{Run: a.Run, Spec: a.Object.Spec})
	if err != nil {
		return nil, fmt.Errorf("starting the workflow: %w", err)
	}
	id := started.GetID()
	// An error here usually means that the workflow has just ended, which Follow then shows.
	defer context.AfterFunc(ctx, func() { _ = launcher.Client.CancelWorkflow(lasting, id, "") })()

	terminated := false
	record, err := reader.Follow(lasting, id, func(record *history.Record) {
		show(record)
		if a.Background && !terminated && !record.Phase.Final() && measuredEnough(record) {
			terminated = launcher.Client.SignalWorkflow(lasting, id, "", contract.SignalTerminate, nil) == nil
		}
	})
	if err != nil {
		return nil, err
	}
	a.Object.Status = record.Status
	return record, nil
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
