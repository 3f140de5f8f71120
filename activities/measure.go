package activities

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/temporal/contract"
)

// measure starts, resumes or stops a measurement, as its task says.
func (a *Activities) measure(ctx context.Context, request contract.MeasurementRequest) (run.Outcome, error) {
	if err := request.Rules().Check(); err != nil {
		return run.Outcome{}, err
	}
	outcome, err := a.attempt(ctx, request)
	if err == nil || ctx.Err() != nil || errors.Is(err, context.Canceled) || errors.Is(err, errHandedOver) {
		return outcome, err
	}
	return a.delayed(ctx, request, err)
}

func (a *Activities) attempt(ctx context.Context, request contract.MeasurementRequest) (run.Outcome, error) {
	task := request.Task
	if task.Op == run.OpStart && !task.Metric.ReadOnly() && !task.Metric.Kind.Awaited() {
		return a.sendOnce(ctx, request)
	}
	defer heartbeat(ctx)()
	if call := a.overruns.claim(callKeyOf(ctx, request)); call != nil {
		return call.await(ctx)
	}
	if task.Op == run.OpResume && task.Metric.Kind.Awaited() {
		// Another worker can wait just as well, so a stopping worker gives this up at once.
		waitCtx, cancel := untilWorkerStops(ctx)
		defer cancel()
		outcome, err := a.take(waitCtx, request, workflowID(ctx))
		if err != nil && waitCtx.Err() != nil {
			err = errHandedOver
		}
		return outcome, err
	}
	return a.take(ctx, request, workflowID(ctx))
}

var errHandedOver = errors.New("the measurement is left to another attempt")

// delayed answers for a fault of assay's own. Temporal retries a brief one. A lasting one goes to
// the workflow, which tries again too, but need not wait for that if its run is ending.
func (a *Activities) delayed(ctx context.Context, request contract.MeasurementRequest, fault error) (run.Outcome, error) {
	const lastingAttempts, lastingTime = 3, 6 * time.Second
	info := activity.GetInfo(ctx)
	lasting, first := info.Attempt >= lastingAttempts || time.Since(info.StartedTime) >= lastingTime, !request.Task.Delayed
	toWorkflow := request.Rules().AtLeast(plan.Rules3)
	if !toWorkflow {
		first = info.Attempt == lastingAttempts
	}
	if lasting && first {
		a.report(request.Run, workflowID(ctx), run.Event{Warning: true, Reason: "MeasurementDelayed",
			Message: "Metric '" + request.Task.Metric.Name() + "' is delayed, and assay keeps trying: " + fault.Error()})
	}
	if lasting && toWorkflow {
		return run.Outcome{Metric: request.Task.Metric.Name(), Number: request.Task.Number, At: time.Now(), Delay: fault.Error()}, nil
	}
	return run.Outcome{}, fault
}

func untilWorkerStops(ctx context.Context) (context.Context, context.CancelFunc) {
	stopping := activity.GetWorkerStopChannel(ctx)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-stopping:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (a *Activities) take(ctx context.Context, request contract.MeasurementRequest, workflowID string) (outcome run.Outcome, err error) {
	x := &access{Activities: a, request: request, workflowID: workflowID}
	began := time.Now()
	switch unready := x.ready(ctx); {
	case unready != nil:
		outcome, err = a.measurer.Do(ctx, x.measureRequest(), func(context.Context, *measure.Attempt) (v1alpha1.Measurement, error) {
			return v1alpha1.Measurement{}, unready
		})
	case request.Task.Metric.Kind == plan.KindJob:
		outcome, err = a.measurer.Do(ctx, x.measureRequest(), x.job)
	case request.Task.Metric.Kind == plan.KindWorkflow:
		outcome, err = a.measurer.Do(ctx, x.measureRequest(), x.child)
	case request.Task.Metric.Kind.Verifies():
		outcome, err = a.measurer.Do(ctx, x.measureRequest(), x.verify)
	default:
		outcome, err = a.measurer.Take(ctx, x.measureRequest())
	}
	if err == nil {
		a.metrics.observe(request, began, outcome)
		if m := outcome.Measurement; m != nil && m.Phase.Final() && m.Phase != v1alpha1.PhaseSuccessful {
			a.log(request.Run, workflowID).Info("Measured", "metric", outcome.Metric, "phase", m.Phase, "message", m.Message)
		}
	}
	return outcome, err
}

// ready checks the right to the worker's own identity, which is as good as a Secret, and loads plugins.
func (x *access) ready(ctx context.Context) error {
	metric := x.request.Task.Metric
	if !usesWorkerIdentity(metric) {
		return nil
	}
	if err := x.permit(ctx, x.request.Run.Namespace); err != nil || metric.Kind != plan.KindPlugin {
		return err
	}
	return x.loadPlugins(ctx)
}

// usesWorkerIdentity reports whether the provider may draw on the worker's environment or cloud role.
func usesWorkerIdentity(metric *plan.MetricPlan) bool {
	provider, none := metric.Spec.Provider, v1alpha1.Sigv4{}
	switch metric.Kind {
	case plan.KindPlugin, plan.KindCloudWatch, plan.KindDatadog:
		return true
	case plan.KindWeb:
		return provider.Web.Authentication.Sigv4 != none
	case plan.KindPrometheus:
		return provider.Prometheus.Authentication.Sigv4 != none
	case plan.KindCompare:
		var body struct{ Prometheus v1alpha1.PrometheusMetric }
		return json.Unmarshal(provider.Plugin[v1alpha1.PluginCompare], &body) != nil || body.Prometheus.Authentication.Sigv4 != none
	default:
		return false
	}
}

func (x *access) measureRequest() measure.Input {
	request := x.request
	run := v1alpha1.AnalysisRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: request.Run.Namespace, Name: request.Run.Name, UID: types.UID(request.Run.UID)},
		Spec:       v1alpha1.AnalysisRunSpec{Metrics: []v1alpha1.Metric{request.Task.Metric.Spec}, Args: request.Args},
	}
	if x.live != nil {
		run = *x.live
		run.Spec.Args = x.liveArgs
	}
	return measure.Input{Task: request.Task, Run: run, SecretArgs: request.Secrets, Secrets: x.secret}
}

// cleanUp lets go of what recorded measurements hold.
func (a *Activities) cleanUp(ctx context.Context, c contract.CleanUp) error {
	defer heartbeat(ctx)()
	x := &access{Activities: a, request: c.Request, workflowID: workflowID(ctx)}
	if !c.Everything && c.Request.Task.Metric.Kind == plan.KindPlugin {
		if err := x.ready(ctx); err != nil {
			return err
		}
		return a.measurer.Collect(ctx, x.measureRequest())
	}
	if err := x.permitRemoval(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if c.Everything {
		return a.jobs.DeleteAll(ctx, c.Request.Run, c.Targets...)
	}
	request := x.jobRequest(c.Request.Task, &judge.Scrubber{})
	var released error
	if c.Recorded != nil {
		released = a.jobs.Release(ctx, request, *c.Recorded)
	}
	return errors.Join(released, a.jobs.Delete(ctx, request, c.Trimmed))
}
