package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

type replies = map[string][]string

const approval = `{name: ask, provider: {plugin: {assay/approval: {timeout: 72h}}}}`

func TestSettingsHoldAcrossRollovers(t *testing.T) {
	const m = `name: m, interval: 20s, successCondition: "result == 1"`
	for _, c := range []struct {
		name, spec string
		replies    replies
		terminate  time.Duration
		phase      v1alpha1.Phase
		message    string
		measured   []time.Duration
	}{
		{name: "counters", spec: `metrics: [{` + m + `, failureLimit: 2}]`, replies: replies{"m": {"0", "1", "0", "1", "1", "0"}},
			phase: "Failed", message: "failed (3) > failureLimit (2)", measured: seconds(0, 20, 40, 60, 80, 100)},
		{name: "noData", spec: `{metrics: [{` + m + `}], args: [{name: assay.noData, value: wait}]}`, replies: replies{"m": {"null"}},
			terminate: 70 * time.Second, phase: "Inconclusive", message: "measurements without data (4) were not counted"},
		{name: "deadline", spec: `{metrics: [{` + m + `, count: 9}], args: [{name: assay.deadline, value: 90s}]}`, replies: replies{"m": {"1"}},
			phase: "Inconclusive", message: "assay.deadline (1m30s) passing while it waited for measurement 6 of 9"},
		{name: "minSuccesses", spec: `{metrics: [{` + m + `}], args: [{name: assay.minSuccesses, value: "5"}]}`, replies: replies{"m": {"1"}},
			terminate: 70 * time.Second, phase: "Inconclusive", message: "successful (4) < assay.minSuccesses (5)"},
		{name: "consecutiveFailureLimit", replies: replies{"m": {"0", "1", "0"}},
			spec: `{metrics: [{` + m + `, failureLimit: -1}], args: [{name: assay.consecutiveFailureLimit, value: "3"}],
				measurementRetention: [{metricName: m, limit: 1}]}`,
			phase: "Failed", message: "consecutiveFailures (4) > assay.consecutiveFailureLimit (3)", measured: seconds(0, 20, 40, 60, 80, 100)},
		{name: "after", spec: `{metrics: [{` + m + `, count: 2, initialDelay: 30s}, {name: first, interval: 20s, count: 3}], args: [{name: assay.after.m, value: first}]}`,
			replies: replies{"m": {"1"}, "first": {"1"}}, phase: "Successful", measured: seconds(70, 90)},
		{name: "onFailure", spec: `{metrics: [{` + m + `}], args: [{name: assay.onFailure, value: pause}]}`, replies: replies{"m": {"1", "1", "1", "0"}},
			phase: "Inconclusive", message: "measured 0, so successCondition (result == 1) is false; assay.onFailure is pause"},
		{name: "cadence", spec: `{metrics: [{` + m + `, count: 4}], args: [{name: assay.cadence, value: fixed}]}`, replies: replies{"m": {"1", "404", "1"}},
			phase: "Successful", measured: seconds(0, 20, 30, 40, 60)},
		{name: "acceptStatus", spec: `{metrics: [{name: m, interval: 20s, successCondition: "response.status == 200"}], args: [{name: assay.acceptStatus, value: "200,404"}]}`,
			replies: replies{"m": {"1", "1", "1", "404"}}, phase: "Failed", message: "HTTP 404, judged under assay.acceptStatus"},
		{name: "previous", spec: `metrics: [{name: m, interval: 20s, failureCondition: "sum(previous) + result > 9"}]`, replies: replies{"m": {"1", "2", "3", "4"}},
			phase: "Failed", measured: seconds(0, 20, 40, 60)},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.spec, c.replies)
			if w.rollEvery = 13 * time.Second; c.terminate > 0 {
				w.cues = cues{c.terminate: w.terminate}
			}
			status := w.play()
			assert.Equal(t, c.phase, status.Phase)
			assert.Contains(t, status.Message, c.message)
			assert.Greater(t, w.executions, 3)
			assert.Equal(t, run.Digest(status), run.Digest(w.object.Status), "the verdict is on the object")
			assert.Contains(t, w.events, "AnalysisRun"+string(c.phase))
			if c.measured != nil {
				assert.Equal(t, c.measured, w.measured["m"])
			}
		})
	}
}

func TestAnApprovalWaitsForDaysAcrossRollovers(t *testing.T) {
	for name, c := range map[string]struct {
		cue     func(*testsuite.TestWorkflowEnvironment)
		phase   v1alpha1.Phase
		message string
	}{
		"approved":           {signal(contract.SignalApprove, contract.Decision{By: "on-call", Reason: "fine"}), "Successful", "approved by on-call: fine"},
		"with no payload":    {signal(contract.SignalApprove, nil), "Successful", "approved by an unnamed sender of the signal"},
		"with a bare reason": {signal(contract.SignalReject, "freeze"), "Failed", "rejected by an unnamed sender of the signal: freeze"},
		"with a bad payload": {signal(contract.SignalApprove, 7), "Inconclusive", "nobody decided within the timeout (72h0m0s)"},
		"for another metric": {signal(contract.SignalApprove, contract.Decision{Metric: "other"}), "Inconclusive", "nobody decided within the timeout (72h0m0s)"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, `metrics: [`+approval+`]`, nil)
			w.rollEvery, w.cues = 20*time.Hour, cues{50 * time.Hour: c.cue}
			status := w.play()
			assert.Equal(t, c.phase, status.Phase)
			assert.Equal(t, c.message, status.MetricResults[0].Message)
			assert.Greater(t, w.executions, 2)
		})
	}
}

