package measure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/measure/providers"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/alerts"
	"github.com/assay/assay/internal/verify/pods"
	"github.com/assay/assay/internal/verify/traffic"
	"github.com/assay/assay/internal/verify/usage"
)

// prometheusTime is how long Prometheus has for all that one look asks about usage or alerts. The next
// look for crashes must not wait long for it.
const prometheusTime = 7 * time.Second

var errPrometheusSlow = fmt.Errorf("prometheus: no answer within %s", prometheusTime)

func (v *verification) watchPods(text []byte) (watch, error) {
	body, err := verifyspec.ParsePods(text)
	source := &usageSource{v: v, connection: body.Prometheus}
	used := &usageWatcher{source: source}
	used.Watcher = usage.Watcher{Ignored: body.IgnoreContainers, Source: source, History: used, Earlier: source.earlier}
	return watch{Common: body.Common, watchers: []verify.Watcher{&pods.Watcher{Ignored: body.IgnoreContainers, Cause: v.crashCause}, used}}, err
}

func (v *verification) watchAlerts(connection v1alpha1.PrometheusMetric) verify.Watcher {
	if v.Alerts != nil {
		return &alerts.Watcher{Source: v.Alerts}
	}
	var limit timeLimit
	return &alerts.Watcher{Source: alerts.Prometheus(func(ctx context.Context, query string, at time.Time) ([]judge.Series, error) {
		return within(ctx, &limit, func(ctx context.Context) ([]judge.Series, error) {
			return v.askPrometheus(connection)(ctx, query, at)
		})
	})}
}

// timeLimit is the prometheusTime that several calls share. It runs from the first.
type timeLimit struct{ deadline time.Time }

func within[T any](ctx context.Context, limit *timeLimit, call func(context.Context) (T, error)) (T, error) {
	if limit.deadline.IsZero() {
		limit.deadline = time.Now().Add(prometheusTime)
	}
	ctx, cancel := context.WithDeadline(ctx, limit.deadline)
	defer cancel()
	result, err := call(ctx)
	if err != nil && ctx.Err() != nil {
		err = errPrometheusSlow
	}
	return result, err
}

// usageSource asks Prometheus, and the metrics API if that has nothing or does not answer.
type usageSource struct {
	v          *verification
	connection v1alpha1.PrometheusMetric
	limit      timeLimit
	// answered says that Prometheus has, in this look.
	answered bool
}

func (u *usageSource) Usage(ctx context.Context, pods []*corev1.Pod, at time.Time) ([]usage.Sample, error) {
	samples, err := u.fromPrometheus(ctx, pods, at)
	if len(samples) > 0 || endsLook(err) || u.v.MetricsAPI == nil {
		return samples, err
	}
	samples, apiErr := u.v.MetricsAPI.Usage(ctx, pods, at)
	switch {
	case len(samples) > 0:
		return samples, nil
	case err != nil:
		return nil, err
	case u.answered && errors.Is(apiErr, usage.ErrAbsent):
		return nil, nil
	default:
		return nil, apiErr
	}
}

func (u *usageSource) fromPrometheus(ctx context.Context, pods []*corev1.Pod, at time.Time) ([]usage.Sample, error) {
	if !u.hasPrometheus() {
		return nil, nil
	}
	samples, err := within(ctx, &u.limit, func(ctx context.Context) ([]usage.Sample, error) { return u.cAdvisor().Usage(ctx, pods, at) })
	u.answered = err == nil
	// The configured Prometheus may want credentials that only other templates have. This one never asked for it.
	refusal, refused := errors.AsType[*providers.RefusalError](err)
	if refused && u.connection.Address == "" && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden}, refusal.StatusCode()) {
		err = fmt.Errorf("%w: %w", usage.ErrAbsent, err)
	}
	return samples, err
}

func (u *usageSource) earlier(ctx context.Context, namespace, pods string, at time.Time) ([]usage.Sample, error) {
	if !u.hasPrometheus() {
		return nil, nil
	}
	return within(ctx, &u.limit, func(ctx context.Context) ([]usage.Sample, error) {
		return u.cAdvisor().Matching(ctx, namespace, pods, at)
	})
}

func (u *usageSource) hasPrometheus() bool {
	return u.v.Usage != nil || u.connection.Address != "" || u.v.measurer.providers.HasPrometheus()
}

func (u *usageSource) cAdvisor() usage.Archive {
	if u.v.Usage != nil {
		return u.v.Usage
	}
	return usage.CAdvisor(u.v.askPrometheus(u.connection))
}

// usageWatcher gives the signal cpu its usage.History, and remembers where the requests were found.
type usageWatcher struct {
	usage.Watcher
	Meter  traffic.Meter `json:"meter"`
	source *usageSource
}

func (w *usageWatcher) MeanCPU(ctx context.Context, pods []*corev1.Pod, from, to time.Time) ([]usage.Sample, error) {
	return within(ctx, &w.source.limit, func(ctx context.Context) ([]usage.Sample, error) {
		return w.source.cAdvisor().MeanCPU(ctx, pods, from, to)
	})
}

func (w *usageWatcher) Requests(ctx context.Context, look *verify.Look, from, to time.Time) (map[string]float64, error) {
	u := w.source
	if !u.answered {
		return nil, nil
	}
	return within(ctx, &u.limit, func(ctx context.Context) (map[string]float64, error) {
		return w.Meter.Requests(ctx, u.v.trafficSource(u.connection), look, from, to)
	})
}
