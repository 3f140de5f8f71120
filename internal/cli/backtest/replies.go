package backtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metricsql"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/providers"
)

// replies fetches the queries of one release. In a sweep it keeps the answers, so that the next value
// sends none of them again. One goroutine uses it.
type replies struct {
	client *providers.Client
	// kept is nil without a sweep.
	kept map[replyKey]judge.Reading
}

type replyKey struct {
	provider      string
	at            int64
	nativeBuckets bool
}

func newReplies(client *providers.Client, keep bool) *replies {
	if keep {
		return &replies{client: client, kept: map[replyKey]judge.Reading{}}
	}
	return &replies{client: client}
}

func (r *replies) fetch(ctx context.Context, kind plan.Kind, call providers.Call) (judge.Reading, error) {
	provider, _ := json.Marshal(call.Metric.Provider) // it was decoded from JSON
	key := replyKey{string(provider), call.Now.UnixNano(), call.NativeBuckets}
	reading, known := r.kept[key]
	if !known {
		var err error
		// A failure is not kept, since it may pass.
		if reading, err = r.client.Fetch(ctx, kind, call); err != nil || r.kept == nil {
			return reading, err
		}
		r.kept[key] = reading
	}
	reading.Metadata = maps.Clone(reading.Metadata)
	return reading, nil
}

// readSeries watches the queries of one run, to tell whether Prometheus had anything to answer them
// with. Their results cannot tell that: a healthy release has no errors, and "or vector(0)" makes a
// number of nothing.
type readSeries struct {
	*replies
	// calls holds the calls of each query, in order.
	calls map[string][]providers.Call
	// found says that a reply had a series that came from stored data.
	found bool
}

func (r *readSeries) fetch(ctx context.Context, kind plan.Kind, call providers.Call) (judge.Reading, error) {
	reading, err := r.replies.fetch(ctx, kind, call)
	if query := call.Metric.Provider.Prometheus; query != nil && err == nil && !r.found {
		r.found = slices.ContainsFunc(reading.Series, func(s judge.Series) bool { return s.Labels["__name__"] != "" })
		if r.calls == nil {
			r.calls = map[string][]providers.Call{}
		}
		r.calls[query.Query] = append(r.calls[query.Query], call)
	}
	return reading, err
}

// gone reports whether no selector of any query has a series at the run's last, middle or first measurement.
func (r *readSeries) gone(ctx context.Context) (gone bool, err error) {
	if r.found {
		return false, nil
	}
	for _, query := range slices.Sorted(maps.Keys(r.calls)) {
		counts, calls := countSelectors(query), r.calls[query]
		if counts == "" {
			continue
		}
		for _, i := range slices.Compact([]int{len(calls) - 1, len(calls) / 2, 0}) {
			if found, err := r.finds(ctx, calls[i], counts); found || err != nil {
				return false, err
			}
		}
		gone = true
	}
	return gone, nil
}

// finds sends another query in the place of a call's own, and reports whether it has a result.
func (r *readSeries) finds(ctx context.Context, call providers.Call, query string) (bool, error) {
	metric := *call.Metric.Provider.Prometheus
	metric.Query, metric.RangeQuery = query, nil
	call.Metric.Provider = v1alpha1.MetricProvider{Prometheus: &metric}
	for waited := time.Duration(0); ; {
		reading, err := r.replies.fetch(ctx, plan.KindPrometheus, call)
		throttle, throttled := errors.AsType[*providers.RetryAfterError](err)
		switch {
		case err == nil:
			return len(reading.Series) > 0, nil
		case !throttled || (!throttle.Paced && waited > time.Minute):
			return false, fmt.Errorf("checking that Prometheus still has its data: %s", call.Scrubber.Excerpt(err.Error(), plan.MaxMessage))
		}
		pause := max(throttle.After, plan.MinInterval)
		select {
		case <-time.After(pause):
			waited += pause
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// countSelectors returns a query that has a result if any selector of this one has a series, or "" if it has no selector.
func countSelectors(query string) string {
	var counts []string
	if parsed, _ := metricsql.Parse(query); parsed != nil {
		metricsql.VisitAll(parsed, func(node metricsql.Expr) {
			if selector, ok := node.(*metricsql.MetricExpr); ok {
				counts = append(counts, fmt.Sprintf("count(%s)", selector.AppendString(nil)))
			}
		})
	}
	slices.Sort(counts)
	return strings.Join(slices.Compact(counts), " or ")
}
