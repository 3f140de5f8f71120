package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

// quickPath measures by local activity, for one history event instead of six.
type quickPath struct {
	outstanding int
	// used says that the state may hold a measurement that the history does not hold yet.
	used bool
}

// quickWait is how long to wait for a task as a local activity. Zero asks for a normal activity.
func (e *execution) quickWait(task run.Task, schedule run.Schedule) time.Duration {
	if e.rules.AtLeast(plan.Rules3) {
		return e.run.QuickWait(task, schedule, e.now())
	}
	return e.rules1.quickWait(task)
}

// measureQuickly hands a call that is late over to a normal activity.
func (e *execution) measureQuickly(request contract.MeasurementRequest, wait time.Duration) {
	task, local := request.Task, request
	// The answers of all local activities go to Temporal in one message, which may take 4 MB.
	const bytesOfAll = 1 << 20
	local.QuickWait, local.QuickBytes = wait, bytesOfAll/len(e.run.Plan().Metrics)
	e.quick.outstanding++
	e.quick.used = true
	// The activity stops waiting by itself. This limit is for a worker that is stalled.
	backstop := wait + 3*time.Second
	e.onReady(e.runLocally(contract.ActivityMeasureQuickly, summary(task.Metric.Name()), backstop, local), func(future workflow.Future) {
		e.quick.outstanding--
		var outcome run.Outcome
		switch err := future.Get(e.ctx, &outcome); {
		case err == nil && !outcome.At.IsZero():
			e.rules1.answeredQuickly(task, outcome)
			e.record(task, outcome)
		case e.work[task.Metric.Name()].abandoned:
			e.abandoned(task)
		default:
			e.rules1.setQuick(task.Metric, false)
			e.schedule(request)
		}
	})
}
