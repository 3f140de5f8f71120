package workflows_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/workflows"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// world stands in for the activities, on Temporal's time-skipping environment. It follows a run
// through its rollovers.
type world struct {
	t    *testing.T
	spec v1alpha1.AnalysisRunSpec
	// replies are each metric's readings, as text. The last repeats. "404" is an empty reply of that status.
	replies map[string][]string
	// rollEvery makes Temporal suggest a rollover this long into each execution.
	rollEvery time.Duration
	// cues happen so long after the start.
	cues map[time.Duration]func(*testsuite.TestWorkflowEnvironment)
	// begunByFirstRelease gives the first execution a history with no rules version.
	begunByFirstRelease bool
	// overrun makes every quick measurement late.
	overrun bool
	// receipt answers a write, if it is not to land.
	receipt func(contract.Publication) contract.Receipt

	mu         sync.Mutex
	env        *testsuite.TestWorkflowEnvironment
	object     contract.Observation
	measured   map[string][]time.Duration
	calls      map[string]int
	events     []string
	executions int
	// answers are those that the object holds, and audit is the last one published.
	answers []run.Answer
	audit   contract.Audit
	// rules holds the version of each measurement.
	rules []plan.Rules
}

func newWorld(t *testing.T, spec string, replies map[string][]string) *world {
	w := &world{t: t, replies: replies, measured: map[string][]time.Duration{}, calls: map[string]int{}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &w.spec))
	for i := range w.spec.Metrics {
		if provider := &w.spec.Metrics[i].Provider; provider.Plugin == nil && provider.Job == nil {
			provider.Web = &v1alpha1.WebMetric{URL: "http://metrics.test"}
		}
	}
	return w
}

func (w *world) play() v1alpha1.AnalysisRunStatus {
	input, now := contract.Input{Run: contract.RunRef{Origin: contract.Cluster, Namespace: "shop", Name: "cart", UID: "1"}, Spec: w.spec}, epoch
	for {
		w.executions++
		require.Less(w.t, w.executions, 500, "the run does not end")
		env := w.newEnvironment(now)
		env.ExecuteWorkflow(contract.WorkflowAnalysis, input)
		next, continued := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
		if !continued {
			var result v1alpha1.AnalysisRunStatus
			status, err := runs.Verdict(result, env.GetWorkflowError())
			require.NoError(w.t, err)
			if env.GetWorkflowError() == nil {
				require.NoError(w.t, env.GetWorkflowResult(&status))
			}
			return status
		}
		input, now = contract.Input{}, env.Now()
		require.NoError(w.t, converter.GetDefaultDataConverter().FromPayloads(next.Input, &input))
	}
}

func (w *world) newEnvironment(now time.Time) *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	workflows.Register(env)
	env.SetStartTime(now)
	env.SetTestTimeout(time.Minute)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.env = env
	for name, implementation := range map[string]any{
		contract.ActivityPrepare: w.prepare, contract.ActivityMeasure: w.measure, contract.ActivityMeasureQuickly: w.measure,
		contract.ActivityPublish: w.publish, contract.ActivityNoteProgress: w.noteProgress, contract.ActivityObserve: w.observe,
		contract.ActivityReadAnswers: w.readAnswers,
	} {
		env.RegisterActivityWithOptions(implementation, activity.RegisterOptions{Name: name})
	}
	if w.executions > 1 {
		env.SetContinuedExecutionRunID("earlier")
	} else if w.begunByFirstRelease {
		env.OnGetVersion("rules", workflow.DefaultVersion, workflow.Version(plan.LatestRules)).Return(workflow.DefaultVersion)
	}
	if w.rollEvery > 0 {
		env.RegisterDelayedCallback(func() {
			env.SetContinueAsNewSuggested(true)
			env.SignalWorkflow(contract.SignalPublish, nil) // wakes a run that is only waiting
		}, w.rollEvery)
	}
	for at, cue := range w.cues {
		env.RegisterDelayedCallback(func() { delete(w.cues, at); cue(env) }, epoch.Add(at).Sub(now))
	}
	return env
}

// enter counts an activity's call, and holds the world until the returned function runs.
func (w *world) enter(ctx context.Context) func() {
	w.mu.Lock()
	w.calls[activity.GetInfo(ctx).ActivityType.Name]++
	return w.mu.Unlock
}

func (w *world) prepare(ctx context.Context, p contract.Preparation) (contract.Prepared, error) {
	defer w.enter(ctx)()
	planned, _, err := plan.New(w.spec, plan.Options{Rules: p.Rules})
	prepared := contract.Prepared{Plan: planned, Object: w.object}
	if err != nil {
		prepared.Invalid = err.Error()
	}
	return prepared, nil
}

func (w *world) measure(ctx context.Context, request contract.MeasurementRequest) (run.Outcome, error) {
	defer w.enter(ctx)()
	if w.overrun && activity.GetInfo(ctx).IsLocalActivity {
		return run.Outcome{}, nil
	}
	task, name := request.Task, request.Task.Metric.Name()
	w.rules = append(w.rules, task.Metric.Rules)
	w.measured[name] = append(w.measured[name], request.Due.Sub(epoch).Round(time.Second))
	reply := w.replies[name][min(task.Number, len(w.replies[name]))-1]
	reading := judge.ReadText(reply)
	if reading.Status = 200; reply == "404" {
		reading = judge.Reading{Result: "", Status: 404}
	}
	measurement := judge.New().Measure(task.Metric, reading, task.Previous, &judge.Scrubber{})
	if !task.Metric.Settings.Accepts(reading.Status) {
		measurement = v1alpha1.Measurement{Phase: v1alpha1.PhaseError}
	}
	return run.Outcome{Measurement: &measurement, At: request.Due, Result: reading.ResultText()}, nil
}

func (w *world) publish(ctx context.Context, p contract.Publication) (contract.Receipt, error) {
	defer w.enter(ctx)()
	return w.store(p), nil
}

func (w *world) store(p contract.Publication) contract.Receipt {
	if w.receipt != nil {
		if receipt := w.receipt(p); receipt.Result != contract.Landed {
			return receipt
		}
	}
	// A write that a rollover left behind may come late, as it may at the API server.
	if p.Sequence >= w.object.Sequence {
		w.object.Status, w.object.Sequence, w.audit = p.Status, p.Sequence, p.Audit
	}
	for _, event := range p.Events {
		w.events = append(w.events, event.Reason)
	}
	return contract.Receipt{}
}

// noteProgress writes at once, as a worker with room does.
func (w *world) noteProgress(ctx context.Context, progress contract.Progress) error {
	defer w.enter(ctx)()
	if w.store(progress.Publication).Result != contract.Landed {
		w.env.SignalWorkflow(contract.SignalPublish, nil)
	}
	return nil
}

func (w *world) observe(ctx context.Context, _ contract.RunRef) (contract.Observation, error) {
	defer w.enter(ctx)()
	return w.object, nil
}

type cues = map[time.Duration]func(*testsuite.TestWorkflowEnvironment)

func signal(name string, payload any) func(*testsuite.TestWorkflowEnvironment) {
	return func(env *testsuite.TestWorkflowEnvironment) { env.SignalWorkflow(name, payload) }
}

// terminate is what a user and the starter do together.
func (w *world) terminate(env *testsuite.TestWorkflowEnvironment) {
	w.mu.Lock()
	w.object.Terminate = true
	w.mu.Unlock()
	env.SignalWorkflow(contract.SignalTerminate, nil)
}

func seconds(values ...int) []time.Duration {
	var durations []time.Duration
	for _, value := range values {
		durations = append(durations, time.Duration(value)*time.Second)
	}
	return durations
}
