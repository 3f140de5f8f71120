package releases

import (
	"math"
	"math/rand/v2"
	"time"
)

// Staged is a recorded release: one canary pod beside stable ones, minute by minute from the canary's first.
type Staged struct {
	Bad    bool
	Canary []Minute
	Stable [][]Minute
}

// Minute is what one pod did in a minute. Success, CPU and Memory are in percent, and Latency in seconds.
type Minute struct{ Success, CPU, Memory, Latency float64 }

// minute returns the recorded minute at a time. The first and the last one also stand for what lies outside.
func (p *Pod) minute(at time.Time) Minute {
	return p.minutes[min(max(int(at.Sub(p.world.live)/time.Minute), 0), len(p.minutes)-1)]
}

func (p *Pod) recordedUsage(at time.Time) Usage {
	minute := p.minute(at)
	return Usage{Memory: minute.Memory / 100 * MemoryLimit, CPU: minute.CPU / 100 * CPULimit}
}

// Play replays the release with each pod at a rate of requests, which the recording lacks. The requests'
// latencies are log-normal around the recorded one. The Rollout pauses for five minutes or, with whole,
// for nearly all of the recording. A release that has no ending by the end of the recording is Held.
func (s Staged) Play(rate float64, whole bool, seed uint64) (Result, error) {
	service := Service{Name: "recorded", Stable: len(s.Stable), Canary: 1, Rate: rate, Buckets: prometheusBuckets, Routes: 8, Format: logfmt, Lines: 0.3}
	w := NewWorld(service, Change{apply: func(*World) {}}, seed)
	for i, minutes := range append([][]Minute{s.Canary}, s.Stable...) {
		pod := w.Pods()[i]
		pod.minutes = minutes
		pod.replies = append(pod.replies, func(at time.Time, r *reply, random *rand.Rand) {
			minute := pod.minute(at)
			if r.status, r.seconds = ok, minute.Latency*math.Exp(0.5*random.NormFloat64()); 100*random.Float64() >= minute.Success {
				r.status = serverError
			}
		})
	}
	end := w.live.Add(time.Duration(len(s.Canary)) * time.Minute)
	release := Release{Sources: w.sources(), Clock: &w.Now, Begins: Start, PauseEnds: w.live.Add(watch), Background: true}
	if whole {
		release.PauseEnds = Start.Add(min(end.Sub(Start), horizon) - 2*time.Minute)
	}
	result, err := release.Play()
	if Start.Add(result.After).After(end) {
		result.Ending = Held
	}
	return result, err
}
