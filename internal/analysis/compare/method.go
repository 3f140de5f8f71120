package compare

import "time"

// Allowance says how much worse than its baseline a canary may be, and how sure a verdict must be.
type Allowance struct {
	// The canary's figure may reach (1 + Tolerance) × the baseline's + Slack. The figure is the bad
	// share or, for histograms, a quantile of the latency in seconds.
	Tolerance, Slack float64
	Confidence       float64
}

// DefaultAllowance holds the values of the fields that a metric leaves out.
var DefaultAllowance = Allowance{Tolerance: 0.25, Slack: 0.001, Confidence: 0.95}

// Limit returns the highest figure that a canary may have beside a baseline with this one.
func (a Allowance) Limit(baseline float64) float64 { return (1+a.Tolerance)*baseline + a.Slack }

// Method is all that decides a verdict, beside the requests.
type Method struct {
	Allowance
	// Rules1 judges as release 0.1.0 did, which knew of neither pods nor lasting bursts.
	Rules1 bool
	// Rules3 judges as the next release did, whose rollbacks trusted a few pods and wide buckets too much.
	Rules3 bool
	// SharedBy is how many comparisons share the chance of a wrong rollback. Zero means one.
	SharedBy int
	// PodSpread is the template's podSpread, or nil if it sets none.
	PodSpread *float64

	// quantile is above zero for histograms.
	quantile float64
	// offset and beforeRun say how much earlier the baseline is read.
	offset    time.Duration
	beforeRun bool
}

func (m Method) looksBack() bool { return m.offset > 0 || m.beforeRun }

// rollbackConfidence is stricter than Confidence when it is shared, since any one comparison can roll a
// release back. A pass needs no such care, because the release needs all of them to pass.
func (m Method) rollbackConfidence() float64 {
	if m.SharedBy <= 1 {
		return m.Confidence
	}
	return 1 - (1-m.Confidence)/float64(m.SharedBy)
}

// shares returns the allowance for bad shares. Histograms have none left, because theirs is spent
// on counting the canary's requests as slow from a later time than the baseline's.
func (m Method) shares() Allowance {
	if m.quantile > 0 {
		return Allowance{Confidence: m.Confidence}
	}
	return m.Allowance
}

// outageCeiling is the bad share above which a side is in an outage, whatever is usual for it.
func (m Method) outageCeiling() float64 {
	if m.quantile > 0 {
		// Half of all requests are slower than the median, on the best of days.
		return max(outageCeiling, 1.6*(1-m.quantile))
	}
	return outageCeiling
}
