package backtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/VictoriaMetrics/metricsql"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/measure/providers"
)

// playChecked plays one of many runs, and gives it the verdict NoData if its own rests on missing data.
// A canary that was rolled back early would otherwise fail every threshold.
func (p player) playChecked(ctx context.Context, start time.Time, replies *replies) (Playback, error) {
	log := &queryLog{replies: replies, byMetric: map[string][]sentQuery{}}
	p.fetch = log.fetch
	played, err := p.play(ctx, start)
	if err != nil {
		return Playback{}, err
	}
	missing, err := log.missingData(ctx, played)
	switch played.Record = nil; {
	case ctx.Err() != nil:
		return Playback{}, ctx.Err()
	case err != nil:
		played.Verdict, played.Message = Verdict(v1alpha1.PhaseError), err.Error()
	case missing != "":
		played.Verdict, played.Message = NoData, missing
	}
	return played, nil
}

// queryLog keeps the queries of one run, to tell afterwards whether Prometheus had data for them.
type queryLog struct {
	*replies
	byMetric map[string][]sentQuery
}

type sentQuery struct {
	call providers.Call
	// answered is false if the query failed, and hasNumber if its result was empty or NaN.
	answered, hasNumber bool
}

func (q sentQuery) text() string { return q.call.Metric.Provider.Prometheus.Query }

func (l *queryLog) fetch(ctx context.Context, kind plan.Kind, call providers.Call) (judge.Reading, error) {
	reading, err := l.replies.fetch(ctx, kind, call)
	if call.Metric.Provider.Prometheus != nil {
		hasNumber := slices.ContainsFunc(reading.Series, func(s judge.Series) bool {
			return slices.ContainsFunc(s.Values, func(value float64) bool { return !math.IsNaN(value) })
		})
		l.byMetric[call.Metric.Name] = append(l.byMetric[call.Metric.Name], sentQuery{call: call, answered: err == nil, hasNumber: hasNumber})
	}
	return reading, err
}

// missingData says how the verdict rests on missing data, or returns "".
func (l *queryLog) missingData(ctx context.Context, played Playback) (string, error) {
	if none, err := l.foundNoSeries(ctx); none || err != nil {
		return "Prometheus has no series for this run: it no longer keeps the period, the args select nothing, or the run ended before the first sample", err
	}
	deciding := decidingMetrics(played.Record)
	for _, metric := range deciding {
		// A comparison fails only on the requests that it has counted.
		if metric.Plan.Kind != plan.KindPrometheus {
			return "", nil
		}
		if lacked, err := l.lastLackedData(ctx, l.byMetric[metric.Name]); !lacked || err != nil {
			return "", err
		}
	}
	if len(deciding) == 0 {
		return "", nil
	}
	return fmt.Sprintf("The run ended %s at %s on a measurement without data: %s", played.Verdict, moment(played.CompletedAt), played.Message), nil
}

// decidingMetrics are those that ended the run as Failed or Error.
func decidingMetrics(record *history.Record) []history.Metric {
	return slices.DeleteFunc(slices.Clone(record.Metrics), func(metric history.Metric) bool {
		return metric.DryRun || metric.Phase != record.Phase || (metric.Phase != v1alpha1.PhaseFailed && metric.Phase != v1alpha1.PhaseError)
	})
}

// foundNoSeries reports whether no selector of any query has a series at the run's last, middle or first measurement.
// Results alone cannot tell that: a healthy release has no errors, and "or vector(0)" makes a number of nothing.
func (l *queryLog) foundNoSeries(ctx context.Context) (none bool, err error) {
	byText := map[string][]sentQuery{}
	for _, name := range slices.Sorted(maps.Keys(l.byMetric)) {
		for _, query := range l.byMetric[name] {
			if query.answered {
				byText[query.text()] = append(byText[query.text()], query)
			}
		}
	}
	for text, queries := range byText {
		if slices.ContainsFunc(queries, func(q sentQuery) bool { return q.hasNumber }) && !parseQuery(text).hasFallback {
			return false, nil
		}
	}
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		queries, counts := byText[text], parseQuery(text).counts
		for _, i := range slices.Compact([]int{len(queries) - 1, len(queries) / 2, 0}) {
			if found, err := l.withSeries(ctx, queries[i].call, counts); len(found) > 0 || err != nil {
				return false, err
			}
		}
		none = none || len(counts) > 0
	}
	return none, nil
}

