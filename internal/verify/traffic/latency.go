package traffic

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
)

// coldFactor is how many times its limit a pod may take while it warms up.
const coldFactor = 10

// latency is the signal for slow requests. It tests the mean, which is exact however wide the buckets
// are, and the slow tail, which it counts only at a bucket's bound.
type latency struct {
	// Warm and Cold are the canary's requests so far, and Stable those beside the warm ones.
	Warm   tally `json:"warm,omitzero"`
	Cold   tally `json:"cold,omitzero"`
	Stable tally `json:"stable,omitzero"`
	// Since is when the canary's first request was timed.
	Since time.Time `json:"since,omitzero"`
	// Lesson is what later releases can learn from this one.
	Lesson   lesson   `json:"lesson,omitzero"`
	Episodes episodes `json:"episodes,omitempty"`
}

func (s *latency) judge(c *comparison) verify.Report {
	report := verify.Report{Signal: verifyspec.Latency, Outcome: verify.Clear}
	routes, rule := c.usual.secondsByRoute(), c.latencyRule(verifyspec.Latency)
	usual := routes.sum()
	if usual.mean() == 0 {
		report.Outcome, report.Summary = verify.Skipped, "the request metrics hold no durations"
		return report
	}
	warm := test{rule: rule, canary: forUsualMix(c.warm, routes), stable: forUsualMix(c.stable, routes), usual: usual, unit: verify.Seconds, describe: c.describeMean("")}
	cold, coldRule := warm, rule
	coldRule.factor *= coldFactor
	cold.subject, cold.rule, cold.canary = "warm-up", coldRule, forUsualMix(c.cold, routes)
	if s.Warm, s.Cold = s.Warm.plus(warm.canary).rounded(), s.Cold.plus(cold.canary).rounded(); warm.canary.Requests > 0 {
		s.Stable = s.Stable.plus(warm.stable).rounded()
	}
	if s.Since.IsZero() && s.Warm.Requests+s.Cold.Requests > 0 {
		s.Since = c.Now
	}
	s.note(c, rule, warm.canary.plus(cold.canary), rule.baseline(s.Stable, usual))
	results := s.Episodes.advance(c, verifyspec.Latency, append([]test{warm, cold}, c.tailTest(rule)...))
	if results[0].unit != verify.Seconds && results[1].outcome == results[0].outcome {
		results[0], results[1] = results[1], results[0] // a mean says it more plainly than the tail does
	}
	if accuse(&report, results) {
		return report
	}
	if s.Since.IsZero() {
		report.Outcome, report.Summary = verify.Skipped, "none of the canary's requests was timed"
		return report
	}

	const convincing = 15
	stable, seen := rule.baseline(s.Stable, usual), s.Warm
	if s.Warm.Requests < convincing {
		seen = s.Warm.plus(s.Cold)
	}
	least := rule.detectable(seen, stable, c.chance/float64(len(results)))
	report.Sides = sides(seen.mean(), stable.mean(), least, verify.Seconds)
	report.Summary = fmt.Sprintf("%.1f times slower would have shown", least/stable.mean())
	if finding := c.drift(s.Warm, stable); finding != nil {
		report.Outcome, report.Summary, report.Findings = verify.Doubt, "", []verify.Finding{*finding}
	}
	if s.Warm.Requests < convincing && s.Cold.mean() > rule.limit(stable.mean()) && c.Now.Sub(s.Since) < c.part(1.6, 20*time.Second) {
		report.Outcome = verify.Early
		report.Summary = fmt.Sprintf("the canary has been %.1f times slower, and may be warming up", s.Cold.mean()/stable.mean())
	}
	return report
}

// forUsualMix returns the time that the requests would have taken with the stable pods' usual mix of
// routes. So neither a new route nor a caller of slow routes counts against a pod.
func forUsualMix(reading Reading, usual tallies) tally {
	routes := reading.secondsByRoute()
	var known tally
	var expected float64
	for _, name := range routes.names() {
		if usual[name].mean() > 0 {
			known, expected = known.plus(routes[name]), expected+routes[name].Requests*usual[name].mean()
		}
	}
	// Routes that are named differently in each version cannot be paired.
	if all := routes.sum(); expected == 0 || known.Requests < all.Requests/2 {
		return all
	}
	return tally{known.Amount / expected * usual.sum().mean() * known.Requests, known.Requests}
}

// tailTest counts the canary's requests beyond the first bound that its quantile must not reach. The
// stable pods' are counted from a time that is shorter by the factor that the canary is allowed.
func (c *comparison) tailTest(rule durationRule) []test {
	usual, canary, quantile := c.usual.histogram(), c.warm.histogram(), numberOr(c.body.Quantile, defaultQuantile)
	if usual.total()*(1-quantile) < 1 {
		return nil
	}
	bounds, usualQuantile := canary.bounds, usual.quantile(quantile)
	if canary.total() == 0 {
		bounds = usual.bounds
	}
	i, _ := slices.BinarySearch(bounds, rule.limit(usualQuantile))
	bound := bounds[i]
	if math.IsInf(bound, 1) || usualQuantile <= 0 {
		return nil
	}
	shorter := bound * usualQuantile / rule.limit(usualQuantile)
	return []test{{
		subject: "tail", whole: testID{signal: verifyspec.Latency}, unit: verify.Fraction, rule: shareRule{floor: 1 - quantile, grossExcess: 1, luck: c.shareLuck, leeway: 1},
		canary: canary.slower(bound), stable: c.stable.histogram().slower(shorter), usual: usual.slower(shorter),
		describe: func(r result) string {
			return fmt.Sprintf("%s is slower: %s of %s took over %s, and %s of those of %s over %s",
				c.who, percent(r.seen.mean()), requests(r.seen.Requests), duration(bound), percent(r.baseline), c.them, duration(shorter))
		},
	}}
}
