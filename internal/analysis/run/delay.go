package run

import (
	"time"

	"github.com/assay/assay/internal/text/plaintext"
)

// A fault of assay's own, such as a Secret read that gets HTTP 500, delays a measurement for as long
// as it lasts. It must not delay a verdict, so an ending run drops such a metric as Inconclusive.
const (
	// delayedRetry is the pause between tries while the run goes on.
	delayedRetry = 2 * time.Second
	// endingGrace is how long an ending run keeps trying, so that a brief fault does not pause a good release.
	endingGrace = 5 * time.Second
)

func (m *metricRun) delay(cause string, now time.Time) {
	m.Delay, m.NotBefore = plaintext.Cut(cause, 512), now.Add(delayedRetry)
}

// dropAt is when an ending run stops trying a delayed metric. It is zero for any other metric.
func (r *Run) dropAt(m *metricRun) time.Time {
	if m.Delay == "" || !r.state.Ending {
		return time.Time{}
	}
	return r.state.EndingSince.Add(endingGrace)
}

// nextDelayedOp is nextOp for a delayed metric of an ending run, with no measurement in flight.
func (r *Run) nextDelayedOp(m *metricRun, now time.Time) Op {
	dropped := !now.Before(r.dropAt(m))
	switch {
	case dropped && m.busy != "" && !m.abandoning:
		return OpAbandon
	case !dropped && m.busy == "":
		return OpStart
	default:
		return ""
	}
}
