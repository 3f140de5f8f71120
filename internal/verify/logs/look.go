// Package logs holds the rules of assay/logs: it finds the errors in a log, groups them into kinds,
// and compares how often the canary and the stable pods log each kind. It does no I/O and reads no clock.
package logs

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/verify/workload"
)

// The bounds of one measurement. docs/tasks/verify.md lists them for users.
const (
	mostContainers = 150 // of each side
	mostKinds      = 200
	// mostBytes is shared by all containers, and none gets more than mostBytesEach.
	mostBytes, mostBytesEach = 64 << 20, 8 << 20
	// The first read of the stable pods shares historyLines among them.
	historyLines, mostHistoryEach = 30_000, 5_000
	// sampledPods is how many pods of each side have their start-up compared.
	sampledPods = 10
)

// State is what assay/logs carries from one measurement to the next. The zero value has read nothing.
type State struct {
	Cursors map[string]cursor `json:"cursors,omitempty"`
	Kinds   map[shape]*kind   `json:"kinds,omitempty"`
	Canary  side              `json:"canary"`
	Stable  side              `json:"stable"`
	// Skips counts the reads that met their bound on bytes.
	Skips int `json:"skips,omitempty"`
	// Rotations counts the reads that found a new file, since the kubelet serves no older one.
	Rotations int `json:"rotations,omitempty"`
}

type side struct {
	exposure
	// Starts counts the pods whose start-up was read.
	Starts int `json:"starts,omitempty"`
}

// kind is all that is known of one kind of error.
type kind struct {
	Canary occurrences `json:"canary,omitzero"`
	Stable int         `json:"stable,omitempty"`
	// Squares measures how unevenly the stable pods log it. See sighting.
	Squares int `json:"squares,omitempty"`
	// Overlap counts the stable entries while the canary ran, and Expected is the canary's fair part of as many.
	Overlap  int     `json:"overlap,omitempty"`
	Expected float64 `json:"expected,omitempty"`
	// CanaryStarts and StableStarts count the containers that logged it while they started.
	CanaryStarts int `json:"canaryStarts,omitempty"`
	StableStarts int `json:"stableStarts,omitempty"`
	// Pod is a canary pod that logged it, and Quote the scrubbed line, kept only for a suspect.
	Pod   string `json:"pod,omitempty"`
	Quote string `json:"quote,omitempty"`

	// These last for one measurement.
	newOverlap int
	example    *example
}

func (k *kind) add(other *kind) {
	k.Canary.add(other.Canary)
	k.Stable, k.Squares, k.Overlap, k.Expected = k.Stable+other.Stable, k.Squares+other.Squares, k.Overlap+other.Overlap, k.Expected+other.Expected
	k.CanaryStarts, k.StableStarts = k.CanaryStarts+other.CanaryStarts, k.StableStarts+other.StableStarts
	k.Pod, k.Quote = cmp.Or(k.Pod, other.Pod), cmp.Or(k.Quote, other.Quote)
	k.newOverlap, k.example = k.newOverlap+other.newOverlap, cmp.Or(k.example, other.example)
}

// Look is one measurement. Read all of Stable, then all of Canary, then call Finish.
type Look struct {
	Stable, Canary []*Source

	state                   *State
	config                  verifyspec.Logs
	now                     time.Time
	bytesEach, historyLines int64
	// canarySince is when the oldest canary container started.
	canarySince time.Time
	// stableSince is how far back the stable pods' logs were read. The canary's older lines are left
	// out, since an error that both sides logged then would look new.
	stableSince         time.Time
	canaryPods, leftOut int

	mu              sync.Mutex
	canary, overlap exposure
	started         map[*corev1.Pod]bool
	warmCanary      bool
	fatal           counts
	unread          []unread
}

type unread struct {
	source *Source
	cause  error
}

// Begin plans a measurement of these pods. It changes the state, so after an error, discard that.
func (s *State) Begin(config verifyspec.Logs, canary, stable []corev1.Pod, now time.Time) *Look {
	l := &Look{state: s, config: config, now: now, canarySince: now, started: map[*corev1.Pod]bool{}}
	if s.Kinds == nil {
		s.Kinds = map[shape]*kind{}
	}
	if l.Canary, l.canaryPods = l.sources(canary, true), len(canary); len(l.Canary) == 0 {
		return l
	}
	l.Stable = l.sources(stable, false)
	s.Cursors = map[string]cursor{}
	for _, source := range slices.Concat(l.Canary, l.Stable) {
		s.Cursors[source.key()] = source.cursor
	}
	for _, source := range l.Canary {
		if started := startOf(source.status); started.Before(l.canarySince) {
			l.canarySince = started
		}
	}
	l.bytesEach = int64(min(mostBytes/(len(l.Canary)+len(l.Stable)), mostBytesEach))
	l.historyLines = int64(min(historyLines/max(len(l.Stable), 1), mostHistoryEach))
	return l
}

func (s *Source) key() string { return workload.Key(s.pod, s.status.Name) }

