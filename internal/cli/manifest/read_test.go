package manifest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	kubectlyaml "sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/cli/manifest"
)

const template = `apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: health
spec:
  args:
  - name: host
    value: café
  metrics:
  - name: up
    failureLimit: 2
    successCondition: |
      result.ok
    provider:
      web:
        url: http://{{args.host}}/health
`

const rollout = `apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: api}
spec:
  strategy:
    canary:
      maxSurge: 1
      analysis:
        args: [{name: a, value: b}]
status: {stableRS: 6d4, alb: {ingress: api}}
`

func TestARolloutKeepsAllThatAFieldRefCanRead(t *testing.T) {
	set, err := load(rollout)
	require.NoError(t, err)
	want, err := kubectlyaml.YAMLToJSON([]byte(rollout))
	require.NoError(t, err)
	got, err := json.Marshal(set.Rollouts[0].Content)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got))
	assert.Equal(t, "6d4", set.Rollouts[0].Value.Status.StableRS)
}

func load(text string) (*manifest.Set, error) {
	return manifest.Load([]string{"-"}, strings.NewReader(text))
}

func indent(text string) string {
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

func TestEveryFormOfAFileGivesTheSameTemplate(t *testing.T) {
	plain, err := load(template)
	require.NoError(t, err)
	require.Equal(t, 2, plain.Templates[0].Spec.Metrics[0].FailureLimit.IntValue())
	tabbed, err := json.MarshalIndent(plain.Templates[0].Content, "", "\t")
	require.NoError(t, err)
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + template)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"CRLF":                    strings.ReplaceAll(template, "\n", "\r\n"),
		"byte order mark":         "\ufeff" + template,
		"mark before a comment":   "\ufeff# checks\n---\n" + template,
		"UTF-16 from PowerShell":  string(wide),
		"joined by cat":           "kind: Service\n---\n\ufeff" + template,
		"list of any kind":        "kind: list\nitems:\n- " + indent(template),
		"JSON with tabs":          string(tabbed),
		"JSON with a mark":        "\ufeff" + string(tabbed),
		"JSON with escapes":       strings.ReplaceAll(string(tabbed), "é", `\u00e9`),
		"JSON from PHP":           strings.ReplaceAll(string(tabbed), "/", `\/`),
		"JSON after other JSON":   `{"kind": "Service"}` + "\n" + string(tabbed),
		"JSON array":              "[" + string(tabbed) + "]",
		"helm template":           "---\n# Source: a.yaml\n---\napiVersion: v1\nkind: ConfigMap\ndata: {a: 1, a: 2}\n---\n" + template + "...\n---\n",
		"List":                    "apiVersion: v1\nkind: List\nitems:\n- " + indent(template),
		"typed list":              "apiVersion: argoproj.io/v1alpha1\nkind: AnalysisTemplateList\nitems:\n- " + indent(template[strings.Index(template, "metadata"):]),
		"anchors":                 strings.Replace(template, "failureLimit: 2", "<<: &limits {failureLimit: 1}\n    failureLimit: 2", 1),
		"a null for what is left": template + "  dryRun:\nstatus: {}\n",
		"kubectl get": strings.Replace(template, "  name: health\n", `  name: health
  creationTimestamp: "2026-01-02T03:04:05Z"
  generation: 2
  resourceVersion: "17"
  managedFields:
  - {manager: kubectl, operation: Update, time: 2026-01-02T03:04:05Z, fieldsV1: {"f:spec": {.: {}}}}
`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			set, err := load(text)
			require.NoError(t, err)
			assert.Empty(t, set.Problems)
			require.Len(t, set.Templates, 1)
			assert.Equal(t, plain.Templates[0].Spec, set.Templates[0].Spec)
		})
	}
}

// kubectl converts YAML with sigs.k8s.io/yaml, which is the reference here.
func TestValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	values := strings.Fields(`y Y n N yes Yes YES yEs no NO on On off OFF true True TRUE tRue false ~ null Null "yes" 'no'
		0 -0 +1 010 08 0o17 0x1F 0b11 1_000 1e3 1E-3 1. .5 5.0 1.10 1:30 9007199254740993 2026-01-02 2026-01-02T03:04:05Z = 1.2.3`)
	values = append(values, "!!str yes", "!!str 5", "!!float 5", `!!int "5"`, "!!binary aGk=", "{yes: 1, 2: 3, 1.5: 4}",
		"{<<: {a: 1, b: 1}, a: 2}", "{a: 2, <<: {a: 1}}", "{<<: [{a: 1}, {a: 2, b: 2}]}", `{"<<": 1}`, "[&x {a: 1}, *x]")
	for _, value := range values {
		body := "{v: " + value + " }"
		want, err := kubectlyaml.YAMLToJSON([]byte(body))
		require.NoError(t, err, value)
		set, err := load(template + "        jsonBody: " + body + "\n")
		require.NoError(t, err, value)
		assert.Equal(t, string(want), string(set.Templates[0].Spec.Metrics[0].Provider.Web.JSONBody), value)
	}
}

