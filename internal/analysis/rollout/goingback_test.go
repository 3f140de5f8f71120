package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAReturnToARecentlyStableRevisionGoesBack(t *testing.T) {
	today := time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)
	left := func(stable string, daysAgo int, goingBack bool) PastRun {
		return PastRun{Departure: Departure{Stable: stable, GoingBack: goingBack}, Until: today.AddDate(0, 0, -daysAgo)}
	}
	var r Rollout
	r.Status.StableRS = "v3"
	for name, test := range map[string]struct {
		past []PastRun
		want bool
	}{
		"the revision before":                {[]PastRun{left("v1", 0, false)}, true},
		"the one before that":                {[]PastRun{left("v1", 6, false), left("v2", 1, false)}, true},
		"one that was aborted, never stable": {[]PastRun{left("v0", 0, false)}, false},
		"one that was stable long ago":       {[]PastRun{left("v1", 8, false)}, false},
		"one that people went back from":     {[]PastRun{left("v1", 1, true), left("v1", 2, false)}, false},
		"and that was released again":        {[]PastRun{left("v1", 2, true), left("v1", 1, false)}, true},
		"no history":                         {nil, false},
	} {
		assert.Equal(t, Departure{Stable: "v3", Canary: "v1", GoingBack: test.want}, r.DepartureOf("v1", test.past, today), name)
	}
}
