package history

import (
	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/verify"
)

// Stop is a signal that stopped a release, or that would have in a dry run.
type Stop struct {
	verify.Report
	// OnlyApprovers says that its findings can be accepted only by an approver.
	OnlyApprovers bool
}

// Stops returns what verification found in the measurements that ended their metrics without a pass.
func (r *Record) Stops() []Stop {
	var stops []Stop
	for i := range r.Metrics {
		metric := &r.Metrics[i]
		last := metric.Last()
		if last == nil || !metric.Phase.Final() || metric.Phase == v1alpha1.PhaseSuccessful {
			continue
		}
		// A metric that was undecided when another failed has stopped nothing. One that ran into its deadline has.
		if run.Undecided(&last.Measurement) && (r.Phase == v1alpha1.PhaseFailed || r.WouldBe == v1alpha1.PhaseFailed) {
			continue
		}
		for _, report := range verify.ReportsIn(last.Metadata) {
			if report.Accuses() {
				stops = append(stops, Stop{report, last.Metadata[verify.KeyOnlyApprovers] != ""})
			}
		}
	}
	return stops
}