// lastLackedData reports whether a metric's last measurement had no number, or one that its query made up
// for series that had ended.
func (l *queryLog) lastLackedData(ctx context.Context, queries []sentQuery) (bool, error) {
	if len(queries) == 0 || !queries[len(queries)-1].answered {
		return false, nil
	}
	last := queries[len(queries)-1]
	query := parseQuery(last.text())
	if !last.hasNumber || !query.hasFallback || len(query.counts) == 0 {
		return !last.hasNumber, nil
	}
	atEnd, err := l.withSeries(ctx, last.call, query.counts)
	if err != nil || len(atEnd) == 0 || len(atEnd) == len(query.counts) {
		return len(atEnd) == 0, err
	}
	// The stable version's series go on after a rollback, so look for one that has ended.
	atStart, err := l.withSeries(ctx, queries[0].call, query.counts)
	return slices.ContainsFunc(atStart, func(count string) bool { return !slices.Contains(atEnd, count) }), err
}

// withSeries returns the queries that have a result when they are sent in the place of a call's own.
func (l *queryLog) withSeries(ctx context.Context, call providers.Call, queries []string) (found []string, err error) {
	for _, query := range queries {
		metric := *call.Metric.Provider.Prometheus
		metric.Query, metric.RangeQuery = query, nil
		call.Metric.Provider = v1alpha1.MetricProvider{Prometheus: &metric}
		reading, err := l.fetchPatiently(ctx, call)
		if err != nil {
			return nil, fmt.Errorf("checking that Prometheus has the run's data: %s", call.Scrubber.Excerpt(err.Error(), plan.MaxMessage))
		}
		if len(reading.Series) > 0 {
			found = append(found, query)
		}
	}
	return found, nil
}

// fetchPatiently waits out rate limits.
func (l *queryLog) fetchPatiently(ctx context.Context, call providers.Call) (judge.Reading, error) {
	for waited := time.Duration(0); ; {
		reading, err := l.replies.fetch(ctx, plan.KindPrometheus, call)
		throttle, throttled := errors.AsType[*providers.RetryAfterError](err)
		if !throttled || (!throttle.Paced && waited > time.Minute) {
			return reading, err
		}
		pause := max(throttle.After, plan.MinInterval)
		select {
		case <-time.After(pause):
			waited += pause
		case <-ctx.Done():
			return reading, ctx.Err()
		}
	}
}

type parsedQuery struct {
	// counts has a query for each selector, with a result if that selector has a series.
	counts []string
	// hasFallback says that the query can give a number where there is no series.
	hasFallback bool
}

// parseQuery learns nothing from a query that does not parse.
func parseQuery(text string) (query parsedQuery) {
	parsed, err := metricsql.Parse(text)
	if err != nil {
		return query
	}
	counts := map[metricsql.Expr]string{}
	// A selector is visited before the window or offset around it.
	metricsql.VisitAll(parsed, func(node metricsql.Expr) {
		switch node := node.(type) {
		case *metricsql.MetricExpr:
			counts[node] = fmt.Sprintf("count(%s)", node.AppendString(nil))
		case *metricsql.RollupExpr:
			if _, ofSelector := counts[node.Expr]; ofSelector && node.Window != nil {
				counts[node.Expr] = fmt.Sprintf("count(last_over_time(%s))", node.AppendString(nil))
			} else if ofSelector {
				counts[node.Expr] = fmt.Sprintf("count(%s)", node.AppendString(nil))
			}
		case *metricsql.FuncExpr:
			query.hasFallback = query.hasFallback || slices.Contains([]string{"vector", "absent", "absent_over_time"}, node.Name)
		case *metricsql.BinaryOpExpr:
			query.hasFallback = query.hasFallback || node.Op == "or" || node.Op == "default"
		}
	})
	query.counts = slices.Compact(slices.Sorted(maps.Values(counts)))
	return query
}