func TestASignalThatMeetsARolloverIsKept(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, interval: 1h}]`, replies{"m": {"1"}})
	w.cues = cues{time.Minute: func(env *testsuite.TestWorkflowEnvironment) {
		env.SetContinueAsNewSuggested(true)
		w.terminate(env)
	}}
	status := w.play()
	assert.Equal(t, "Run Terminated", status.Message)
	assert.Equal(t, 2, w.executions)
	assert.Equal(t, seconds(0), w.measured["m"])
}

func TestTerminateCountsOnlyWithTheObjectsField(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, interval: 1m, successCondition: "result == 1"}]`, replies{"m": {"1", "1", "0"}})
	w.cues = cues{time.Second: signal(contract.SignalTerminate, nil)}
	assert.Equal(t, v1alpha1.PhaseFailed, w.play().Phase)
}

func TestCancellingEndsTheRunInconclusive(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, interval: 1m}]`, replies{"m": {"1"}})
	w.cues = cues{90 * time.Second: (*testsuite.TestWorkflowEnvironment).CancelWorkflow}
	w.play()
	assert.Equal(t, v1alpha1.PhaseInconclusive, w.object.Status.Phase)
	assert.Contains(t, w.object.Status.Message, "cancelled in Temporal")
	assert.EqualValues(t, 2, w.object.Status.MetricResults[0].Successful)
}

func TestAnInvalidSpecEndsAsErrorWithACompletionTime(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, count: three}]`, nil)
	w.play()
	assert.Equal(t, v1alpha1.PhaseError, w.object.Status.Phase)
	assert.NotNil(t, w.object.Status.CompletedAt)
	assert.Equal(t, []string{"AnalysisRunError"}, w.events)
}

func TestRoutineSuccessesTakeTheQuickPathAndNoWriteOfTheirOwn(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, interval: 5s, count: 20}]`, replies{"m": {"1"}})
	var queried v1alpha1.AnalysisRunStatus
	w.cues = cues{52 * time.Second: func(env *testsuite.TestWorkflowEnvironment) {
		answer, err := env.QueryWorkflow(contract.QueryStatus)
		require.NoError(t, err)
		require.NoError(t, answer.Get(&queried))
	}}
	w.play()
	assert.EqualValues(t, 11, queried.MetricResults[0].Count)
	assert.Equal(t, 1, w.calls[contract.ActivityMeasure])
	assert.Equal(t, 19, w.calls[contract.ActivityMeasureQuickly])
	assert.Equal(t, 18, w.calls[contract.ActivityNoteProgress], "all but the first and the last")
	assert.LessOrEqual(t, w.calls[contract.ActivityPublish], 3)
}

func TestAnOverrunRecordsNothing(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, interval: 5s, count: 3, consecutiveErrorLimit: 0}]`, replies{"m": {"1"}})
	w.overrun = true
	status := w.play()
	assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase)
	assert.Len(t, status.MetricResults[0].Measurements, 3)
	assert.Equal(t, 3, w.calls[contract.ActivityMeasure])
	assert.Equal(t, 1, w.calls[contract.ActivityNoteProgress], "the second is routine, and the third ends the run")
}

func TestARunStopsWhenItsObjectIsGoneOrFinished(t *testing.T) {
	settled := v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseFailed, Message: "theirs"}
	for want, receipt := range map[string]contract.Receipt{"deleted": {Result: contract.Gone}, "theirs": {Result: contract.Settled, Status: settled}} {
		w := newWorld(t, `metrics: [{name: m, interval: 1m}]`, replies{"m": {"1"}})
		w.receipt = func(contract.Publication) contract.Receipt {
			if len(w.measured["m"]) < 3 {
				return contract.Receipt{}
			}
			return receipt
		}
		status := w.play()
		assert.Contains(t, status.Message, want)
		assert.NotEqual(t, v1alpha1.PhaseSuccessful, status.Phase)
		assert.Len(t, w.measured["m"], 3)
	}
}

func TestAContestedRunIsLeftAloneUntilTheOtherEngineIsOverdue(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, interval: 1m, count: 8}]`, replies{"m": {"1"}})
	foreign := false
	measureAsArgo := func(count int32, at time.Duration) func(*testsuite.TestWorkflowEnvironment) {
		return func(*testsuite.TestWorkflowEnvironment) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.object.Status = *w.object.Status.DeepCopy()
			result := &w.object.Status.MetricResults[0]
			result.Count, result.Successful, foreign = count, count, count == 2
			run.Last(result).FinishedAt = run.Stamp(epoch.Add(at))
		}
	}
	w.cues = cues{59 * time.Second: measureAsArgo(2, 59*time.Second), 2 * time.Minute: measureAsArgo(3, 2*time.Minute), 3 * time.Minute: measureAsArgo(6, 3*time.Minute)}
	w.receipt = func(contract.Publication) contract.Receipt {
		if foreign {
			return contract.Receipt{Result: contract.Contested}
		}
		return contract.Receipt{}
	}
	status := w.play()
	assert.EqualValues(t, 8, status.MetricResults[0].Count)
	assert.Equal(t, seconds(0, 60, 240, 330), w.measured["m"], "none while the other engine kept time")
}
