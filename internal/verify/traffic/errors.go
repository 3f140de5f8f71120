package traffic

import (
	"fmt"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
)

// serverErrors is the signal for the share of requests that fail. Warming up excuses none.
type serverErrors struct {
	// Canary and Stable are all requests so far, outside outages.
	Canary   tally    `json:"canary,omitzero"`
	Stable   tally    `json:"stable,omitzero"`
	Episodes episodes `json:"episodes,omitempty"`
}

// sharedOutage reports whether both sides fail so many requests that the look shows nothing of the canary.
func (c *comparison) sharedOutage() bool {
	level := min(max(3*c.usual.failures().sum().mean(), 0.1), 0.9)
	canary, stable := c.canary.failures().sum(), c.stable.failures().sum()
	return min(canary.mean(), stable.mean()) > level && stable.Amount > 1
}

func (s *serverErrors) judge(c *comparison) verify.Report {
	rule := c.errorRule(verifyspec.Errors)
	t := test{rule: rule, canary: c.canary.failures().sum(), stable: c.stable.failures().sum(), usual: c.usual.failures().sum(), unit: verify.Fraction,
		describe: c.describeShare("", "server errors")}
	if !c.sharedOutage() {
		s.Canary, s.Stable = s.Canary.plus(t.canary), s.Stable.plus(t.stable)
	}
	report := verify.Report{Signal: verifyspec.Errors, Outcome: verify.Clear}
	if accuse(&report, s.Episodes.advance(c, verifyspec.Errors, []test{t})) {
		return report
	}
	if s.Canary.Requests == 0 {
		return report
	}
	stable := rule.baseline(s.Stable, t.usual).mean()
	least := rule.detectable(s.Canary.Requests, s.Stable, t.usual, c.chance)
	report.Sides = sides(s.Canary.mean(), stable, least, verify.Fraction)
	report.Summary = fmt.Sprintf("%s: more than %s extra errors would have shown", requests(s.Canary.Requests), percent(least-stable))
	if least >= 1 {
		report.Summary = requests(s.Canary.Requests) + ", too few to show errors"
	}
	return report
}

// judgeAlone is for a canary with nothing to be compared with. Many errors are then a question for a person.
func (s *serverErrors) judgeAlone(c *comparison, why string) verify.Report {
	const tolerable = 0.05
	rule := shareRule{slack: tolerable, grossExcess: 0.15, leeway: c.Signals.Leeway(verifyspec.Errors)}
	t := test{rule: rule, canary: c.canary.failures().sum(), usual: tally{Requests: 1000}, unit: verify.Fraction,
		describe: func(r result) string {
			return fmt.Sprintf("%s answered %s of %s with server errors, and %s", c.who, percent(r.seen.mean()), requests(r.seen.Requests), why)
		}}
	report := verify.Report{Signal: verifyspec.Errors, Outcome: verify.Skipped, Summary: why}
	if accuse(&report, s.Episodes.advance(c, verifyspec.Errors, []test{t})) && report.Outcome == verify.Harm {
		report.Outcome = verify.Doubt
	}
	return report
}
