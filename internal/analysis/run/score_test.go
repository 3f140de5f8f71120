package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

func TestARunSaysWhatItsDryRunsWouldHaveDone(t *testing.T) {
	const metrics = `metrics: [{name: pods, interval: 10s, count: 3, provider: {plugin: {assay/pods: {}}}}, {name: logs, interval: 10s, count: 3, provider: {plugin: {assay/logs: {}}}}]`
	for name, test := range map[string]struct {
		dryRun, logs string
		releaseEnds  time.Duration
		want         v1alpha1.Phase
		cause        string
	}{
		"a failure":         {".", "SF", time.Minute, v1alpha1.PhaseFailed, `Metric "logs" assessed Failed`},
		"a good release":    {".", "S", time.Minute, v1alpha1.PhaseSuccessful, ""},
		"too short a look":  {".", "S", 15 * time.Second, v1alpha1.PhaseInconclusive, "successful (2) < assay.minSuccesses (3)"},
		"one metric of two": {"logs", "SF", time.Minute, v1alpha1.PhaseFailed, "because F"},
	} {
		d := drive(t, "{dryRun: [{metricName: '"+test.dryRun+"'}], "+metrics+"}", plan.Options{Background: true}, map[string]string{"pods": "S", "logs": test.logs})
		assert.Equal(t, v1alpha1.PhaseSuccessful, d.terminateAt(test.releaseEnds).Phase, name)
		assert.Equal(t, test.want, d.run.Score().WouldBe, name)
		assert.Contains(t, d.run.Score().WouldBeCause, test.cause, name)
	}
	d := drive(t, "{"+metrics+"}", plan.Options{}, map[string]string{"pods": "S", "logs": "F"})
	d.play(time.Minute)
	assert.Empty(t, d.run.Score().WouldBe, "it has no dry run")
}
