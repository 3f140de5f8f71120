package logs

import "math"

const (
	// leastBursts is how often the canary must log a kind before that can be a verdict.
	leastBursts = 3
	// significance is shared by all kinds. It is far below 5%, since every measurement tests them again.
	significance = 0.01
	// startUpSignificance is for kinds logged only at start-up, where there is one chance for each pod.
	startUpSignificance = 0.02

	// The canary's extra routine entries are taken for extra traffic up to mostTrafficRatio times
	// the stable pods', if those logged at least leastRoutine. More is probably a new log level.
	mostTrafficRatio = 5
	leastRoutine     = 20
)

// fairRatio is how many errors an equal canary may log for each one of the stable pods. Errors
// come with time or with traffic, so it is the larger of the two ratios.
func fairRatio(canary, stable exposure) float64 {
	if stable.Seconds == 0 {
		return math.Inf(1)
	}
	ratio := canary.Seconds / stable.Seconds
	if stable.Routine >= leastRoutine {
		ratio = min(max(ratio, float64(canary.Routine)/float64(stable.Routine)), mostTrafficRatio*ratio)
	}
	return ratio
}

// finding says why a kind counts against the canary.
type finding int

const (
	innocent finding = iota
	// suspect is more frequent in the canary, but may still be chance.
	suspect
	newAtStartUp
	moreFrequent
	newKind
)

// weigh tests one kind. A kind must stand out against all that the stable pods have logged, and also
// against what they logged while the canary ran: an outage of a shared dependency does only the first.
func (s *State) weigh(k *kind, factor float64, stableKinds int) finding {
	if k.Stable == 0 {
		factor = 1
	}
	ratio, entries := factor*fairRatio(s.Canary.exposure, s.Stable.exposure), float64(k.Canary.Entries)
	if k.Canary.Bursts >= leastBursts && ratio > 0 && (k.Stable == 0 || entries > ratio*float64(k.Stable)) {
		// Entries that come together are less evidence than their number suggests.
		clump := entries / float64(k.Canary.Bursts)
		if k.Stable > 0 {
			perBucket := float64(k.Stable) * bucket.Seconds() / s.Stable.Seconds
			clump = max(clump, float64(k.Squares)/float64(k.Stable)-perBucket)
		}
		unlikely := func(stable int, ratio float64) bool {
			return chanceOfSplit(math.Round(entries/clump), math.Ceil(float64(stable)/clump), ratio) <= significance/float64(1+stableKinds)
		}
		switch {
		case !unlikely(k.Stable, ratio) || (k.Overlap > 0 && !unlikely(k.Overlap, factor*k.Expected/float64(k.Overlap))):
			return suspect
		case k.Stable == 0:
			return newKind
		default:
			return moreFrequent
		}
	}
	if k.Stable+k.StableStarts == 0 && k.CanaryStarts >= leastBursts && s.Stable.Starts > 0 {
		// The chance that every pod that logged it is a canary pod, if all pods are alike.
		chance := 1.0
		for i := range min(k.CanaryStarts, s.Canary.Starts) {
			chance *= float64(s.Canary.Starts-i) / float64(s.Canary.Starts+s.Stable.Starts-i)
		}
		if chance <= startUpSignificance {
			return newAtStartUp
		}
	}
	return innocent
}

// chanceOfSplit is the chance that at least this many of all events fall on the canary, when it
// gets ratio events for each of the stable pods': the upper tail of the binomial distribution.
func chanceOfSplit(canary, stable, ratio float64) float64 {
	if math.IsInf(ratio, 1) || canary <= ratio*stable {
		return 1
	}
	total, share := canary+stable, ratio/(1+ratio)
	logFactorial := func(n float64) float64 {
		value, _ := math.Lgamma(n + 1)
		return value
	}
	term := math.Exp(logFactorial(total) - logFactorial(canary) - logFactorial(stable) + canary*math.Log(share) + stable*math.Log1p(-share))
	chance := term
	for k := canary; k < total && term > chance*1e-9; k++ {
		term *= (total - k) / (k + 1) * ratio
		chance += term
	}
	return chance
}
