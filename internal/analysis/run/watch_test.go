package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/plan/plantest"
	"github.com/assay/assay/internal/analysis/run"
)

func TestStepWatchesPodsUntilItsOtherMetricsEnd(t *testing.T) {
	const (
		keep    = `{name: assay.keepWatching, value: "true"}`
		pods    = `{name: pods, interval: 10s, count: 2, provider: {plugin: {assay/pods: {}}}}`
		logs    = `{name: other, interval: 10s, count: 2, provider: {plugin: {assay/logs: {}}}}`
		slow    = `{name: other, interval: 45s, count: 2, successCondition: result == 0, provider: {web: {url: "http://canary"}}}`
		endless = `{name: other, interval: 45s, successCondition: result == 0, provider: {web: {url: "http://canary"}}}`
	)
	for name, test := range map[string]struct {
		args, other, answers string
		phase                v1alpha1.Phase
		// measured is when pods was measured, in seconds.
		measured []float64
	}{
		"healthy":                  {keep, slow, "S", v1alpha1.PhaseSuccessful, []float64{0, 10, 20, 30, 40}},
		"breaks after its count":   {keep, slow, "SSSF", v1alpha1.PhaseFailed, []float64{0, 10, 20, 30}},
		"undecided at the end":     {keep, slow, "SSSSUF", v1alpha1.PhaseFailed, []float64{0, 10, 20, 30, 40, 50}},
		"an Error at the end":      {keep, slow, "SSSSES", v1alpha1.PhaseSuccessful, []float64{0, 10, 20, 30, 40, 50}},
		"past its deadline":        {keep + `, {name: assay.deadline.pods, value: 25s}`, slow, "S", v1alpha1.PhaseSuccessful, []float64{0, 10, 20, 30, 40}},
		"beside another watcher":   {keep, logs, "S", v1alpha1.PhaseSuccessful, []float64{0, 10}},
		"beside an endless metric": {keep, endless, "S", v1alpha1.PhaseSuccessful, []float64{0, 10}},
		"another waits for it":     {keep + `, {name: assay.after.other, value: pods}`, slow, "S", v1alpha1.PhaseSuccessful, []float64{0, 10}},
		"not asked to":             {"", slow, "SSF", v1alpha1.PhaseSuccessful, []float64{0, 10}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := plantest.ParseSpec(t, "{args: ["+test.args+"], metrics: ["+pods+", "+test.other+"]}")
			planned, _, err := plan.New(spec, plan.Options{})
			require.NoError(t, err)
			d := newDriver(t, spec, map[string]string{"pods": test.answers, "other": "S"})
			d.run, d.checkpoints = run.Resume(planned, v1alpha1.AnalysisRunStatus{}, epoch), true
			assert.Equal(t, test.phase, resultOf(d.play(time.Hour), "pods").Phase)
			assert.Equal(t, seconds(test.measured...), d.started["pods"])
		})
	}
}
