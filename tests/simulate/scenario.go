package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/assay/assay/internal/analysis/compare"
)

var (
	allowance = compare.DefaultAllowance
	method    = compare.Method{Allowance: allowance}
)

// truth is how the canary really is: a multiple of the baseline's bad share, or exactly at its limit.
type truth float64

const (
	edge      truth = 0
	equal     truth = 1
	twofold   truth = 2
	fivefold  truth = 5
	stepwise        = 0 // as a split: 1%, 5%, 25% and 50%, each for a quarter of the looks
	fixedSpan       = 15
)

func (t truth) String() string {
	if t == edge {
		return "edge"
	}
	return fmt.Sprintf("%g×", float64(t))
}

func (t truth) share(baseline float64) float64 {
	if t == edge {
		return allowance.Limit(baseline)
	}
	return float64(t) * baseline
}

// promise is which error rates must stay within 1 − confidence.
type promise int

const (
	promiseNothing promise = iota
	promiseAllButEdgePasses
	promiseAll
)

// weather is what happens to a rollout, whatever its canary is like.
type weather struct {
	name    string
	promise promise
	// swing lets traffic and the base rate follow a day, of which a rollout sees a random half.
	swing bool
	// outage returns the share of both sides' requests that fail in a look for a common cause.
	outage func(look int) float64
	// burst returns a side's next multiplier, whose mean is 1. Each side has its own. Last is 0 at first.
	burst func(random *rand.Rand, last float64) float64
}

var steady = weather{name: "Independent requests", promise: promiseAll}

var weathers = []weather{
	steady,
	{name: "Daily swing", promise: promiseAll, swing: true},
	{name: "Shared outage, 30% in looks 4–9", promise: promiseAll, outage: outageDuring(3, 9, 0.3)},
	{name: "Shared outage, 18% in looks 1–10", promise: promiseAll, outage: outageDuring(0, 10, 0.18)},
	{name: "Gamma bursts, CV 0.5", promise: promiseAllButEdgePasses, burst: gamma(4)},
	{name: "Gamma bursts, CV 1", promise: promiseAllButEdgePasses, burst: gamma(1)},
	{name: "Tenfold spikes in 5% of looks", promise: promiseAllButEdgePasses, burst: spikes(1 - spikeShare)},
	{name: "Spikes that last five looks", burst: lastingSpikes},
}

var lastingSpikes = spikes(0.2)

func outageDuring(from, to int, share float64) func(int) float64 {
	return func(look int) float64 {
		if look >= from && look < to {
			return share
		}
		return 0
	}
}

func gamma(shape int) func(*rand.Rand, float64) float64 {
	return func(random *rand.Rand, _ float64) (sum float64) {
		for range shape {
			sum += random.ExpFloat64()
		}
		return sum / float64(shape)
	}
}

const spikeShare = 0.05

// spikes are ten times the calm level, fill spikeShare of the looks, and end with this chance per look.
func spikes(ending float64) func(*rand.Rand, float64) float64 {
	const calm = 1 / (1 + 9*spikeShare)
	return func(random *rand.Rand, last float64) float64 {
		chance := ending * spikeShare / (1 - spikeShare)
		if last == 0 {
			chance = spikeShare
		} else if last > 1 {
			chance = 1 - ending
		}
		if random.Float64() < chance {
			return 10 * calm
		}
		return calm
	}
}

// scenario is one kind of rollout.
type scenario struct {
	weather weather
	truth   truth
	// rate is the baseline's bad share, and split the canary's share of the requests.
	rate, split float64
	looks       int
	perLook     float64
	// judges is how many of the methods take part, from the first.
	judges int
}

func (s scenario) String() string {
	return fmt.Sprintf("%s, base rate %s, split %s, canary %s", s.weather.name, compare.Percent(s.rate), splitName(s.split), s.truth)
}

func splitName(split float64) string {
	if split == stepwise {
		return "1% to 50%"
	}
	return compare.Percent(split)
}

// regressed reports whether the canary lies beyond the allowance.
func (s scenario) regressed() bool { return s.truth.share(s.rate) > allowance.Limit(s.rate) }

func (s scenario) splitAt(look int) float64 {
	if s.split == stepwise {
		return [...]float64{0.01, 0.05, 0.25, 0.5}[4*look/s.looks]
	}
	return s.split
}

// rollout returns a function that draws each look of one rollout in turn.
func (s scenario) rollout(random *rand.Rand) func(look int) (canary, baseline compare.Counts) {
	dawn := 2 * math.Pi * random.Float64()
	var bursts [2]float64
	return func(look int) (canary, baseline compare.Counts) {
		requests, rate := s.perLook, s.rate
		if s.weather.swing {
			day := math.Sin(dawn + math.Pi*float64(look)/float64(s.looks))
			requests, rate = requests*(1+0.6*day), rate*(1+0.5*day)
		}
		draw := func(side int, weight, share float64) compare.Counts {
			if s.weather.burst != nil {
				bursts[side] = s.weather.burst(random, bursts[side])
				share *= bursts[side]
			}
			if s.weather.outage != nil {
				share += (1 - share) * s.weather.outage(look)
			}
			total := math.Ceil(requests * weight)
			return compare.Counts{Bad: binomial(random, total, share), Total: total}
		}
		split := s.splitAt(look)
		return draw(0, split, s.truth.share(rate)), draw(1, 1-split, rate)
	}
}

func accuracyScenarios() (all []scenario) {
	for _, w := range weathers {
		for _, rate := range []float64{0.0001, 0.003, 0.01, 0.05} {
			for _, split := range []float64{0.01, 0.1, 0.5, stepwise} {
				for _, t := range []truth{equal, edge, twofold, fivefold} {
					s := scenario{weather: w, truth: t, rate: rate, split: split, looks: 60, perLook: 10000, judges: len(methods)}
					if t <= equal || s.regressed() {
						all = append(all, s)
					}
				}
			}
		}
	}
	return all
}

// speedScenarios have as much traffic as lets the fixed-length test span fixedSpan looks.
func speedScenarios() (all []scenario) {
	for _, rate := range []float64{0.003, 0.01, 0.05} {
		for _, split := range []float64{0.01, 0.1, 0.5} {
			perLook := fixedLengthShortfall(rate, split, 1-split) / fixedSpan
			for _, t := range []truth{equal, twofold, fivefold} {
				all = append(all, scenario{weather: steady, truth: t, rate: rate, split: split, looks: 600, perLook: perLook, judges: 1})
			}
		}
	}
	return all
}

func trafficScenarios() (all []scenario) {
	for _, rate := range []float64{0, 0.0001, 0.001, 0.003, 0.01, 0.05} {
		for _, t := range []truth{equal, twofold, fivefold} {
			all = append(all, scenario{weather: steady, truth: t, rate: rate, split: 0.1, looks: 600, perLook: 5000, judges: 1})
		}
	}
	return all
}

// binomial draws how many of n requests are bad.
func binomial(random *rand.Rand, n, p float64) float64 {
	return distuv.Binomial{N: n, P: min(p, 1), Src: random}.Rand()
}
