//go:build e2e

package hold

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/assay/assay/tests/hold/canary"
	"github.com/assay/assay/tests/testenv"
)

// BenchmarkRelease times a healthy release under the hold and exempt from it, in turns.
//
//	tests/lab/with go test -tags e2e ./tests/hold -run '^$' -bench Release -benchtime 7x
func BenchmarkRelease(b *testing.B) {
	stage := newStage(b)
	dev := testenv.Dev(b, "--watch", "--ui-port", "0", "--namespace", stage.Namespace)
	awaitSeries(b, dev.Daemon, "assay_hold_heartbeat_fresh 1", true)
	var held, exempt []float64
	timeRelease := func(labels string) float64 {
		r := stage.Deploy(b, fmt.Sprint("web-", len(held)+len(exempt)), canary.Spec{
			Replicas: 1, Steps: "{setWeight: 50}, {pause: {duration: 15s}}", Args: canary.DemandsEvidence, Labels: labels,
			// Its one regular look is old by the end of the pause, so the release needs a last look.
			Metrics: watchedRarely.Metrics, Analysis: watchedRarely.Analysis,
		})
		start := time.Now()
		r.Release(canary.Good)
		r.AwaitPromotion()
		return time.Since(start).Seconds()
	}
	for b.Loop() {
		held = append(held, timeRelease(""))
		exempt = append(exempt, timeRelease(`assay/hold: "false"`))
	}
	b.ReportMetric(median(held), "s/held")
	b.ReportMetric(median(exempt), "s/exempt")
	b.ReportMetric(median(held)/median(exempt), "held/exempt")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
