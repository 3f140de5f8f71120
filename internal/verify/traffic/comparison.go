package traffic

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
)

// comparison is what all signals judge in one look.
type comparison struct {
	*verify.Look
	body verifyspec.Traffic
	// canary and stable are the requests since the last look, and usual the stable pods' of a longer time.
	// The last two leave out the sick pods, and served counts the stable requests with theirs.
	canary, stable, usual Reading
	sick                  []string
	served                float64
	// warm and cold divide the canary's requests by whether their pod has warmed up.
	warm, cold Reading
	// elapsed is the time since the last look.
	elapsed time.Duration
	// who names the canary's pods, and them the stable ones.
	who, them string
	// chance is how likely a signal may be to fail a good canary in this look.
	chance float64
	// accepted holds the size of each finding that this look has excused.
	accepted map[testID]float64
	// known is what earlier releases have shown.
	known experience
	// The luck of the pods, as a rule takes it, and how much single requests vary.
	shareLuck, latencyLuck, variation float64
	// concentration is the sum of both sides'.
	concentration float64
}

// part is a part of the watch, but at least floor.
func (c *comparison) part(part float64, floor time.Duration) time.Duration {
	return partOf(c.Look, part, floor)
}

func partOf(look *verify.Look, part float64, floor time.Duration) time.Duration {
	return max(time.Duration(part*float64(look.Watch)), floor)
}

// numberOr reads a field that has been validated.
func numberOr(field json.Number, fallback float64) float64 {
	if number, err := field.Float64(); err == nil {
		return number
	}
	return fallback
}

// setBaseline leaves out the sick stable pods, and learns from the others how much equal pods differ.
func (c *comparison) setBaseline(stable, usual Reading, watched time.Duration) {
	c.sick = sickPods(usual, stable)
	isSick := func(pod string) bool { return slices.Contains(c.sick, pod) }
	c.stable, c.usual, c.served = stable.without(isSick), usual.without(isSick), stable.requests()

	// A verdict takes several looks, so a watch holds about this many separate chances of a wrong one.
	const chancesPerWatch, usualConfidence = 4, 0.95
	watches := max(float64(watched)/float64(c.part(1, time.Second)), 1)
	c.chance = verify.Chance() * (1 - numberOr(c.body.Confidence, usualConfidence)) / (1 - usualConfidence) / chancesPerWatch / watches

	const leastVariation, mostVariation, assumedVariation = 0.5, 1.5, 1
	if c.variation = assumedVariation; c.usual.histogram().total() > 0 {
		c.variation = min(max(c.usual.histogram().variation(), leastVariation), mostVariation)
	}
	failures := c.usual.failures()
	c.concentration = concentration(c.canary.failures()) + concentration(failures)
	pods := math.Sqrt(c.concentration)
	c.shareLuck = pods * spreadOf(failures, numberOr(c.body.PodSpread, usualShareSpread), func(t tally) float64 { return 1 / t.Amount })
	c.latencyLuck = pods * spreadOf(c.usual.secondsByPod(), numberOr(c.body.PodSpread, cmp.Or(c.known.Spread, usualLatencySpread)), c.latencyNoise)
}

// latencyNoise is the variance that chance gives the logarithm of a mean latency.
func (c *comparison) latencyNoise(t tally) float64 { return c.variation * c.variation / t.Requests }

// errorRule is the rule for server errors, which the other shares adapt.
func (c *comparison) errorRule(signal verifyspec.Signal) shareRule {
	return shareRule{
		tolerance: numberOr(c.body.Tolerance, DefaultTolerance), slack: numberOr(c.body.Slack, DefaultSlack),
		grossExcess: 0.15, luck: c.shareLuck, leeway: c.Signals.Leeway(signal),
	}
}

func (c *comparison) latencyRule(signal verifyspec.Signal) durationRule {
	return durationRule{factor: (1 + numberOr(c.body.LatencyTolerance, DefaultTolerance)) * c.Signals.Leeway(signal), luck: c.latencyLuck, variation: c.variation}
}

// The defaults of the body's fields.
const (
	DefaultTolerance = 0.25
	DefaultSlack     = 0.005
	defaultQuantile  = 0.95
)
