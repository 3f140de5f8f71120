package logs

import (
	"strings"
	"time"
)

const (
	// A burst is one kind of error repeated within burstGap entries, for at most burstTime and
	// burstSize entries. It probably has one cause, such as a request that is retried,
	// so it counts as one piece of evidence.
	burstGap, burstSize = 3, 50
	burstTime           = 10 * time.Second
	// bucket is the span over which the unevenness of a stable pod's errors is measured.
	bucket = 10 * time.Second
	// mostKindsPerRead bounds the memory that one container's log can take.
	mostKindsPerRead = 500
	exampleBytes     = 3 << 10
)

// exposure is how much of a side was watched.
type exposure struct {
	// Seconds adds up the time of all containers.
	Seconds float64 `json:"seconds,omitempty"`
	// Entries counts all entries, and Routine those that are no errors, which stand in for traffic.
	Entries int `json:"entries,omitempty"`
	Routine int `json:"routine,omitempty"`
}

func (e *exposure) add(other exposure) {
	e.Seconds, e.Entries, e.Routine = e.Seconds+other.Seconds, e.Entries+other.Entries, e.Routine+other.Routine
}

// counts is what one read of one container found.
type counts struct {
	// overlap is the part of all since the canary started.
	all, overlap exposure
	kinds        map[shape]*sighting
	fatal        *example
	fatalPattern string
	fatalEntries int

	startUpKnown, rotated bool
	// cutAt is the time of the oldest line, if there were older ones that were not asked for.
	cutAt time.Time
}

// example is an entry as it was logged. It is not scrubbed, so it is never stored.
type example struct{ pod, summary, text string }

func (s *Source) example(e *entry) *example {
	summary := e.summary()
	return &example{pod: s.pod.Name, summary: strings.Clone(summary[:min(len(summary), exampleBytes)]), text: strings.Clone(e.text[:min(len(e.text), exampleBytes)])}
}

// occurrences counts entries, and the bursts that they came in.
type occurrences struct {
	Entries int `json:"entries,omitempty"`
	Bursts  int `json:"bursts,omitempty"`
}

func (o *occurrences) add(other occurrences) {
	o.Entries, o.Bursts = o.Entries+other.Entries, o.Bursts+other.Bursts
}

// sighting is one kind of error in one read.
type sighting struct {
	warming, warm occurrences
	overlap       int
	// squares is the sum of the squares of the counts in each bucket.
	squares   int
	atStartUp bool
	example   *example

	burstAt, bucketAt            time.Time
	lastEntry, inBurst, inBucket int
}

func (s *Source) sighting(e *entry) *sighting {
	key := shapeOf(e.message + " " + e.exception)
	if s.counts.kinds[key] == nil && len(s.counts.kinds) >= mostKindsPerRead {
		key = otherKinds
	}
	if s.counts.kinds[key] == nil {
		s.counts.kinds[key] = &sighting{}
		if s.canary {
			s.counts.kinds[key].example = s.example(e)
		}
	}
	return s.counts.kinds[key]
}

func (s *Source) count(e *entry) {
	config, c := s.look.config, &s.counts
	if (e.failure || len(config.Fatal) > 0) && matchesAny(config.Ignore, e.text) {
		return
	}
	for _, pattern := range config.Fatal {
		if s.canary && pattern.MatchString(e.text) {
			if c.fatal == nil {
				c.fatal, c.fatalPattern = s.example(e), pattern.String()
			}
			c.fatalEntries++
			return
		}
	}
	ready := time.Unix(s.cursor.Ready, 0)
	if s.cursor.Ready == 0 || e.at.Before(ready) || e.at.Before(s.floor()) {
		return
	}
	one, overlaps := exposure{Entries: 1}, !e.at.Before(s.look.canarySince)
	if !e.failure {
		one.Routine = 1
	}
	if c.all.add(one); overlaps {
		c.overlap.add(one)
	}
	if e.failure {
		s.sighting(e).note(e.at, c.all.Entries, e.at.Before(ready.Add(warmUp)), overlaps)
	}
}

func (k *sighting) note(at time.Time, position int, warming, overlaps bool) {
	counter := &k.warm
	if warming {
		counter = &k.warming
	}
	counter.Entries++
	// A program that waits for something at start-up repeats one error for seconds.
	if k.inBurst == 0 || k.inBurst >= burstSize || position-k.lastEntry > burstGap || (!warming && at.Sub(k.burstAt) >= burstTime) {
		counter.Bursts++
		k.burstAt, k.inBurst = at, 0
	}
	k.inBurst, k.lastEntry = k.inBurst+1, position
	if at.Sub(k.bucketAt) >= bucket {
		k.bucketAt, k.inBucket = at, 0
	}
	k.squares += 2*k.inBucket + 1
	k.inBucket++
	if overlaps {
		k.overlap++
	}
}

// joinBurstOf counts one burst for two shapes of a kind that follow each other closely, as when a
// single incident is logged with a different name each time.
func (k *sighting) joinBurstOf(before *sighting) {
	if before == nil || k.lastEntry-k.inBurst-before.lastEntry >= burstGap || k.burstAt.Sub(before.burstAt) >= burstTime {
		return
	}
	if k.burstAt = before.burstAt; k.warm.Bursts > 0 && before.warm.Entries > 0 {
		k.warm.Bursts--
	} else if k.warming.Bursts > 0 && before.warming.Entries > 0 {
		k.warming.Bursts--
	}
}
