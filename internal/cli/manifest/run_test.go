package manifest_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/cli/manifest"
)

const parent = `---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: all, namespace: shop}
spec:
  templates: [{templateName: health}]
  args:
  - name: every
  - name: token
    valueFrom: {secretKeyRef: {name: api, key: token}}
  metrics:
  - name: orders
    interval: "{{args.every}}"
    provider: {web: {url: "http://orders/{{args.token}}"}}
`

const exported = `apiVersion: argoproj.io/v1alpha1
kind: AnalysisRun
metadata:
  name: api-6d4-2
  uid: 0a1b
  labels: {app: api}
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: api, uid: 2c3d}]
spec:
  terminate: true
  metrics: [{name: up, provider: {web: {url: "http://api"}}}]
status: {phase: Successful, later: field}
`

func prepare(t *testing.T, text string, args ...string) (manifest.Analysis, error) {
	t.Helper()
	set, err := load(text)
	require.NoError(t, err)
	return set.Analysis(manifest.Overrides{Args: args})
}

func TestTemplatesMergeIntoOneRun(t *testing.T) {
	a, err := prepare(t, template+parent, "every=1m", "host=a=b,c", "assay.deadline=5m")
	require.NoError(t, err)
	assert.Equal(t, "shop/all", a.Run.Namespace+"/"+a.Run.Name)
	require.Len(t, a.Run.Spec.Metrics, 2)
	assert.Equal(t, "orders", a.Run.Spec.Metrics[0].Name)
	args, err := json.Marshal(a.Run.Spec.Args)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"name":"every","value":"1m"},{"name":"token","valueFrom":{"secretKeyRef":{"name":"api","key":"token"}}},
		{"name":"host","value":"a=b,c"},{"name":"assay.deadline","value":"5m"}]`, string(args))
}

func TestAnArgForASecretStaysASecret(t *testing.T) {
	a, err := prepare(t, template+parent, "every=1m", "token=hunter2")
	require.NoError(t, err)
	run, err := json.Marshal(a.Run)
	require.NoError(t, err)
	assert.NotContains(t, string(run), "hunter2")
	ref := a.Run.Spec.Args[1].ValueFrom.SecretKeyRef
	require.Len(t, a.Secrets, 1)
	assert.Equal(t, ref.Name, a.Secrets[0].Name)
	assert.Equal(t, "hunter2", string(a.Secrets[0].Data[ref.Key]))
}

func TestAnExportedRunStartsAfresh(t *testing.T) {
	a, err := prepare(t, exported)
	require.NoError(t, err)
	assert.False(t, a.Run.Spec.Terminate, "it would pass without measuring")
	assert.Empty(t, a.Run.Status)
	assert.Empty(t, a.Run.UID)
	assert.Empty(t, a.Run.OwnerReferences)
	assert.Equal(t, "api", a.Run.Labels["app"])
	assert.Contains(t, strings.Join(a.Warnings, "\n"), "<stdin>:9: spec.terminate: ignored")
}

func TestWhatCannotBeRun(t *testing.T) {
	for name, row := range map[string]struct {
		text string
		args []string
		want string
	}{
		"misspelt arg":     {template, []string{"hots=a"}, `--arg hots: no such arg is declared; the nearest is "host"`},
		"arg with no name": {template, []string{"host=a", "hunter2"}, "--arg number 2 is not of the form name=value"},
		"misspelt setting": {template, []string{"assay.dedline=5m"}, "--arg assay.dedline: assay.dedline is not a setting; the nearest is assay.deadline"},
		"unresolved arg":   {template + parent, nil, "<stdin>:24: spec.args[0]: Unable to resolve metric arguments: args.every was not resolved; give it a value or a secretKeyRef (pass --arg every=VALUE)"},
		"broken rule":      {template + parent, []string{"every=5"}, `<stdin>:29: spec.metrics[0].interval: Analysis spec invalid: metrics[0]: invalid interval: "5" has no unit`},
		"rule of a child":  {strings.Replace(template, ": 2", ": -7", 1) + parent, []string{"every=5s"}, "<stdin>:11: spec.metrics[0].failureLimit: "},
		"missing template": {parent, nil, `<stdin>:6: spec.templates[0]: AnalysisTemplate "health" is not among the files`},
		"one name twice":   {template + "---\n" + template, nil, "AnalysisTemplate/health is also at <stdin>:1"},
		"two runs":         {exported + "---\n" + exported, nil, "<stdin>:13: AnalysisRun/api-6d4-2 is a second AnalysisRun"},
		"nothing to run":   {"kind: ConfigMap", nil, "<stdin>: no AnalysisRun, AnalysisTemplate or ClusterAnalysisTemplate found"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := prepare(t, row.text, row.args...)
			assert.ErrorContains(t, err, row.want)
		})
	}
}
