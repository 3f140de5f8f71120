package promql

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/verify/traffic"
)

const (
	// mostCells bounds each part of a reply that has routes. Its smallest series are left out.
	mostCells = 2000
	// memory is for how long a series may have been missing, as in a failed scrape, and still go on from where it was.
	memory = 10 * time.Minute
)

// The parts of a reading.
const (
	partTotals  = "totals"
	partRoutes  = "routes"
	partSeconds = "seconds"
	partTimed   = "timed"
	partBuckets = "buckets"
	partAge     = "age"
	// earlier marks a series' value at the start of the window, within a part.
	earlier = "earlier"
)

func milliseconds(d time.Duration) string { return fmt.Sprintf("%dms", max(d.Milliseconds(), 1)) }

// increase is the exact growth of the series within a window, summed by some labels. The function increase() would
// not do: it misses a series that is born with its first error, and extrapolates. A series that is new or has
// fallen counts from zero. A small dip is a lagging replica, and can make a sum negative.
func (m metric) increase(counterIn func([]matcher) counter, pods string, window time.Duration, by []string) string {
	last := func(matchers []matcher, span time.Duration, offset string) string {
		c := counterIn(matchers)
		vector := fmt.Sprintf("last_over_time(%s[%s]%s)", c.selector, milliseconds(span), offset)
		if c.function != "" {
			vector = c.of(c.selector + offset) // older servers lose a native histogram in last_over_time
		}
		if m.services != nil {
			return vector
		}
		// A pod is scraped once for each Service in front of it, and those change during a release.
		return fmt.Sprintf("max without (job, service) (%s)", vector)
	}
	// The server compiles each selector's patterns anew, so it gets those against probes only where it must apply them.
	scope := slices.DeleteFunc(m.scope(pods), func(c matcher) bool { return c.excludesProbes() && slices.Contains(by, c.label) })
	now, before := last(scope, window, ""), last(m.withProbes(pods), memory, " offset "+milliseconds(window))
	// The sum does the subtracting. An operator would drop the new series, and finding those takes one more selector.
	return fmt.Sprintf("sum by (%s) (%s or %s)", m.list(by...), now, marked(earlier, fmt.Sprintf("-(%s <= 1.1 * %s)", before, now)))
}

// Read asks for all parts in one query if they fit, so that a scrape shows in all of them or in none.
func (s Source) Read(ctx context.Context, q traffic.Query) (reading traffic.Reading, err error) {
	totals, known := metricOf(q.Totals, q.Side)
	if !known {
		return traffic.Reading{}, nil
	}
	routes, detailed := metricOf(q.Routes, q.Side)
	at := q.To.Truncate(time.Millisecond)
	window := at.Sub(q.From)
	grown := func(m metric, counterIn func([]matcher) counter, pods string, by ...string) string {
		return m.increase(counterIn, pods, window, append([]string{m.podLabel()}, by...))
	}
	histogram := func(m metric, part string) func([]matcher) counter {
		return func(matchers []matcher) counter { return m.part(part, matchers) }
	}
	largest := func(query string) string { return fmt.Sprintf("topk(%d, %s > 0)", mostCells, query) }
	detailed = detailed && !q.TotalsOnly
	routesAddUp := detailed && q.Routes.HasRoutes && q.Routes == q.Totals && q.Sample == q.Pods
	var parts []string
	if !routesAddUp {
		parts = append(parts, marked(partTotals, grown(totals, totals.requests, q.Pods, totals.statuses...)+" > 0"))
	}
	if detailed {
		stamps := "timestamp(" + totals.requests(totals.withProbes(q.Pods)).selector + ")"
		if q.Routes != q.Totals {
			stamps += " or timestamp(" + routes.requests(routes.withProbes(q.Sample)).selector + ")"
		}
		parts = append(parts,
			marked(partAge, "time() - max("+stamps+")"),
			marked(partSeconds, largest(grown(routes, histogram(routes, sum), q.Sample, routes.routes...))),
			marked(partTimed, largest(grown(routes, histogram(routes, count), q.Sample, routes.routes...))))
		if q.Routes.HasRoutes {
			parts = append(parts, marked(partRoutes, largest(grown(routes, routes.requests, q.Sample, slices.Concat(routes.routes, routes.statuses)...))))
		}
		if !q.Totals.Native {
			parts = append(parts, marked(partBuckets, grown(totals, histogram(totals, bucket), q.Sample, "le")))
		}
	}
	reply, err := s.askAll(ctx, parts, at)
	if err != nil {
		return traffic.Reading{}, err
	}
	reading = readingOf(reply, totals, routes, at)
	if routesAddUp {
		if reading.Totals, err = s.totalsOf(ctx, q, reply, reading.Routes); err != nil {
			return traffic.Reading{}, err
		}
	}
	// Series that have gone stale have no timestamp, and their last requests must not count twice.
	if reading.Until.IsZero() && len(reading.Totals) > 0 {
		reading.Until = at
	}
	if detailed && q.Totals.Native {
		reading.Buckets, err = s.nativeBuckets(ctx, totals, q.From, at)
	}
	return reading, err
}

