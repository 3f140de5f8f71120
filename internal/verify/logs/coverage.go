package logs

import (
	"fmt"
	"math"
	"slices"

	"github.com/assay/assay/internal/verify/logs/tally"
)

// A defect shows only once its code has run. So a canary that has not yet done the kinds of work that the
// stable pods usually do is watched for longer, up to coverageWatches times the usual watch.
const (
	coverageWatches = 1.7
	// A kind is usual if a stable pod logs it at least once in usualWithin watches, and they have leastUsual times in all.
	usualWithin, leastUsual = 4, 3
	// mostMissing is the part of the usual kinds that a canary may lack, since a release can drop or reword some.
	mostMissing = 0.1
)

// coverage is which kinds of routine line each side has logged.
type coverage struct {
	// Stable counts, for each kind, the seconds in which a stable pod logged it, up to 255.
	Stable []uint8          `json:"stable,omitempty"`
	Canary tally.Activities `json:"canary,omitzero"`
}

func (c *coverage) noteStable(seconds []tally.Second) {
	for i := range seconds {
		for kind := range seconds[i].Activities.All {
			if c.Stable == nil {
				c.Stable = make([]uint8, tally.ActivityKinds)
			}
			c.Stable[kind] = min(c.Stable[kind], math.MaxUint8-1) + 1
		}
	}
}

func (c *coverage) noteCanary(seconds []tally.Second) {
	for i := range seconds {
		c.Canary.Join(&seconds[i].Activities)
	}
}

// uncovered says what the canary has yet to do, or returns "" if that is no reason to wait.
func (l *look) uncovered() string {
	longEnough := func(c *container) bool {
		return c.cursor.Ready != 0 && float64(l.now-c.cursor.Ready) >= coverageWatches*float64(l.watch)
	}
	if l.Share() == 0 || slices.ContainsFunc(l.canary, longEnough) {
		return ""
	}
	usual, done := 0, 0
	for _, p := range l.programs {
		least := min(max(p.stableExposure(noSlot).Seconds/(usualWithin*l.watch), leastUsual), math.MaxUint8)
		for kind, count := range p.Coverage.Stable {
			if int64(count) < least {
				continue
			}
			if usual++; p.Coverage.Canary.Has(kind) {
				done++
			}
		}
	}
	if float64(usual-done) <= mostMissing*float64(usual) {
		return ""
	}
	return fmt.Sprintf("the canary has logged only %d of the %d kinds of routine line that the stable pods usually do", done, usual)
}
