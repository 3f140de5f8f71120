package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

const (
	// heartbeatTimeout is how soon a lost worker's measurement goes to another.
	heartbeatTimeout = 9 * time.Second
	// unbounded leaves the end of a call to its provider's timeout, and of a Job to its own.
	unbounded = 10 * 365 * 24 * time.Hour
)

// work is a task under way. Each metric has at most one.
type work struct {
	// cancel is nil for work that is too short to give up.
	cancel workflow.CancelFunc
	// repeatable work may be dropped at a rollover and begun again after it.
	repeatable bool
	abandoned  bool
}

func (e *execution) request(task run.Task) contract.MeasurementRequest {
	request := contract.MeasurementRequest{Run: e.input.Run, Task: task, Secrets: e.run.Plan().Secrets}
	// A run with an object gets its args from there.
	if task.Metric.Kind == plan.KindPlugin && (e.input.Run.Origin == contract.Standalone || !e.rules.AtLeast(plan.Rules3)) {
		request.Args = e.run.Plan().Args
	}
	return request
}

func (e *execution) dispatch(task run.Task, due time.Time, quickWait time.Duration) {
	name := task.Metric.Name()
	if task.Op == run.OpAbandon {
		if e.work[name].abandoned = true; e.work[name].cancel != nil {
			e.work[name].cancel()
		}
		return
	}
	request := e.request(task)
	request.Due = due
	e.work[name] = &work{}
	switch {
	case task.Op == run.OpStart && task.Metric.Kind == plan.KindWorkflow:
		e.startChild(task)
	case quickWait > 0:
		e.measureQuickly(request, quickWait)
	default:
		e.schedule(request)
	}
}

// schedule does a task as a normal activity.
func (e *execution) schedule(request contract.MeasurementRequest) {
	task := request.Task
	w := e.work[task.Metric.Name()]
	name, options := contract.ActivityMeasure, workflow.ActivityOptions{
		StartToCloseTimeout: unbounded, HeartbeatTimeout: heartbeatTimeout, RetryPolicy: &retryForever, Summary: summary(task.Metric.Name()),
		// The fault may be this worker's alone, so let any worker take the next try.
		DisableEagerExecution: task.Delayed,
	}
	switch task.Op {
	case run.OpResume:
		name = contract.ActivityResume
	case run.OpStop:
		// A target that is down must not hold up the verdict. The sweep removes what is left there.
		name, options.RetryPolicy = contract.ActivityStop, &retryBriefly
	default:
		// The Job that is being created must be known before it can be stopped.
		options.WaitForCancellation = task.Metric.Kind == plan.KindJob
	}
	var ctx workflow.Context
	ctx, w.cancel = workflow.WithCancel(workflow.WithActivityOptions(e.ctx, options))
	w.repeatable = task.Metric.Kind.Awaited()
	e.onReady(workflow.ExecuteActivity(ctx, name, request), func(future workflow.Future) {
		w.cancel() // frees the context
		var outcome run.Outcome
		if future.Get(e.ctx, &outcome) != nil {
			e.abandoned(task)
			return
		}
		e.rules1.answeredNormally(task.Metric, outcome)
		e.record(task, outcome)
	})
}

var retryBriefly = temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumAttempts: 3}

func (e *execution) record(task run.Task, outcome run.Outcome) {
	delete(e.work, task.Metric.Name())
	outcome.Metric = task.Metric.Name()
	e.run.Record(outcome, e.now())
	e.markOutcome(task, outcome.Measurement)
}

func (e *execution) abandoned(task run.Task) {
	delete(e.work, task.Metric.Name())
	e.run.Abandoned(task.Metric.Name(), e.now())
}

func (e *execution) cleanUp(request contract.CleanUp) {
	options := workflow.ActivityOptions{StartToCloseTimeout: unbounded, HeartbeatTimeout: heartbeatTimeout, RetryPolicy: &retryBriefly, Summary: "all Jobs"}
	if metric := request.Request.Task.Metric; metric != nil {
		options.Summary = summary(metric.Name())
	}
	e.cleanUps++
	e.onReady(workflow.ExecuteActivity(workflow.WithActivityOptions(e.ctx, options), contract.ActivityCleanUp, request), func(future workflow.Future) {
		e.cleanUps--
		if err := future.Get(e.ctx, nil); err != nil {
			e.log().Warn("Cleaning up after a measurement failed", "error", err)
		}
	})
}

// removeStandaloneJobs deletes the Jobs of a run that has no object to be deleted with.
func (e *execution) removeStandaloneJobs() {
	if e.run == nil || e.input.Run.Origin != contract.Standalone {
		return
	}
	var targets []string
	for _, metric := range e.run.Plan().Metrics {
		if metric.Kind == plan.KindJob && !slices.Contains(targets, metric.Settings.Target) {
			targets = append(targets, metric.Settings.Target)
		}
	}
	if targets != nil {
		e.cleanUp(contract.CleanUp{Request: contract.MeasurementRequest{Run: e.input.Run}, Everything: true, Targets: targets})
	}
}
