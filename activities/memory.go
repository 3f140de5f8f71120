package activities

import (
	"context"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/verify"
)

// memoryTimeout is the most that earlier runs may delay a first measurement.
const memoryTimeout = 5 * time.Second

// pastRuns is the measure.Past of a request.
func (x *access) pastRuns(ctx context.Context) []v1alpha1.AnalysisRunStatus {
	run := x.request.Run
	if run.Rollout == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	statuses, err := runs.GoodReleases(ctx, x.opts.Client, run, verify.MostLessons)
	if err != nil {
		x.log(run, x.workflowID).Warn("The run goes on without the memory of earlier releases", "error", err)
	}
	return statuses
}
