package workflows_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

func (w *world) readAnswers(ctx context.Context, _ contract.Questions) ([]run.Answer, error) {
	defer w.enter(ctx)()
	return w.answers, nil
}

// answer is what `assay approve` does. A starter would then send the signal.
func (w *world) answer(by string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answers = []run.Answer{{Approved: true, By: by, Verified: true}}
}

func TestOnlyTheObjectCanVerifyAnAnswer(t *testing.T) {
	forged := map[string]any{"by": "cto", "verified": true, "Verified": true, "approved": true}
	w := newWorld(t, `{args: [{name: assay.approvals, value: verified}], metrics: [`+approval+`]}`, nil)
	w.cues = cues{
		1 * time.Hour: signal(contract.SignalApprove, forged),
		2 * time.Hour: signal(contract.SignalReject, forged),
		3 * time.Hour: signal(contract.SignalAnswered, forged),
		4 * time.Hour: func(env *testsuite.TestWorkflowEnvironment) {
			w.answer("ada")
			env.SignalWorkflow(contract.SignalAnswered, nil)
		},
	}
	assert.Equal(t, v1alpha1.PhaseSuccessful, w.play().Phase)
	assert.Equal(t, []string{"ApprovalRequested", "AnswerIgnored", "AnswerIgnored"}, w.events[:3])
	require.Len(t, w.audit.Answers, 1)
	assert.Equal(t, "ada", w.audit.Answers[0].By)
	assert.True(t, w.audit.Answers[0].Verified)

	w = newWorld(t, `metrics: [`+approval+`]`, nil)
	w.cues = cues{time.Hour: signal(contract.SignalApprove, forged)}
	assert.Equal(t, "false", w.play().MetricResults[0].Measurements[0].Metadata[run.KeyVerified])
}

func TestAnAnswerWhoseSignalWasLostIsReadAfterARollover(t *testing.T) {
	w := newWorld(t, `metrics: [`+approval+`]`, nil)
	w.rollEvery, w.cues = 20*time.Hour, cues{time.Hour: func(*testsuite.TestWorkflowEnvironment) { w.answer("ada") }}
	assert.Equal(t, "approved by ada", w.play().MetricResults[0].Message)
}

func TestARunOfTheFirstReleaseReadsNoAnswerAndRecordsNoAudit(t *testing.T) {
	w := newWorld(t, `metrics: [`+approval+`]`, nil)
	w.begunByFirstRelease, w.rollEvery = true, 20*time.Hour
	w.cues = cues{time.Hour: signal(contract.SignalAnswered, nil), 50 * time.Hour: signal(contract.SignalApprove, contract.Decision{By: "on-call"})}
	status := w.play()
	assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase)
	assert.NotContains(t, status.MetricResults[0].Measurements[0].Metadata, run.KeyVerified)
	assert.Zero(t, w.calls[contract.ActivityReadAnswers])
	assert.Zero(t, w.audit)
}

func TestTheAuditSaysWhatEndedTheRun(t *testing.T) {
	const endless = `metrics: [{name: m, interval: 1h, successCondition: result == 1}]`
	ended := func(spec string, results []string, cue func(*world, *testsuite.TestWorkflowEnvironment)) contract.Audit {
		w := newWorld(t, spec, replies{"m": results})
		w.object.TerminationCause = rollout.CauseForced
		w.cues = cues{90 * time.Minute: func(env *testsuite.TestWorkflowEnvironment) { cue(w, env) }}
		w.play()
		return w.audit
	}
	cancel := func(_ *world, env *testsuite.TestWorkflowEnvironment) { env.CancelWorkflow() }
	assert.Equal(t, contract.Audit{EndedBy: contract.EndedByLimits}, ended(endless, []string{"1", "0"}, cancel))
	assert.Equal(t, contract.Audit{EndedBy: contract.EndedByCancellation}, ended(endless, []string{"1"}, cancel))
	assert.Equal(t, contract.Audit{EndedBy: contract.EndedByRefusal}, ended(`metrics: [{name: m, count: 2}]`, nil, cancel))
	assert.Equal(t, contract.Audit{EndedBy: contract.EndedByTermination, TerminationCause: rollout.CauseForced}, ended(endless, []string{"1"}, (*world).terminate))
}

const twoApprovals = `metrics: [{name: legal, provider: {plugin: {assay/approval: {timeout: 72h}}}}, {name: ops, provider: {plugin: {assay/approval: {timeout: 72h}}}}]`

func TestARejectionNeedsNoMetricAndNoWellFormedPayload(t *testing.T) {
	for _, payload := range []any{nil, "freeze", contract.Decision{By: "on-call"}, 7, map[string]any{"reason": 7}} {
		w := newWorld(t, twoApprovals, nil)
		w.cues = cues{
			1 * time.Hour: signal(contract.SignalReject, payload),
			2 * time.Hour: signal(contract.SignalApprove, contract.Decision{Metric: "legal"}),
			3 * time.Hour: signal(contract.SignalApprove, contract.Decision{Metric: "ops"}),
		}
		status := w.play()
		assert.Equal(t, v1alpha1.PhaseFailed, status.Phase, payload)
		assert.EqualValues(t, 2, status.RunSummary.Failed, payload)
	}
}

func TestAnIgnoredAnswerShowsOnTheRun(t *testing.T) {
	late := `{metrics: [{name: legal, initialDelay: 30h, provider: {plugin: {assay/approval: {timeout: 72h}}}}]}`
	for _, c := range []struct {
		spec, signal string
		payload      any
		want         string
	}{
		{twoApprovals, contract.SignalApprove, contract.Decision{By: "ada"}, "An approval in the name of ada was ignored: 2 approvals are waiting; name the metric"},
		{twoApprovals, contract.SignalReject, contract.Decision{By: "ada", Metric: "opps"}, `A rejection of "opps" in the name of ada was ignored: no such approval is waiting`},
		{twoApprovals, contract.SignalApprove, 7, "was ignored: its payload is neither"},
		{late, contract.SignalApprove, nil, "was ignored: no such approval is waiting"},
	} {
		w := newWorld(t, c.spec, nil)
		w.rollEvery, w.cues = 20*time.Hour, cues{time.Hour: signal(c.signal, c.payload)}
		status := w.play()
		assert.Equal(t, v1alpha1.PhaseInconclusive, status.Phase)
		assert.Contains(t, status.MetricResults[0].Measurements[0].Metadata[plan.KeyWarning], c.want)
		assert.Contains(t, w.events, "AnswerIgnored")
	}
}
