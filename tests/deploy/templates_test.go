//go:build e2e

package deploy

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/deploy"
	"github.com/assay/assay/internal/analysis/plan"
)

func TestChartInstallsTheTemplatesThatAssayKnows(t *testing.T) {
	t.Parallel()
	for values, prometheus := range map[string]bool{
		"": false, "config: {providers: {prometheus-address: 'http://p'}}": true,
		"worker: {env: [{name: ARGO_ROLLOUTS_PROMETHEUS_ADDRESS, value: 'http://p'}]}": true,
	} {
		installed := map[string]v1alpha1.AnalysisTemplateSpec{}
		for _, template := range objects[v1alpha1.ClusterAnalysisTemplate](t, render(t, "shop", values), v1alpha1.KindClusterAnalysisTemplate) {
			installed[template.Name] = template.Spec
			require.Equal(t, "keep", template.Annotations["helm.sh/resource-policy"])
			require.Equal(t, "Prune=false,Delete=false", template.Annotations["argocd.argoproj.io/sync-options"])
			_, problems := plan.Check(v1alpha1.AnalysisRunSpec{Metrics: template.Spec.Metrics, Args: template.Spec.Args}, plan.Options{})
			require.Empty(t, problems, template.Name)
		}
		want, _ := json.Marshal(deploy.Templates(prometheus))
		got, _ := json.Marshal(installed)
		require.JSONEq(t, string(want), string(got), values)
	}
	require.Len(t, objects[v1alpha1.AnalysisTemplate](t, render(t, "shop", "namespaced: true"), v1alpha1.KindAnalysisTemplate), 5)
	for _, values := range []string{"shadow: true", "templates: {install: false}", "crds: {install: true}"} {
		require.NotContains(t, render(t, "shop", values), "name: assay-verify", values)
	}
}

func TestAFleetSetsTheDefaultsOfVerification(t *testing.T) {
	t.Parallel()
	rendered := render(t, "shop", "verify: {args: {verify-count: 20, verify-cpu: off, verify-log-ignore: 'a \"b\"'}}")
	for _, template := range objects[v1alpha1.ClusterAnalysisTemplate](t, rendered, v1alpha1.KindClusterAnalysisTemplate) {
		values := map[string]string{}
		for _, arg := range template.Spec.Args {
			values[arg.Name] = *arg.Value
		}
		require.Equal(t, "20", values["verify-count"], template.Name)
		if template.Name == deploy.VerifyTemplate {
			require.Equal(t, []string{"false", `a "b"`, "30s"}, []string{values["verify-cpu"], values["verify-log-ignore"], values["verify-interval"]})
		}
	}
}