// sources returns the containers that have a log. Past the bound, it keeps those that it was following.
func (l *Look) sources(pods []corev1.Pod, canary bool) []*Source {
	var followed, fresh []*Source
	sampled := l.state.Stable.Starts
	if canary {
		sampled = l.state.Canary.Starts
	}
	for i := range pods {
		pod, unsampled := &pods[i], false
		if workload.Leaving(pod) {
			continue
		}
		for _, status := range workload.Containers(pod, l.config.IgnoreContainers) {
			completed := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 && pod.Status.Phase == corev1.PodRunning &&
				slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == status.Name })
			if startOf(status).Unix() <= 0 || (completed && (!canary || len(l.config.Fatal) == 0)) {
				continue
			}
			source := &Source{look: l, pod: pod, status: status, canary: canary, sampled: sampled < sampledPods}
			var known bool
			if source.cursor, known = l.state.Cursors[source.key()]; known {
				followed = append(followed, source)
			} else {
				fresh = append(fresh, source)
			}
			unsampled = unsampled || (!completed && !source.cursor.StartUpRead)
		}
		if unsampled {
			sampled++
		}
	}
	all := append(followed, fresh...)
	l.leftOut += max(len(all)-mostContainers, 0)
	return all[:min(len(all), mostContainers)]
}

// merge adds what one source has read to the state.
func (l *Look) merge(source *Source, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.unread = append(l.unread, unread{source, err})
		return
	}
	s, c := l.state, &source.counts
	s.Cursors[source.key()] = source.cursor
	if source.cursor.Skipped {
		s.Skips++
	}
	if c.rotated {
		s.Rotations++
	}
	own := &s.Stable
	if source.canary {
		own = &s.Canary
		l.canary.add(c.all)
		l.warmCanary = l.warmCanary || source.pastStartUp()
		if l.fatal.fatal == nil {
			l.fatal.fatal, l.fatal.fatalPattern = c.fatal, c.fatalPattern
		}
		l.fatal.fatalEntries += c.fatalEntries
	} else {
		l.overlap.add(c.overlap)
		l.stableSince = later(l.stableSince, c.cutAt)
	}
	own.add(c.all)
	if c.startUpKnown && !l.started[source.pod] {
		own.Starts, l.started[source.pod] = own.Starts+1, true
	}
	s.addSightings(source)
}

// addSightings adds the errors that one source has read to their kinds.
func (s *State) addSightings(source *Source) {
	sightings := source.counts.kinds
	inOrder := slices.SortedFunc(maps.Keys(sightings), func(a, b shape) int {
		return cmp.Or(sightings[a].lastEntry-sightings[b].lastEntry, cmp.Compare(a, b))
	})
	// A later shape can show that earlier ones are of one kind, so all are placed before any is counted.
	for _, key := range inOrder {
		s.kindOf(key)
	}
	starts, latest := map[*kind]bool{}, map[*kind]*sighting{}
	for _, key := range inOrder {
		seen, k := sightings[key], s.kindOf(key)
		seen.joinBurstOf(latest[k])
		latest[k] = seen
		found := kind{}
		if source.canary {
			found = kind{Canary: seen.warm, Pod: source.pod.Name, example: seen.example}
			// An error of a warming canary counts only if stable pods are known to start without it.
			if s.Stable.Starts > 0 && k.StableStarts == 0 {
				found.Canary.add(seen.warming)
			}
		} else {
			found = kind{Stable: seen.warm.Entries + seen.warming.Entries, Squares: seen.squares, newOverlap: seen.overlap}
		}
		if seen.atStartUp && !starts[k] {
			if starts[k] = true; source.canary {
				found.CanaryStarts = 1
			} else {
				found.StableStarts = 1
			}
		}
		k.add(&found)
	}
}

// kindOf returns the kind that a shape belongs to, which may be new.
func (s *State) kindOf(key shape) *kind {
	if k := s.Kinds[key]; k != nil {
		return k
	}
	known := slices.Sorted(maps.Keys(s.Kinds))
	if i := slices.IndexFunc(known, func(other shape) bool { return other.covers(key) }); i >= 0 {
		return s.Kinds[known[i]]
	}
	key, general := key.generalise(known)
	if !general && len(s.Kinds) >= 5*mostKinds {
		key = otherKinds
	}
	merged := cmp.Or(s.Kinds[key], &kind{})
	for _, other := range known {
		if general && other != key && key.covers(other) {
			merged.add(s.Kinds[other])
			delete(s.Kinds, other)
		}
	}
	s.Kinds[key] = merged
	return merged
}

// Fit folds the rarest kinds into one, until the state takes at most budget bytes or has no more to fold.
func (s *State) Fit(budget int) {
	for limit := mostKinds; limit > 1; limit = limit * 3 / 4 {
		rarest := slices.SortedFunc(maps.Keys(s.Kinds), func(a, b shape) int {
			weight := func(k *kind) int { return k.Stable + k.StableStarts + k.Canary.Entries + k.CanaryStarts }
			return cmp.Or(weight(s.Kinds[a])-weight(s.Kinds[b]), cmp.Compare(a, b))
		})
		for _, key := range rarest[:max(len(rarest)-limit, 0)] {
			if key != otherKinds {
				s.Kinds[otherKinds] = cmp.Or(s.Kinds[otherKinds], &kind{})
				s.Kinds[otherKinds].add(s.Kinds[key])
				delete(s.Kinds, key)
			}
		}
		if jsonvalue.Size(s) <= budget {
			return
		}
	}
}
