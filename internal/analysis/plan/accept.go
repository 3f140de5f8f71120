package plan

import (
	"slices"

	"github.com/assay/assay/internal/analysis/verifyspec"
)

// Accept gives an accepted finding to the metrics that judge its signal. It reports false if one of them
// leaves accepting to approvers, and this was not done by one.
func (p *Plan) Accept(a verifyspec.Acceptance) bool {
	signals := map[Kind][]verifyspec.Signal{KindPods: verifyspec.PodSignals, KindLogs: verifyspec.LogSignals, KindTraffic: verifyspec.TrafficSignals}
	allowed := true
	for i := range p.Metrics {
		switch m := &p.Metrics[i]; {
		case !slices.Contains(signals[m.Kind], a.Signal):
		case m.Settings.OnlyApproversAccept && !a.Approver:
			allowed = false
		default:
			// The plan goes with every measurement, so it keeps only what judging needs.
			m.Accepted = append(m.Accepted, verifyspec.Acceptance{Signal: a.Signal, Subject: a.Subject, Level: a.Level})
		}
	}
	return allowed
}
