//go:build e2e

package lint_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/cli/lint"
	"github.com/assay/assay/internal/cli/manifest"
	"github.com/assay/assay/internal/measure/providers"
	"github.com/assay/assay/tests/testenv"
)

// argoExamples reads Argo Rollouts' examples but for the Helm templates, which are not YAML yet.
// One has a tag without quotes, which kubectl refuses too, and is read with them.
func argoExamples(t *testing.T) *manifest.Set {
	root := filepath.Join(testenv.ArgoSource(t), "examples")
	unquoted := filepath.Join(root, "traffic-management", "rollout-linkerd.yaml")
	text, err := os.ReadFile(unquoted)
	require.NoError(t, err)
	mended := strings.Replace(string(text), "{{args.linkerd-enabled}}", `"{{args.linkerd-enabled}}"`, 1)
	files := slices.DeleteFunc(manifest.Read([]string{root}, nil).Files, func(file string) bool {
		return file == unquoted || strings.Contains(file, "/helm-blue-green/templates/")
	})
	return manifest.Read(append(files, "-"), strings.NewReader(mended))
}

func TestArgosExamplesHaveNoErrors(t *testing.T) {
	report := lint.Check(argoExamples(t), lint.Options{Argo: true})
	require.Greater(t, report.Objects, 20)
	for _, finding := range report.Findings {
		assert.Equal(t, lint.Warning, finding.Severity, "%+v", finding)
	}
}

func TestArgosTemplatesArePlanned(t *testing.T) {
	set := argoExamples(t)
	require.GreaterOrEqual(t, len(set.Templates), 5)
	for _, template := range set.Templates {
		merged, err := set.Merge(plan.Call{Templates: []v1alpha1.AnalysisTemplateRef{template.Ref()}}, template.Object)
		require.NoError(t, err, template.File)
		plan, _, err := plan.New(merged.Spec, plan.Options{Open: true})
		require.NoError(t, err, template.File)
		for _, metric := range plan.Metrics {
			assert.NoError(t, providers.Check(metric.Kind, metric.Spec), template.File)
		}
	}
}

// The queries that lint is tested on are valid or not by Prometheus's own word.
func TestPrometheusAgreesOnTheQueries(t *testing.T) {
	for name, valid := range map[string]bool{"valid.promql": true, "invalid.promql": false} {
		queries, err := os.ReadFile(filepath.Join(testenv.Root(t), "internal", "cli", "lint", "testdata", name))
		require.NoError(t, err)
		rules, count := "groups:\n- name: queries\n  rules:\n", 0
		for query := range strings.Lines(string(queries)) {
			rules, count = rules+fmt.Sprintf("  - {record: q%d, expr: %q}\n", count, query), count+1
		}
		file := filepath.Join(t.TempDir(), "rules.yaml")
		require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
		output, err := exec.Command(testenv.Need(t, "promtool"), "check", "rules", file).CombinedOutput()
		if valid {
			assert.NoError(t, err, "%s", output)
			continue
		}
		for i := range count {
			assert.Contains(t, string(output), fmt.Sprintf(`"q%d": could not parse expression`, i))
		}
	}
}
