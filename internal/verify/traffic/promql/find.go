// Package promql reads request metrics from Prometheus for the package traffic. It knows the families
// of metrics, writes their queries and reads the replies. It judges nothing.
package promql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/verify/traffic"
)

// Source is a traffic.Source, made of a function that sends an instant query. That must turn a native
// histogram in a reply into the series of a classic one.
type Source func(ctx context.Context, query string, at time.Time) ([]judge.Series, error)

// candidates returns each way in which the side's requests may be counted.
func candidates(side traffic.Side, name string, dotted bool) (all []metric) {
	for _, f := range families {
		keys := []string{f.key()}
		if dotted {
			keys = f.dotted
		}
		for _, key := range keys {
			m := metric{family: f, side: side, series: traffic.Series{Family: f.name, Metric: key, Dotted: dotted, ByService: f.services != nil}}
			for spelling := range m.spellings() {
				if m.series.Spelling = spelling; name == "" || name == f.name {
					all = append(all, m)
				}
			}
		}
	}
	return all
}

// refusal is the error of a server that has answered.
type refusal interface {
	error
	StatusCode() int
}

// Find first asks which metrics exist at all, and then what those have counted.
func (s Source) Find(ctx context.Context, side traffic.Side, family string, at time.Time) ([]traffic.Found, error) {
	plain := candidates(side, family, false)
	existing, err := s.existing(ctx, plain, at, byPattern)
	if _, refused := errors.AsType[refusal](err); refused || (err == nil && len(existing) == 0) {
		// Some hosted servers match no pattern for names. This way takes some 200 selectors.
		existing, err = s.existing(ctx, plain, at, byName)
	}
	if err != nil {
		return nil, err
	}
	found, err := s.counted(ctx, existing, at)
	if err == nil && len(found) == 0 {
		// A server older than Prometheus 3 refuses this query, and holds no such names.
		existing, _ = s.existing(ctx, candidates(side, family, true), at, byName)
		found, _ = s.counted(ctx, existing, at)
	}
	return found, err
}

// What a probe asks for.
const (
	probeCounter = "counter"
	probeTimed   = "timed"
	probeNative  = "native"
)

func (m metric) asNative() metric {
	m.series.Native = true
	return m
}

// counted asks what the metrics have counted.
func (s Source) counted(ctx context.Context, all []metric, at time.Time) ([]traffic.Found, error) {
	var probes []string
	// replies holds each metric's series, by what was asked for.
	replies := make([]map[string][]judge.Series, len(all))
	for i, m := range all {
		replies[i] = map[string][]judge.Series{}
		for what, query := range m.probes() {
			probes = append(probes, marked(fmt.Sprint(i, " ", what), query))
		}
	}
	reply, err := s.askAll(ctx, slices.Sorted(slices.Values(probes)), at)
	if err != nil {
		return nil, err
	}
	for _, series := range reply {
		number, what, _ := strings.Cut(series.Labels[partLabel], " ")
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(all) && series.Value > 0 {
			replies[i][what] = append(replies[i][what], series)
		}
	}
	return foundIn(all, replies), nil
}

// probes returns the metric's queries, by what each asks for.
func (m metric) probes() map[string]string {
	scope := m.scope(m.side.Sample)
	byStatus := func(c counter) string { return fmt.Sprintf("sum by (%s) (%s)", m.list(m.statuses...), c) }
	queries := map[string]string{probeCounter: byStatus(m.requests(scope)), probeTimed: byStatus(m.part(count, scope))}
	if m.mayBeNative {
		queries[probeNative] = byStatus(m.asNative().part(count, scope))
	}
	return queries
}

// countWithStatus counts the requests that have one of the family's status labels. Others could never show an error.
func (m metric) countWithStatus(reply []judge.Series) (requests float64) {
	for _, series := range reply {
		if slices.ContainsFunc(m.statuses, func(label string) bool { return series.Labels[m.label(label)] != "" }) {
			requests += series.Value
		}
	}
	return requests
}

// foundIn prefers, of two entries with one counter, the one whose histogram exists.
func foundIn(all []metric, replies []map[string][]judge.Series) (found []traffic.Found) {
	last := -1
	for i, m := range all {
		f := traffic.Found{Series: m.series, Requests: m.countWithStatus(replies[i][probeCounter])}
		classic := len(replies[i][probeTimed]) > 0
		f.Native, f.HasRoutes = !classic && len(replies[i][probeNative]) > 0, len(m.routes) > 0
		if f.Native && m.counter == "" {
			f.Requests = m.countWithStatus(replies[i][probeNative])
		}
		switch {
		case f.Requests == 0:
		case last < 0 || m.counter == "" || all[last].counter != m.counter || all[last].histogram == m.histogram:
			found, last = append(found, f), i
		case classic || f.Native:
			found[len(found)-1], last = f, i
		}
	}
	return found
}
