package traffic

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
)

// lesson is what one good release has shown of the service's latency.
type lesson struct {
	// Stable and Canary are the mean seconds of warm pods.
	Stable float64 `json:"stable,omitempty"`
	Canary float64 `json:"canary,omitempty"`
	// Scatter is how far pods differed, as scatterOf gives it.
	Scatter tally `json:"scatter,omitzero"`
	// WarmUp is the seconds from the canary's first request until it was no longer slow. Nil is not known.
	WarmUp *float64 `json:"warmUp,omitempty"`
}

// experience is what the watcher keeps of all lessons. Zero is not known.
type experience struct {
	// Spread takes the place of the usual one for latency.
	Spread float64 `json:"spread,omitempty"`
	// WarmUp is how long a pod may be slow.
	WarmUp time.Duration `json:"warmUp,omitempty"`
	// Earlier is the mean latency before the last Releases releases, and Slowed the product of what each of them added.
	Earlier  float64 `json:"earlier,omitempty"`
	Slowed   float64 `json:"slowed,omitempty"`
	Releases int     `json:"releases,omitempty"`
}

// leastLessons is how many releases it takes to change a default.
const leastLessons = 3

// note updates the lesson with one look's requests of the canary.
func (s *latency) note(c *comparison, rule durationRule, look, stable tally) {
	const fewest = 5
	if s.Lesson.WarmUp == nil && look.Requests >= fewest && look.mean() <= rule.limit(stable.mean()) {
		s.Lesson.WarmUp = new(math.Round(c.Now.Sub(s.Since).Seconds()))
	}
	if s.Warm.Requests < fewest || s.Warm.mean() <= 0 {
		return
	}
	// The canary is one more pod, whose difference is its luck if the release is a good one.
	difference := math.Pow(math.Log(s.Warm.mean()/stable.mean()), 2) - c.latencyNoise(s.Warm) - c.latencyNoise(stable)
	scatter := scatterOf(c.usual.secondsByPod(), c.latencyNoise).plus(tally{difference / c.concentration, 1})
	s.Lesson.Stable, s.Lesson.Canary, s.Lesson.Scatter = rounded(stable.mean()), rounded(s.Warm.mean()), scatter.rounded()
}

// Lesson returns what this release has shown of the service's latency.
func (w *Watcher) Lesson() json.RawMessage {
	if w.Latency.Lesson.Stable == 0 {
		return nil
	}
	text, _ := json.Marshal(w.Latency.Lesson) // a number that is not finite gives none
	return text
}

// Learn takes the pods' spread, the length of a warm-up and the earlier latency from the last good releases.
func (w *Watcher) Learn(texts []json.RawMessage) {
	var stables, warmUps []float64
	scatter, slowed := tally{assumedPods * usualLatencySpread * usualLatencySpread, assumedPods}, 1.0
	for _, text := range texts {
		var l lesson
		if json.Unmarshal(text, &l) != nil || l.Stable <= 0 || l.Canary <= 0 || l.Scatter.Requests <= 0 {
			continue
		}
		// The same stable pods can be in several releases, so one counts for a few pods at most.
		stables, scatter, slowed = append(stables, l.Stable), scatter.plus(l.Scatter.times(min(assumedPods/l.Scatter.Requests, 1))), slowed*l.Canary/l.Stable
		if l.WarmUp != nil {
			warmUps = append(warmUps, *l.WarmUp)
		}
	}
	if len(stables) < leastLessons {
		return
	}
	// Beyond the widest spread, a canary that is three times slower would pass for luck.
	const leastSpread, mostSpread = 0.1, 0.22
	oldest := slices.Sorted(slices.Values(stables[len(stables)-leastLessons:]))
	w.Known = experience{
		Spread:  rounded(min(math.Sqrt(max(scatter.mean(), leastSpread*leastSpread)), mostSpread)),
		Earlier: oldest[leastLessons/2], Slowed: rounded(slowed), Releases: len(stables),
	}
	if len(warmUps) >= leastLessons {
		w.Known.WarmUp = time.Duration(45+1.1*min(slices.Max(warmUps), 3600)) * time.Second
	}
}

// warmUp is for how long a pod may be slow after its first request: three minutes by default.
func (c *comparison) warmUp() time.Duration {
	if c.known.WarmUp == 0 {
		return c.part(warmUpPart, 0)
	}
	return min(c.known.WarmUp, c.part(2*warmUpPart, 0))
}

// drift finds a service that has become far slower in steps that each passed. The releases themselves
// must have added much of that, since load and data make a service slower too.
func (c *comparison) drift(warm, stable tally) *verify.Finding {
	const subject, slower, byReleases, fewest = "drift", 2, 1.5, 30
	if c.known.Earlier == 0 || warm.Requests < fewest {
		return nil
	}
	leeway := c.Signals.Leeway(verifyspec.Latency)
	limit := max(c.known.Earlier*slower*leeway*math.Exp(c.latencyLuck/2+2*math.Sqrt(c.latencyNoise(warm))), c.known.Earlier+negligibleSeconds)
	both := sides(warm.mean(), c.known.Earlier, limit, verify.Seconds)
	// A canary that is slow by itself is for the other tests, which can fail it.
	alone := warm.mean() > c.latencyRule(verifyspec.Latency).limit(stable.mean())
	if alone || warm.mean() <= limit || c.known.Slowed*warm.mean()/stable.mean() <= byReleases*leeway || c.Accepts(verifyspec.Latency, subject, both) {
		return nil
	}
	return &verify.Finding{Subject: subject, Sides: both, Text: fmt.Sprintf("the service has become %.1f times slower over %d releases: %s takes %s on average, and earlier pods took %s",
		warm.mean()/c.known.Earlier, c.known.Releases+1, c.who, duration(warm.mean()), duration(c.known.Earlier))}
}
