package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

const (
	podsMetric = `{name: pods, interval: 30s, count: 2, provider: {plugin: {assay/pods: {}}}}`
	loadMetric = `{name: load, provider: {job: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: load, image: hey}]}}}}}}`
)

var background = plan.Options{Background: true}

func TestALastLookComesBeforeFullTraffic(t *testing.T) {
	for answers, want := range map[string]v1alpha1.Phase{"SSSF": v1alpha1.PhaseFailed, "S": v1alpha1.PhaseRunning} {
		d := drive(t, "metrics: ["+podsMetric+", "+errorsMetric+"]", background, script{"pods": answers, "errors": "S"})
		assert.Equal(t, epoch.Add(70*time.Second), run.VouchesUntil(d.play(85*time.Second).Message), "the look at 60 s has run out")

		d.run.ReleaseIsReady(d.now)
		status := d.play(86 * time.Second)
		assert.Equal(t, want, status.Phase)
		assert.Equal(t, seconds(0, 30, 60, 85), d.started["pods"])
		assert.Len(t, d.started["errors"], 9, "a metric whose limits count measurements keeps to its interval")
		if want == v1alpha1.PhaseRunning {
			assert.Equal(t, epoch.Add(95*time.Second), run.VouchesUntil(status.Message))
			d.run.ReleaseIsReady(d.now)
			d.play(100 * time.Second)
			assert.Len(t, d.started["pods"], 4, "a fresh look is not repeated")
		}
	}
}

func TestALastLookThatRaisesADoubtIsFollowedUpOnce(t *testing.T) {
	d := drive(t, "metrics: ["+podsMetric+"]", background, script{"pods": "SSSU"})
	d.play(85 * time.Second)
	d.run.ReleaseIsReady(d.now)
	d.play(130 * time.Second)
	assert.Equal(t, seconds(0, 30, 60, 85, 95, 125), d.started["pods"])
}

func TestTheLastLookIsWrittenAtOnce(t *testing.T) {
	d := drive(t, "metrics: ["+podsMetric+"]", background, script{"pods": "S"})
	d.play(85 * time.Second)
	d.run.ReleaseIsReady(d.now)
	require.Len(t, d.run.Step(d.now).Tasks, 1)
	d.run.Record(run.Outcome{Metric: "pods", At: d.now, Measurement: &v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful}}, d.now)
	assert.True(t, d.run.News().Urgent)
}

func TestAReadyReleaseCannotHurryTheEvidence(t *testing.T) {
	d := drive(t, "metrics: ["+podsMetric+"]", background, script{"pods": "S"})
	d.play(20 * time.Second)
	d.run.ReleaseIsReady(d.now)
	d.play(45 * time.Second)
	assert.Equal(t, seconds(0, 30), d.started["pods"])
}

func TestAHeldReleasePausesIfNoSuccessCanCome(t *testing.T) {
	const (
		readyAt = 3 * time.Hour
		web     = `successCondition: result == 0, provider: {web: {url: "http://canary"}}}`
	)
	for name, test := range map[string]struct {
		spec, answers string
		// pausesAfter counts from when the release is ready. The run goes on if message is empty.
		pausesAfter time.Duration
		message     string
	}{
		"a Job that only generates load": {"metrics: [" + loadMetric + "]", "R", time.Hour, `set assay.minSuccesses.load to "0"`},
		"that Job, exempted":             {`{args: [{name: assay.minSuccesses.load, value: "0"}], metrics: [` + loadMetric + "]}", "R", 0, ""},
		"a long initialDelay":            {"metrics: [{name: load, interval: 1m, initialDelay: 24h, " + web + "]", "S", 0, "its initialDelay (24h0m0s)"},
		"an initialDelay that ends soon": {"metrics: [{name: load, interval: 1m, initialDelay: 210m, " + web + "]", "S", 0, ""},
		"no data":                        {"metrics: [{name: load, interval: 1m, " + web + "]", "U", time.Hour, "waited for enough data"},
		"no data any more":               {"metrics: [{name: load, interval: 1m, " + web + "]", "SU", time.Hour, "waited for enough data"},
		"slow progress":                  {`{args: [{name: assay.minSuccesses, value: "20"}], metrics: [{name: load, interval: 90m, ` + web + "]}", "S", 0, ""},
		"a fault of assay's own":         {"metrics: [{name: load, interval: 1m, initialDelay: 179m, " + web + "]", "D", 0, ""},
		"an approval":                    {"metrics: [" + approvalMetric + "]", "S", 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := drive(t, test.spec, background, script{"load": test.answers})
			require.Equal(t, v1alpha1.PhaseRunning, d.play(readyAt).Phase, "nothing waits for the run yet")
			d.run.ReleaseIsReady(d.now)
			status := d.play(readyAt + 2*time.Hour)
			if test.message == "" {
				assert.Equal(t, v1alpha1.PhaseRunning, status.Phase, status.Message)
				return
			}
			assert.Equal(t, v1alpha1.PhaseInconclusive, status.Phase)
			assert.Contains(t, status.Message, test.message)
			assert.Equal(t, epoch.Add(readyAt+test.pausesAfter), d.now)
		})
	}
}
