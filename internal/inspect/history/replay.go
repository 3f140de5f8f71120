package history

import (
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// happening is something in the history that the last status there does not reflect yet.
type happening struct {
	at      time.Time
	outcome *run.Outcome
	answer  *run.Answer
}

// replay brings a status up to date with the engine's own rules. It gives the run no verdict:
// that is for the workflow alone.
func replay(plan plan.Plan, status v1alpha1.AnalysisRunStatus, since []happening) v1alpha1.AnalysisRunStatus {
	run := run.Resume(plan, status, time.Time{})
	for _, h := range since {
		run.Step(h.at)
		if h.outcome != nil && !counted(status, h.outcome) {
			run.Record(*h.outcome, h.at)
		}
		if h.answer != nil {
			_ = run.Decide(*h.answer, h.at) // the workflow drops a misplaced answer too
		}
		run.Step(h.at)
	}
	status = run.Status()
	if run.Done() {
		status.Phase, status.Message, status.CompletedAt = v1alpha1.PhaseRunning, "", nil
	}
	return status
}

func counted(status v1alpha1.AnalysisRunStatus, outcome *run.Outcome) bool {
	return slices.ContainsFunc(status.MetricResults, func(result v1alpha1.MetricResult) bool {
		return result.Name == outcome.Metric && int(result.Count+result.Error) >= outcome.Number
	})
}
