//go:build e2e

package providers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/providers"
	"github.com/assay/assay/tests/testenv"
)

func fetch(t *testing.T, provider v1alpha1.MetricProvider) (judge.Reading, error) {
	client, err := providers.New(providers.Options{})
	require.NoError(t, err)
	defer client.Close()
	kind, err := plan.KindOf(provider)
	require.NoError(t, err)
	return client.Fetch(t.Context(), kind, providers.Call{Rules: plan.LatestRules, Metric: v1alpha1.Metric{Provider: provider}})
}

func TestPrometheus(t *testing.T) {
	t.Parallel()
	service := testenv.ExampleService(t, "--error-rate", "stable=0,canary=1")
	prometheus := testenv.Prometheus(t, service.Address)
	query := func(text string, bounds *v1alpha1.RangeQuery) (judge.Reading, error) {
		return fetch(t, v1alpha1.MetricProvider{Prometheus: &v1alpha1.PrometheusMetric{Address: prometheus.URL, Query: text, RangeQuery: bounds}})
	}
	testenv.Eventually(t, "traffic on both tracks", func() bool {
		reading, _ := query("count(sum by (track) (rate(http_requests_total[1m])) > 0)", nil)
		return reading.Value == "[2]"
	})

	t.Run("replies", func(t *testing.T) {
		for text, value := range map[string]string{"1 + 1": "2", "up": "[1]", "nothing": "[]", "vector(0) / 0": "[NaN]", "vector(-1) / 0": "[-Inf]"} {
			reading, err := query(text, nil)
			require.NoError(t, err)
			assert.Equal(t, value, reading.Value)
		}
		reading, err := query("vector(time())", &v1alpha1.RangeQuery{Start: `date("2026-03-01T12:00:00Z")`, End: `date("2026-03-01T12:01:00Z")`, Step: "30s"})
		require.NoError(t, err)
		assert.Equal(t, "[1772366400,1772366430,1772366460]", reading.Value)

		reading, err = query("up", nil)
		require.NoError(t, err)
		assert.Equal(t, service.Address, reading.Series[0].Labels["instance"])

		_, err = query("sum(", nil)
		assert.ErrorContains(t, err, "HTTP 400 Bad Request: bad_data")
		assert.ErrorContains(t, err, "unclosed left parenthesis")
		_, err = query(`"text"`, nil)
		assert.ErrorContains(t, err, "string")
	})

	t.Run("evidence", func(t *testing.T) {
		const byTrack = `sum by (track) (rate(http_requests_total{code=~"5.."}[1m])) > 0 or 0 * sum by (track) (rate(http_requests_total[1m]))`
		metric := &plan.MetricPlan{Rules: plan.LatestRules, Kind: plan.KindPrometheus, Spec: v1alpha1.Metric{FailureCondition: "result[0] > 0"}}
		for text, want := range map[string]v1alpha1.Phase{
			"vector(0) / 0": v1alpha1.PhaseInconclusive, byTrack: v1alpha1.PhaseInconclusive,
			"sort(" + byTrack + ")": v1alpha1.PhaseSuccessful, "sort_desc(" + byTrack + ")": v1alpha1.PhaseFailed,
		} {
			reading, err := query(text, nil)
			require.NoError(t, err)
			assert.Equal(t, want, judge.New().Measure(metric, reading, nil, &judge.Scrubber{}).Phase, text)
		}
	})

	t.Run("example", func(t *testing.T) {
		args := []string{example(t, "prometheus.yaml"), "--arg", "address=" + prometheus.URL}
		healthy := run(t, 0, nil, append(args, "--arg", "track=stable")...)
		assert.Equal(t, "[0]", healthy[0].Measurements[0].Value)
		assert.Contains(t, healthy[0].Metadata["ResolvedPrometheusQuery"], `track="stable"`)
		assert.Equal(t, "[1]", run(t, 1, nil, args...)[0].Measurements[0].Value)
	})

	t.Run("through the sample plugin of Argo Rollouts", func(t *testing.T) {
		namespace := namespaceWithPlugin(t, testenv.Cluster(t), "argoproj/sample-prometheus", testenv.Need(t, "metrics-plugin-sample"))
		args := []string{example(t, "plugin.yaml"), "--argo-namespace", namespace, "--arg", "address=" + prometheus.URL}
		result := run(t, 0, nil, args...)[0]
		assert.Equal(t, "[1]", result.Measurements[0].Value)
		assert.Equal(t, map[string]string{"ResolvedPrometheusQuery": "min(up)"}, result.Metadata)
		assert.Equal(t, "[0]", run(t, 1, nil, append(args, "--arg", "query=vector(0)")...)[0].Measurements[0].Value)
	})
}
