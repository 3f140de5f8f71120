//go:build e2e

package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

func repeatMetric(metric string) string {
	var metrics []string
	for i := range plan.MaxMetrics {
		metrics = append(metrics, fmt.Sprintf(`{name: m%d, %s}`, i, metric))
	}
	return "[" + strings.Join(metrics, ",") + "]"
}

// The most metrics, a spec near its limit, and results near theirs, measured at the same moments.
func TestTheStatedLimitsHoldTogether(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "%q", strings.Repeat("<", 2*plan.MaxValue))
	})
	padding := strings.Repeat("x", plan.MaxSpec/plan.MaxMetrics-900)
	create(t, namespace, "limits", url, `{args: [{name: assay.minSuccesses, value: "0"}], metrics: `+repeatMetric(
		`interval: 1s, count: 3, failureLimit: 3, successCondition: "len(previous) > 5", provider: {web: {url: "$URL", headers: [{key: Padding, value: `+padding+`}]}}`)+`}`)
	status := testenv.AwaitRun(t, cluster, namespace, "limits", testenv.Finished).Status
	require.Equal(t, v1alpha1.PhaseSuccessful, status.Phase, status.Message)
	require.Len(t, status.MetricResults, plan.MaxMetrics)
	for _, result := range status.MetricResults {
		require.EqualValues(t, 3, result.Failed, result.Name)
	}
}

func TestManyPluginMetricsWithLargeArgsEnd(t *testing.T) {
	t.Parallel()
	spec := `{args: [{name: large, value: ` + strings.Repeat("x", 100<<10) + `}], metrics: ` + repeatMetric(`consecutiveErrorLimit: 0, provider: {plugin: {not/installed: {}}}`) + `}`
	create(t, namespace, "plugins", "", spec)
	status := testenv.AwaitRun(t, cluster, namespace, "plugins", testenv.Finished).Status
	assert.Contains(t, status.Message, "not/installed", "the plugin was asked for")

	input := contract.Input{Run: contract.RunRef{Namespace: namespace, Name: "plugins-standalone", UID: "1"}}
	require.NoError(t, yaml.Unmarshal([]byte(spec), &input.Spec))
	started, err := (&runs.Launcher{Client: dev.Client, TaskQueue: "assay"}).Start(t.Context(), input)
	require.NoError(t, err)
	assert.ErrorContains(t, started.Get(t.Context(), nil), "over the limit of 1024 KiB")
}
