package measure_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/measure/providers"
	signals "github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/usage"
)

// metricsAPI gives this many bytes for the canary, and is absent if that is zero.
type metricsAPI float64

func (m metricsAPI) Usage(context.Context, []*corev1.Pod, time.Time) ([]usage.Sample, error) {
	if m == 0 {
		return nil, usage.ErrAbsent
	}
	return []usage.Sample{{Pod: "shop-1", Container: "app", Memory: new(float64(m))}}, nil
}

func TestWhereUsageComesFrom(t *testing.T) {
	answers := func(series string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [%s]}}`, series)
		}
	}
	refuses := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
	}
	hangs := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	const series = `{"metric": {"pod": "shop-1", "container": "app", "usage": "memory"}, "value": [0, "1"]}`
	for name, tc := range map[string]struct {
		prometheus http.HandlerFunc
		api        metricsAPI
		// bytes is the canary's memory. Without any, the report has this outcome.
		bytes   float64
		outcome signals.Outcome
		says    string
	}{
		"Prometheus first":   {prometheus: answers(series), api: 2, bytes: 1},
		"no cAdvisor series": {prometheus: answers(""), api: 2, bytes: 2},
		"no Prometheus":      {api: 2, bytes: 2},
		"one is down":        {prometheus: refuses(http.StatusServiceUnavailable), api: 2, bytes: 2},
		"neither has data":   {prometheus: answers(""), outcome: signals.Skipped, says: "neither Prometheus nor the metrics API"},
		"neither exists":     {outcome: signals.Skipped, says: "not available"},
		"it wants a login":   {prometheus: refuses(http.StatusUnauthorized), outcome: signals.Skipped, says: "HTTP 401"},
		"the only is down":   {prometheus: refuses(http.StatusServiceUnavailable), outcome: signals.Unreadable, says: "HTTP 503"},
		"the only hangs":     {prometheus: hangs, outcome: signals.Unreadable, says: "no answer within 7s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var cfg config.Config
			if tc.prometheus != nil {
				server := httptest.NewServer(tc.prometheus)
				defer server.Close()
				cfg.Providers.PrometheusAddress = server.URL
			}
			client, err := providers.New(providers.Options{Config: cfg})
			require.NoError(t, err)
			defer client.Close()
			var spec v1alpha1.AnalysisRunSpec
			require.NoError(t, yaml.Unmarshal([]byte(`metrics: [{name: m, provider: {plugin: {assay/pods: {}}}}]`), &spec))
			planned, _, err := plan.New(spec, plan.Options{})
			require.NoError(t, err)

			task := run.Resume(planned, v1alpha1.AnalysisRunStatus{}, releasedAt).Step(releasedAt).Tasks[0]
			measurer := measure.New(client, 0)
			outcome, err := measurer.Do(t.Context(), measure.Input{Task: task, Now: releasedAt, Sources: measure.Sources{Workloads: faultyCluster{}, MetricsAPI: tc.api}}, measurer.CallProvider)
			require.NoError(t, err)
			reports := signals.ReportsIn(outcome.Measurement.Metadata)
			require.Len(t, reports, 4, outcome.Measurement.Message)
			require.Equal(t, signals.Clear, reports[0].Outcome, "crashes are judged in any case")
			if memory := reports[2]; tc.bytes > 0 {
				require.Equal(t, tc.bytes, memory.Sides.Canary)
			} else {
				require.Equal(t, tc.outcome, memory.Outcome)
				require.Contains(t, memory.Summary, tc.says)
			}
		})
	}
}
