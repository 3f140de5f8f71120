package providers

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

func TestTheManualHasAValidExampleOfEachProvider(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/providers.md")
	require.NoError(t, err)
	for kind := range backends {
		example := regexp.MustCompile("(?s)\n## " + string(kind) + "\n\n```yaml\n(.*?)```").FindSubmatch(manual)
		require.NotNil(t, example, kind)
		metric := v1alpha1.Metric{Name: "example"}
		require.NoError(t, yaml.UnmarshalStrict(example[1], &metric), kind)
		plan, _, err := plan.New(v1alpha1.AnalysisRunSpec{Metrics: []v1alpha1.Metric{metric}}, plan.Options{})
		require.NoError(t, err, kind)
		require.Equal(t, kind, plan.Metrics[0].Kind)
		assert.NoError(t, Check(kind, metric))
	}
}
