package traffic

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"
)

// rule says when a figure of the canary is worse than the stable pods'.
type rule interface {
	// baseline joins the stable pods' requests beside the canary's with their usual ones.
	baseline(beside, usual tally) tally
	// limit is the highest figure that the canary may have, and gross one that needs no long watch.
	limit(stable float64) float64
	gross(stable float64) float64
	// chance is how likely an equal canary is to show this figure or a worse one.
	chance(canary, beside, usual tally) float64
	// enough is how many requests show that a fault with this figure has stopped.
	enough(figure float64) float64
}

// luckySigmas is how many standard deviations of the pods' luck a limit allows for.
const luckySigmas = 2

// shareRule is for a share of bad requests.
type shareRule struct {
	// The canary's share may be (1 + tolerance) × the stable pods' + slack, and in any case floor.
	tolerance, slack, floor float64
	// grossExcess is the extra share that is gross.
	grossExcess float64
	// luck is the standard deviation of the logarithm of the ratio between two equal sides.
	luck   float64
	leeway float64
}

func (shareRule) baseline(beside, usual tally) tally {
	if beside.Requests == 0 {
		return usual
	}
	// The past counts for a few bad requests only, or an outage in it would excuse the canary for long.
	const pastBad = 3
	pooled := beside.plus(usual.times(min(pastBad/usual.Amount, 1)))
	return tally{max(pooled.mean(), beside.mean()) * pooled.Requests, pooled.Requests}
}

// sigma shrinks as the share nears 1, where no luck can multiply it.
func (r shareRule) sigma(stable float64) float64 { return r.luck * (1 - stable) }

func (r shareRule) limit(stable float64) float64 {
	return r.leeway * max((1+r.tolerance)*stable*math.Exp(luckySigmas*r.sigma(stable))+r.slack, r.floor)
}

func (r shareRule) gross(stable float64) float64 {
	return max(r.limit(stable), r.leeway*(stable+r.grossExcess))
}

func (r shareRule) enough(share float64) float64 { return 4 / share }

func (r shareRule) chance(canary, beside, usual tally) float64 {
	// Few stable requests can miss an outage. The canary must then stand out from those few as well.
	const comparable, byChance = 0.25, 0.02
	if beside.Requests >= comparable*canary.Requests && canary.Amount > 0 {
		part := canary.Requests / (canary.Requests + beside.Requests)
		if chance := mathext.RegIncBeta(canary.Amount, beside.Amount+1, part); chance > byChance {
			return chance
		}
	}
	stable := r.baseline(beside, usual)
	seen := (stable.Amount + 0.5) / (stable.Requests + 1)
	mean := min(seen+r.slack, 0.999)
	variance := seen*(1-seen)/(stable.Requests+2) + math.Pow(seen*r.sigma(seen), 2)
	return betaBinomialTail(canary, mean, variance)
}

// detectable is the least share that would fail a canary with this many requests, or 1 if none would.
func (r shareRule) detectable(requests float64, beside, usual tally, chance float64) float64 {
	limit := r.limit(r.baseline(beside, usual).mean())
	bad := sort.Search(int(requests)+1, func(bad int) bool {
		canary := tally{float64(bad), requests}
		return bad >= lastingLooks && canary.mean() > limit && r.chance(canary, beside, usual) < chance
	})
	return min(float64(bad)/requests, 1)
}

// betaBinomialTail is the chance of at least this many bad requests, if their share has this mean and variance.
func betaBinomialTail(seen tally, mean, variance float64) float64 {
	n := math.Round(seen.Requests)
	k := min(math.Round(seen.Amount), n)
	if k <= mean*n {
		return 1
	}
	size := min(max(mean*(1-mean)/variance-1, 1), 1e7)
	a, b := mean*size, (1-mean)*size
	term := math.Exp(mathext.Lbeta(k+a, n-k+b) - mathext.Lbeta(a, b) - mathext.Lbeta(k+1, n-k+1) - math.Log(n+1))
	tail := term
	for ; k < n && term > 1e-7*tail; k++ {
		term *= (n - k) * (k + a) / ((k + 1) * (n - k - 1 + b))
		tail += term
	}
	return min(tail, 1)
}

// durationRule is for a mean latency.
type durationRule struct {
	// factor is how many times slower the canary may be, before the pods' luck.
	factor, luck float64
	// variation is the standard deviation of single requests, as a multiple of their mean.
	variation float64
}

// negligibleSeconds is what a pod in another zone can lose on a few calls.
const negligibleSeconds = 0.005

// baseline takes the slower of the two, since stable pods that have lost their load to the canary get faster.
func (durationRule) baseline(beside, usual tally) tally {
	if beside.mean() > usual.mean() {
		return beside
	}
	return usual
}

func (r durationRule) limit(stable float64) float64 {
	return max(stable*r.factor*math.Exp(luckySigmas*r.luck), stable+negligibleSeconds)
}

func (r durationRule) gross(stable float64) float64 { return 3 * r.limit(stable) }

func (durationRule) enough(float64) float64 { return 5 }

func (r durationRule) chance(canary, beside, usual tally) float64 {
	stable := r.baseline(beside, usual)
	if stable.mean() <= 0 {
		return 1
	}
	return distuv.UnitNormal.Survival(math.Log(canary.mean()/stable.mean()) / r.deviation(canary, stable))
}

func (r durationRule) deviation(canary, stable tally) float64 {
	return math.Sqrt(r.luck*r.luck + r.variation*r.variation*(1/canary.Requests+1/stable.Requests))
}

// detectable is the least mean that would fail the canary.
func (r durationRule) detectable(canary, stable tally, chance float64) float64 {
	return max(r.limit(stable.mean()), stable.mean()*math.Exp(distuv.UnitNormal.Quantile(1-chance)*r.deviation(canary, stable)))
}
