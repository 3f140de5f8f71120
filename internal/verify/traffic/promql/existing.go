package promql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A search writes the queries for whether some metrics have series in the place of m. The reply marks
// each that has with the prefix and its name.
type search func(m metric, names []string, prefix string) []string

// byPattern takes one selector for all names. They must have no dots.
func byPattern(m metric, names []string, prefix string) []string {
	selector := m.selector("", append(m.place(m.side.Sample), notQuantile, matcher{"__name__", "=~", strings.Join(names, "|")}))
	return []string{fmt.Sprintf(`label_replace(count by (__name__) (%s), %q, %q, "__name__", "(.+)")`, selector, partLabel, prefix+"$1")}
}

func byName(m metric, names []string, prefix string) (parts []string) {
	for _, name := range names {
		parts = append(parts, marked(prefix+name, "count("+m.selector(name, append(m.place(m.side.Sample), notQuantile))+")"))
	}
	return parts
}

// existing returns the candidates that have series of their side.
func (s Source) existing(ctx context.Context, all []metric, at time.Time, queries search) (existing []metric, err error) {
	counterName := func(m metric) string { return cmp.Or(m.counter, m.histogramName()+"_"+count) }
	// The candidates that spell their place alike are searched together, under the number of the first.
	firsts, places, names := make([]int, len(all)), make([][]matcher, len(all)), map[int][]string{}
	for i, m := range all {
		places[i] = m.place(m.side.Sample)
		firsts[i] = slices.IndexFunc(places, func(place []matcher) bool { return slices.Equal(place, places[i]) })
		names[firsts[i]] = append(names[firsts[i]], counterName(m), m.histogramName())
	}
	prefix := func(first int) string { return fmt.Sprint(first, " ") }
	var parts []string
	for _, first := range slices.Sorted(maps.Keys(names)) {
		parts = append(parts, queries(all[first], slices.Compact(slices.Sorted(slices.Values(names[first]))), prefix(first))...)
	}
	reply, err := s.askAll(ctx, parts, at)
	seen := map[string]bool{}
	for _, series := range reply {
		seen[series.Labels[partLabel]] = true
	}
	for i, m := range all {
		if m.mayBeNative = seen[prefix(firsts[i])+m.histogramName()]; m.mayBeNative || seen[prefix(firsts[i])+counterName(m)] {
			existing = append(existing, m)
		}
	}
	return existing, err
}