func TestJSONMeansWhatItMeansToKubectl(t *testing.T) {
	for _, value := range []string{
		`"a\/b"`, `"\ud83d\ude80"`, `"\ud83d"`, `"\u0000\b\f"`, "\"\u007f\u0085\u2028\"", `"yes"`, `"<<"`, `"null"`, `null`, `true`, `-0.5E+2`, `9007199254740993`,
		`{"<<": {"a": 1}}`, `{"` + strings.Repeat("k", 2000) + `"` + "\n" + `: []}`,
	} {
		text := `{"apiVersion": "argoproj.io\/v1alpha1", "kind": "AnalysisTemplate", "metadata": {"name": "t"},
"spec": {"metrics": [{"name": "m", "provider": {"web": {"url": "http:\/\/a", "jsonBody": [` + value + `]}}}]}}`
		var want v1alpha1.AnalysisTemplate
		require.NoError(t, k8syaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096).Decode(&want))
		set, err := load(text)
		require.NoError(t, err, value)
		got := set.Templates[0].Spec.Metrics[0].Provider.Web
		assert.Equal(t, "http://a", got.URL)
		assert.JSONEq(t, string(want.Spec.Metrics[0].Provider.Web.JSONBody), string(got.JSONBody), value)
	}
}

func TestAMistakeInAnExperimentDoesNotStopARun(t *testing.T) {
	step := strings.Replace(rollout, "maxSurge: 1", "steps: [{experiment: {templates: [], analysis: []}}]", 1)
	set, err := load(step + "---\n{apiVersion: argoproj.io/v1alpha1, kind: Experiment, metadata: {name: e}, spec: {analysis: []}}")
	require.NoError(t, err)
	assert.Len(t, set.Problems, 2)
}

func TestAnUnquotedValueKeepsItsSpellingWithAWarning(t *testing.T) {
	for _, value := range []string{"5", "1.10", "010", "no", "1e3"} {
		set, err := load(strings.Replace(template, "café", value, 1))
		require.NoError(t, err)
		a, err := set.Analysis(manifest.Overrides{})
		require.NoError(t, err)
		assert.Equal(t, value, *a.Run.Spec.Args[0].Value)
		require.Len(t, a.Warnings, 1)
		assert.Regexp(t, fmt.Sprintf(`^<stdin>:8: spec.args\[0\].value: .*; write "%s"$`, value), a.Warnings[0])
	}
}

func TestNamesThatAClusterRefusesAreTolerated(t *testing.T) {
	for metadata, want := range map[string]string{
		"name: Health":                "<stdin>:4: metadata.name: a cluster refuses this name",
		"name: santé":                 "<stdin>:4: metadata.name: a cluster refuses this name",
		"name: a.b\n  namespace: a.b": "<stdin>:5: metadata.namespace: a cluster refuses this namespace",
		"namespace: shop":             "metadata.name: the AnalysisTemplate has no name",
	} {
		set, err := load(strings.Replace(template, "name: health", metadata, 1))
		require.NoError(t, err)
		require.Len(t, set.Problems, 1, metadata)
		assert.Equal(t, manifest.Tolerated, set.Problems[0].Severity)
		assert.ErrorContains(t, set.Problems[0], want)
	}
}

func TestBadFilesAreRefusedWithTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	edit := func(old, replacement string) string { return strings.Replace(template, old, replacement, 1) }
	for name, row := range map[string]struct{ text, want string }{
		"misspelt limit":     {edit("failureLimit", "failurLimit"), `<stdin>:11: spec.metrics[0].failurLimit: unknown field "failurLimit"; the nearest is "failureLimit"`},
		"wrong case":         {edit("failureLimit", "FailureLimit"), `:11: spec.metrics[0].FailureLimit: unknown field`},
		"fraction":           {edit(": 2", ": 0.5"), ":11: spec.metrics[0].failureLimit: the value is 0.5; write a whole number"},
		"too large":          {edit(": 2", ": 4294967296"), ":11: spec.metrics[0].failureLimit: the value is 4294967296"},
		"tab":                {edit("    failureLimit", "\tfailureLimit"), ":11: not valid YAML"},
		"stray item":         {template + "    - name: b\n" + template, ":17: not valid YAML: did not find expected key"},
		"escape in YAML":     {`kind: "a\d"`, `:1: not valid YAML: found unknown escape character; put the text in single quotes`},
		"mistake in JSON":    {"{\"kind\": \"a\\/b\",\n\"spec\": [1 2]}", `:2: not valid JSON: invalid character '2' after array element`},
		"field in JSON":      {"{\"apiVersion\": \"argoproj.io\\/v1alpha1\",\n\"kind\": \"AnalysisRun\",\n\n\"spc\": {}}", `:4: spc: unknown field`},
		"nothing near":       {edit("  args:", "  banana:"), `unknown field "banana"; remove it, or write one of args, dryRun, `},
		"too many items":     {"[" + strings.Repeat("1,", 1_000_000) + "1]", "the file is over the limit of 1000000 list items and map entries"},
		"too many objects":   {strings.Repeat("---\n{apiVersion: v1, kind: Secret}\n", 100_001), "the file is over the limit of 100000 objects"},
		"Latin-1":            {edit("é", "\xe9"), ":8: not valid YAML: invalid trailing UTF-8 octet; save the file as UTF-8"},
		"no separator":       {template + template, ":17: apiVersion: the key is also on line 1; put a line of ---"},
		"hidden by another":  {template + "kind: Service\n", ":17: kind: the key is also on line 2; put a line of ---"},
		"misspelt Secret":    {"apiVersion: v1\nkind: secret", `:2: kind: unknown kind "secret"; the nearest is "Secret"`},
		"quoted number":      {template + "        timeoutSeconds: '30'\n", "write a whole number, without quotes"},
		"fault in a Rollout": {strings.Replace(rollout, "args", "arg", 1), `:9: spec.strategy.canary.analysis.arg: unknown field "arg"; the nearest is "args"`},
		"no kind":            {edit("kind: AnalysisTemplate\n", ""), ":1: kind: the object has no kind"},
		"rule with no name":  {template + "  dryRun: [{}]\n", ":17: spec.dryRun[0].metricName: the field \"metricName\" is missing"},
		"empty item":         {template + "  -\n", "spec.metrics[1]: the item is empty"},
		"alias bomb":         {bomb, "aliases expand the file past the limit of 16 MiB"},
		"alias in itself":    {"a: &a [*a]", ":1: an alias stands inside its own anchor"},
		"deep nesting":       {strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "nesting is over the limit"},
		"over the file size": {template + strings.Repeat(" ", manifest.MaxFile), "<stdin>: the file is over the limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(row.text)
			assert.ErrorContains(t, err, row.want)
		})
	}
}

func TestSecrets(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: api}\n"
	set, err := load(head + "data: {a: b25l, b: b25l}\nstringData: {b: two}\n")
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{"a": []byte("one"), "b": []byte("two")}, set.Secrets[0].Data)

	for _, body := range []string{
		"data: {a: hunter2!}", "data: hunter2", "stringData: [hunter2]", "stringData: {a: {hunter2: 1}}", "stringData: {a: {{hunter2}} }",
		"stringData:\n  a: *hunter2", "stringData: {a: 271828}", "stringData: {a: \"hunter2", "immutable: hunter2",
	} {
		problems := manifest.Read([]string{"-"}, strings.NewReader(head+body)).Problems
		require.NotEmpty(t, problems, body)
		for _, problem := range problems {
			assert.NotRegexp(t, "hunter2|271828", problem.Error())
			assert.GreaterOrEqual(t, problem.Line, 4, body)
		}
	}
}

func TestFolders(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{"a.yaml": template, "deep/b.YML": template, "notes.txt": "{", ".git/c.yaml": "{"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	set, err := manifest.Load([]string{root, filepath.Join(root, "a.yaml")}, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(root, "a.yaml"), filepath.Join(root, "deep", "b.YML")}, set.Files)

	nearest, err := set.Find(set.Templates[0].Ref(), &manifest.Object{File: filepath.Join(root, "deep", "rollout.yaml")})
	require.NoError(t, err)
	assert.Same(t, set.Templates[1], nearest)

	_, err = manifest.Load([]string{filepath.Join(root, "absent.yaml")}, nil)
	assert.ErrorContains(t, err, "absent.yaml: cannot be read: no such file")
	_, err = manifest.Load([]string{t.TempDir()}, nil)
	assert.ErrorContains(t, err, "the folder holds no .yaml")
}
