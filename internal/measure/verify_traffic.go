package measure

import (
	"context"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/traffic"
	"github.com/assay/assay/internal/verify/traffic/promql"
)

func (v *verification) watchTraffic(text []byte) (watch, error) {
	body, err := verifyspec.ParseTraffic(text, false)
	watchers := []verify.Watcher{traffic.NewWatcher(v.trafficSource(body.Prometheus), body), v.watchAlerts(body.Prometheus)}
	return watch{Common: body.Common, namedPods: body.CanaryPods != "", watchers: watchers}, err
}

func (v *verification) trafficSource(connection v1alpha1.PrometheusMetric) traffic.Source {
	if v.Traffic != nil {
		return v.Traffic
	}
	return promql.Source(v.askPrometheus(connection))
}

// askPrometheus returns a function that sends one instant query.
func (v *verification) askPrometheus(connection v1alpha1.PrometheusMetric) func(context.Context, string, time.Time) ([]judge.Series, error) {
	// The replies are small, and Prometheus allocates a megabyte to compress each. A template's own header comes later, and wins.
	connection.Headers = append([]v1alpha1.Header{{Key: "Accept-Encoding", Value: "identity"}}, connection.Headers...)
	return func(ctx context.Context, query string, at time.Time) ([]judge.Series, error) {
		call, metric := v.call, connection
		metric.Query = query
		call.Metric.Provider, call.Now, call.NativeBuckets = v1alpha1.MetricProvider{Prometheus: &metric}, at, true
		reading, err := v.fetch(ctx, plan.KindPrometheus, call)
		return reading.Series, err
	}
}
