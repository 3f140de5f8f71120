package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan/plantest"
	"github.com/assay/assay/internal/analysis/run"
)

func TestAQuickWaitHoldsUpNothingElse(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		metric, sibling string
		took, want      time.Duration
	}{
		"a lone read, at any interval":   {took: 400 * ms, want: 2300 * ms},
		"a backend that takes 2 s":       {took: 2000 * ms, want: 2300 * ms},
		"a slower one":                   {took: 2200 * ms},
		"a hook":                         {metric: `, provider: {web: {url: u, method: POST}}`, took: ms},
		"a sibling that is due later":    {sibling: `initialDelay: 61s`, took: 400 * ms, want: 1000 * ms},
		"a sibling that is due too soon": {sibling: `initialDelay: 60200ms`, took: 400 * ms},
		"a fast read beside it":          {sibling: `initialDelay: 60200ms`, took: 20 * ms, want: 300 * ms},
		"a sibling that comes round":     {sibling: `initialDelay: 60s, interval: 500ms`, took: 400 * ms, want: 500 * ms},
		"a Job under way":                {sibling: `initialDelay: 60s, ` + job, took: 400 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			spec := `metrics: [{name: m, interval: 1m` + c.metric + `}`
			if c.sibling != "" {
				spec += `, {name: sibling, ` + c.sibling + `}`
			}
			machine := run.Resume(plantest.MustPlan(t, plantest.ParseSpec(t, spec+`]`)), v1alpha1.AnalysisRunStatus{}, epoch)
			first := machine.Step(epoch)
			require.Zero(t, machine.QuickWait(first.Tasks[0], first, epoch), "nothing is known of the backend yet")
			machine.Record(run.Outcome{Metric: "m", At: epoch, Took: c.took, Measurement: &v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful}}, epoch)
			now := epoch.Add(time.Minute)
			second := machine.Step(now)
			assert.Equal(t, c.want, machine.QuickWait(second.Tasks[0], second, now))
		})
	}
}

func TestTheFirstLooksOfVerificationAreQuick(t *testing.T) {
	spec := plantest.ParseSpec(t, `metrics: [{name: pods, provider: {plugin: {assay/pods: {}}}}, {name: logs, provider: {plugin: {assay/logs: {}}}}]`)
	machine := run.Resume(plantest.MustPlan(t, spec), v1alpha1.AnalysisRunStatus{}, epoch)
	first := machine.Step(epoch)
	require.Len(t, first.Tasks, 2)
	for _, task := range first.Tasks {
		assert.Equal(t, 2300*time.Millisecond, machine.QuickWait(task, first, epoch))
	}
}