// totalsOf adds up the routes, or asks for the totals if the reply may have left some routes out.
func (s Source) totalsOf(ctx context.Context, q traffic.Query, reply []judge.Series, routes []traffic.Count) (totals []traffic.Count, err error) {
	cells := 0
	for _, series := range reply {
		if series.Labels[partLabel] == partRoutes {
			cells++
		}
	}
	if cells >= mostCells {
		q.TotalsOnly = true
		reading, err := s.Read(ctx, q)
		return reading.Totals, err
	}
	places := map[traffic.Count]int{}
	for _, count := range routes {
		total := traffic.Count{Pod: count.Pod, Status: count.Status, Failed: count.Failed}
		if _, seen := places[total]; !seen {
			places[total], totals = len(totals), append(totals, total)
		}
		totals[places[total]].Requests += count.Requests
	}
	return totals, nil
}

func readingOf(reply []judge.Series, totals, routes metric, at time.Time) (reading traffic.Reading) {
	seconds, timed := map[[2]string]float64{}, map[[2]string]float64{}
	for _, series := range reply {
		labels, value := series.Labels, series.Value
		if math.IsNaN(value) || math.IsInf(value, 0) || routes.isProbe(labels) {
			continue
		}
		switch labels[partLabel] {
		case partTotals:
			reading.Totals = append(reading.Totals, totals.count(series))
		case partRoutes:
			count := routes.count(series)
			count.Route = routes.route(labels)
			reading.Routes = append(reading.Routes, count)
		case partSeconds:
			seconds[[2]string{routes.pod(labels), routes.route(labels)}] += value / routes.perSecond()
		case partTimed:
			timed[[2]string{routes.pod(labels), routes.route(labels)}] += value
		case partBuckets:
			reading.Buckets = totals.appendBucket(reading.Buckets, series)
		case partAge:
			// The age, and not the time, since VictoriaMetrics answers for a moment before the one that was asked for.
			reading.Until = at.Add(-time.Duration(max(value, 0) * float64(time.Second)).Round(time.Millisecond))
		}
	}
	for key, requests := range timed {
		if seconds[key] > 0 {
			reading.Timings = append(reading.Timings, traffic.Timing{Pod: key[0], Route: key[1], Requests: requests, Seconds: seconds[key]})
		}
	}
	return reading
}

func (m metric) pod(labels map[string]string) string { return labels[m.label(m.podLabel())] }

func (m metric) count(series judge.Series) traffic.Count {
	status, failed := m.outcome(series.Labels)
	return traffic.Count{Pod: m.pod(series.Labels), Status: status, Failed: failed, Requests: series.Value}
}

// appendBucket parses the bound, since servers spell the same one as 1 and as 1.0.
func (m metric) appendBucket(buckets []traffic.Bucket, series judge.Series) []traffic.Bucket {
	bound, err := strconv.ParseFloat(series.Labels["le"], 64)
	if err != nil || !(bound > 0) {
		return buckets
	}
	return append(buckets, traffic.Bucket{Pod: m.pod(series.Labels), UpTo: bound / m.perSecond(), Requests: max(series.Value, 0)})
}

// nativeBuckets subtracts each pod's native histogram itself, which older servers cannot.
func (s Source) nativeBuckets(ctx context.Context, m metric, from, to time.Time) (grown []traffic.Bucket, err error) {
	var pods [2]map[string][]traffic.Bucket
	for i, at := range []time.Time{from, to} {
		reply, err := s(ctx, fmt.Sprintf("sum by (%s) (%s)", m.list(m.podLabel()), m.part(count, m.scope(m.side.Sample)).selector), at)
		if err != nil {
			return nil, err
		}
		pods[i] = map[string][]traffic.Bucket{}
		for _, series := range reply {
			pods[i][m.pod(series.Labels)] = m.appendBucket(pods[i][m.pod(series.Labels)], series)
		}
	}
	upTo := func(buckets []traffic.Bucket, bound float64) (requests float64) {
		for _, bucket := range buckets {
			if bucket.UpTo <= bound {
				requests = max(requests, bucket.Requests)
			}
		}
		return requests
	}
	for pod, now := range pods[1] {
		before := pods[0][pod]
		if upTo(now, math.Inf(1)) < upTo(before, math.Inf(1)) {
			before = nil
		}
		for _, bucket := range now {
			bucket.Requests = max(bucket.Requests-upTo(before, bucket.UpTo), 0)
			grown = append(grown, bucket)
		}
	}
	return grown, nil
}
