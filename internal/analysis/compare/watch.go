package compare

import (
	"fmt"
	"math"
)

// suspectDeviations is by how many standard errors the canary must exceed its limit to be suspect.
const suspectDeviations = 2

// Watch turns a look of a comparison that has passed into a watch for harm. Whenever the canary
// is within its limit the evidence starts afresh, so good minutes never dilute a later fault.
// The verdict stays Within until the canary looks suspect, which is Undecided, or proves Worse.
// The samples are those that the look was given.
func Watch(config Config, look Result, samples []Sample, budget int) (Result, error) {
	value := look.Value
	switch {
	case look.Verdict == Worse:
		return look, nil
	case look.Verdict == Within:
	case value.CanaryRequests == 0 || value.BaselineRequests == 0:
		// This is usual once the canary has all traffic.
		look.Verdict, look.Message = Within, "passed earlier, and has no new requests of both sides to compare"
		return look, nil
	case value.Excess > suspectDeviations*value.standardError():
		look.Message = "passed earlier, but has looked worse since: " + look.Message
		return look, nil
	default:
		look.Verdict = Within
		look.Message = fmt.Sprintf("passed earlier, and the latest %.0f requests show no harm (%s)", value.CanaryRequests, value.Sides())
		if value.Excess > 0 {
			return look, nil // this may be the start of a fault
		}
	}
	afresh, err := Look(config, nil, samples, budget)
	look.Carry = afresh.Carry
	return look, err
}

// standardError is that of the difference between the two bad shares, for independent requests.
func (v Value) standardError() float64 {
	share := (v.Canary*v.CanaryRequests + v.Baseline*v.BaselineRequests) / (v.CanaryRequests + v.BaselineRequests)
	return math.Sqrt(share * (1 - share) * (1/v.CanaryRequests + 1/v.BaselineRequests))
}
