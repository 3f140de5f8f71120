package workflows_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/testsuite"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/temporal/contract"
)

func TestARunKeepsItsRulesToItsEnd(t *testing.T) {
	for old, want := range map[bool]plan.Rules{true: plan.Rules1, false: plan.LatestRules} {
		w := newWorld(t, `metrics: [{name: m, interval: 1m, count: 6}]`, replies{"m": {"1"}})
		w.begunByFirstRelease, w.rollEvery = old, 50*time.Second
		// Giving way to another engine once makes the run plan again.
		w.receipt = func(contract.Publication) (receipt contract.Receipt) {
			if len(w.rules) >= 3 && w.calls[contract.ActivityPrepare] == 1 {
				receipt.Result = contract.Contested
			}
			return receipt
		}
		assert.Equal(t, v1alpha1.PhaseSuccessful, w.play().Phase)
		assert.Greater(t, w.calls[contract.ActivityPrepare], 1)
		assert.Greater(t, w.executions, 4)
		assert.Equal(t, []plan.Rules{want}, slices.Compact(w.rules))
	}
}

func TestACancellationSurvivesGivingWayToAnotherEngine(t *testing.T) {
	w := newWorld(t, `metrics: [{name: m, interval: 1m, count: 5}]`, replies{"m": {"1"}})
	w.cues = cues{90 * time.Second: (*testsuite.TestWorkflowEnvironment).CancelWorkflow}
	refusals := 0
	w.receipt = func(p contract.Publication) (receipt contract.Receipt) {
		if p.Status.Phase == v1alpha1.PhaseInconclusive && refusals < 2 {
			refusals, receipt.Result = refusals+1, contract.Contested
		}
		return receipt
	}
	w.play()
	assert.Equal(t, 2, refusals)
	assert.Equal(t, v1alpha1.PhaseInconclusive, w.object.Status.Phase)
	assert.Contains(t, w.object.Status.Message, "cancelled in Temporal")
	assert.Len(t, w.measured["m"], 2)
}

func TestOnlyTheNewerRulesTakeTheQuickPathAtUsualIntervals(t *testing.T) {
	for _, c := range []struct {
		old          bool
		interval     string
		quick, notes int
	}{{true, "5s", 9, 0}, {true, "1m", 0, 0}, {false, "1m", 9, 8}, {false, "1h", 9, 0}} {
		w := newWorld(t, `metrics: [{name: m, count: 10, interval: `+c.interval+`}]`, replies{"m": {"1"}})
		w.begunByFirstRelease = c.old
		assert.Equal(t, v1alpha1.PhaseSuccessful, w.play().Phase)
		assert.Equal(t, c.quick, w.calls[contract.ActivityMeasureQuickly], c)
		assert.Equal(t, c.notes, w.calls[contract.ActivityNoteProgress], c)
	}
}

func TestOnlyALongWaitEndsOnARoundTime(t *testing.T) {
	for _, c := range []struct {
		old      bool
		interval string
		wait     time.Duration
	}{{false, "30030ms", 30200 * time.Millisecond}, {false, "5030ms", 5030 * time.Millisecond}, {true, "30030ms", 30030 * time.Millisecond}} {
		w := newWorld(t, `metrics: [{name: m, count: 3, interval: `+c.interval+`}]`, replies{"m": {"1"}})
		w.begunByFirstRelease = c.old
		var timers []time.Duration
		w.cues = cues{time.Second: func(env *testsuite.TestWorkflowEnvironment) {
			env.SetOnTimerScheduledListener(func(_ string, wait time.Duration) { timers = append(timers, wait) })
		}}
		w.play()
		assert.Equal(t, []time.Duration{c.wait}, timers, c)
	}
}
