package logs

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/logs/tally"
)

// past is what good releases have shown of a program's rare errors. It holds no word of a log.
type past struct {
	// Seconds adds up the time of all containers that were watched.
	Seconds int64 `json:"s"`
	// Errors and Traces hold the entries and episodes of each kind, by its id.
	Errors map[string][2]int `json:"e,omitempty"`
	Traces map[string][2]int `json:"t,omitempty"`
}

func (p *past) kinds(trace bool) map[string][2]int {
	kinds := &p.Errors
	if trace {
		kinds = &p.Traces
	}
	if *kinds == nil {
		*kinds = map[string][2]int{}
	}
	return *kinds
}

// Lesson returns the errors that were rare in this release, on either side. A frequent one is left out:
// the next stable pods will show it, or else it was fixed and must not come back unnoticed.
func (w *Watcher) Lesson() json.RawMessage {
	const fewEpisodes, rareEvery = 3, 900
	for mostEach := 60; mostEach > 0; mostEach /= 2 {
		lesson := map[string]past{}
		for name, p := range w.programs {
			shown, kept := past{Seconds: p.Canary.Seconds + p.stableExposure(noSlot).Seconds}, 0
			for _, k := range p.Errors.all() {
				stable := k.stableCounts(noSlot)
				entries, episodes := stable.entries()+k.Canary, stable.episodes()+min(k.Canary, max(k.Streak.Episodes, 1))
				if k.key != tally.OtherKinds && entries > 0 && episodes <= max(fewEpisodes, int(shown.Seconds/rareEvery)) && kept < mostEach {
					shown.kinds(k.Trace)[k.key.ID()], kept = [2]int{entries, episodes}, kept+1
				}
			}
			lesson[name] = shown
		}
		if text, err := json.Marshal(lesson); err == nil && len(text) <= verify.MostLessonBytes {
			return text
		}
	}
	return nil
}

// Learn adds up the lessons, and keeps the kinds that are most likely to come again.
func (w *Watcher) Learn(lessons []json.RawMessage) {
	const mostEach = 50
	for _, text := range lessons {
		var lesson map[string]past
		if json.Unmarshal(text, &lesson) != nil {
			continue
		}
		for name, shown := range lesson {
			w.Programs[name] = cmp.Or(w.Programs[name], &program{})
			known := &w.Programs[name].Past
			known.Seconds += max(shown.Seconds, 0)
			for _, trace := range []bool{false, true} {
				for id, c := range shown.kinds(trace) {
					if sum := known.kinds(trace)[id]; c[0] > 0 && c[1] > 0 {
						known.kinds(trace)[id] = [2]int{sum[0] + c[0], sum[1] + c[1]}
					}
				}
			}
		}
	}
	for _, p := range w.Programs {
		for _, kinds := range []map[string][2]int{p.Past.Errors, p.Past.Traces} {
			ids := slices.SortedFunc(maps.Keys(kinds), func(a, b string) int { return cmp.Or(kinds[b][1]-kinds[a][1], cmp.Compare(a, b)) })
			for _, id := range ids[min(len(ids), mostEach):] {
				delete(kinds, id)
			}
		}
	}
}

// IsZero keeps an empty past out of the memory.
func (p past) IsZero() bool { return p.Seconds == 0 }

// remembered returns how often good releases logged a kind.
func (p past) remembered(id string) counts {
	c := cmp.Or(p.Errors[id], p.Traces[id])
	return counts{c[0], c[1], c[0] * c[0] / max(c[1], 1)}
}

// withPast stretches the stable pods' exposure over the time that good releases were watched.
func (p *program) withPast(stable exposure) exposure {
	if stable.Seconds > 0 {
		stable.Routine += stable.Routine * p.Past.Seconds / stable.Seconds
		stable.Seconds += p.Past.Seconds
	}
	return stable
}
