package lint_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/cli/lint"
	"github.com/assay/assay/internal/cli/manifest"
	"github.com/assay/assay/internal/inspect/view"
)

// wanted is a comment on the line of a finding: its severity, its rule and a part of its text.
var wanted = regexp.MustCompile(`# (error|warning) ([a-z-]+): ([^#]+)`)

// TestFindings holds each file to exactly the findings that its comments name.
func TestFindings(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			findings := lint.Check(manifest.Read([]string{file}, nil), lint.Options{Argo: strings.HasSuffix(file, "-argo.yaml")}).Findings
			for _, f := range findings {
				assert.NotEmpty(t, f.Fix, f.Cause)
			}
			for index, line := range strings.Split(string(text), "\n") {
				for _, want := range wanted.FindAllStringSubmatch(line, -1) {
					i := slices.IndexFunc(findings, func(f lint.Finding) bool {
						return f.Line == index+1 && string(f.Severity) == want[1] && f.Rule == want[2] &&
							strings.Contains(f.Cause+"; "+f.Fix, strings.TrimSpace(want[3]))
					})
					if i < 0 {
						t.Errorf("line %d lacks %s", index+1, want[0])
						continue
					}
					findings = slices.Delete(findings, i, i+1)
				}
			}
			for _, f := range findings {
				t.Errorf("line %d has an unwanted %s %s: %s; %s", f.Line, f.Severity, f.Rule, f.Cause, f.Fix)
			}
		})
	}
}

func check(text string, opts lint.Options) lint.Report {
	return lint.Check(manifest.Read([]string{"-"}, strings.NewReader(text)), opts)
}

func prometheusTemplate(query, condition string) string {
	return fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: t}, spec: {args: [{name: x}],
  metrics: [{name: "m-{{args.x}}", successCondition: %q, provider: {prometheus: {query: %q}}}]}}`, condition, query)
}

func rules(report lint.Report) []string {
	var found []string
	for _, f := range report.Findings {
		found = append(found, fmt.Sprint(f.Severity, " ", f.Rule))
	}
	return found
}

func TestValidQueriesPass(t *testing.T) {
	for _, name := range []string{"valid.promql", "valid-newer.promql"} {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		for query := range strings.Lines(string(text)) {
			assert.Empty(t, check(prometheusTemplate(query, "result != nil"), lint.Options{}).Findings, query)
		}
	}
}

func TestBrokenQueriesAreErrors(t *testing.T) {
	text, err := os.ReadFile("testdata/invalid.promql")
	require.NoError(t, err)
	for query := range strings.Lines(string(text)) {
		assert.Equal(t, []string{"error promql"}, rules(check(prometheusTemplate(query, "result != nil"), lint.Options{})), query)
	}
}

func TestConditionsAgainstTheShapeOfTheResult(t *testing.T) {
	const shape, index = "warning result-shape", "warning unguarded-index"
	for _, row := range []struct{ query, condition, want string }{
		{"sum(up)", "result < 0.1", shape},
		{"sum(up)", "0 == result", shape},
		{"sum(up)", "isNaN(result) || result[0] > 1", shape},
		{"sum(up)", "default(result, 0) < {{args.x}}", shape},
		{"scalar(up) / sum(up)", "result < 1", shape},
		{"scalar(sum(up)) / 2", "result < 0.1", ""},
		{"scalar(sum(up))", "result[0] < 0.1", shape},
		{"{{args.x}}", "result < 0.1", ""},
		{"sum(up)", "result[0] < 0.1", index},
		{"sum(up)", "isNaN(result[0]) || result[-1] < 0.1", index},
		{"sum(up)", "default(result[0], 0) < 0.1", index},
		{"{{args.x}}", "result[0] < 0.1", index},
		{"sum(up)", "len(result) > 0 && result[0] < 0.1", ""},
		{"sum(up)", "result != [] && result[0] < 0.1", ""},
		{"sum(up) or vector(0)", "result[0] < 0.1", ""},
		{"(sum(a) or on() vector(0)) / sum(b)", "result[0] < 0.1", index},
		{"up", "all(result, # < 0.1)", ""},
		{"sum(up)", "result[0] < 1 && len(result) > 0", index},
		{"sum(up)", "result[0] < {{args.x}} || len(result) == 0", index},
		{"sum(up)", "result[0] < 1 && result != []", index},
		{"sum(up)", "len(result) > 0 || result[0] < 1", index},
		{"sum(up)", "len(result) >= 0 && result[0] < 1", index},
		{"sum(up)", "len(result) > 0 && result[0] < 1 || result[0] > 5", index},
		{"sum(up)", "len(result) == 0 || result[0] < 1", ""},
		{"sum(up)", "len(result) > 0 ? result[0] < 1 : false", ""},
		{"sum(up)", "len(result) > 0 && result[0] < 1 && len(result) < 2", ""},
		{"sum(up) or vector(0)", "result[0] < 1 && len(result) > 0", ""},
	} {
		got := rules(check(prometheusTemplate(row.query, row.condition), lint.Options{}))
		assert.Equal(t, row.want, strings.Join(got, ", "), "%s judged by %s", row.query, row.condition)
	}
}

func metricTemplate(fields string) string {
	return `{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: t}, spec: {metrics: [{name: m, ` + fields + `}]}}`
}

func TestConditionsThatLetNaNPass(t *testing.T) {
	const ratio, tooHigh = "sum(rate(bad[1m])) / sum(rate(all[1m]))", "len(result) > 0 && result[0] > 0.1"
	for _, row := range []struct {
		query, success, failure string
		passes                  bool
	}{
		{ratio, "", tooHigh, true},
		{ratio, "none(result, # > 0.1)", "", true},
		{ratio, "len(result) > 0 && !(result[0] > 0.1)", "", true},
		{ratio, "len(result) > 0", tooHigh, true},
		{"100 * (1 - " + ratio + ")", "", "any(result, # < 99)", true},
		{ratio + " or vector(0)", "", "result[0] > 0.1", true},
		{"scalar(" + ratio + ")", "", "result > 0.1", true},
		{"histogram_quantile(0.99, sum by (le) (rate(seconds_bucket[1m])))", "", tooHigh, true},
		{ratio, "len(result) > 0 && result[0] <= 0.1", tooHigh, false},
		{ratio, "all(result, # < 0.1)", "", false},
		{ratio, "len(result) == 0 || isNaN(result[0]) || result[0] < 0.1", "", false},
		{"sum(rate(bad[1m]))", "", tooHigh, false},
		{"sum(bytes) / 1024 / 1024", "", tooHigh, false},
		{"sum(bad) / (sum(all) > 0)", "", tooHigh, false},
		{"sum(bad) / clamp_min(sum(all), 1)", "", tooHigh, false},
		{"sum(bad) / (sum(all) + 0.001)", "", tooHigh, false},
		{ratio + " >= 0", "", tooHigh, false},
	} {
		text := metricTemplate(fmt.Sprintf("successCondition: %q, failureCondition: %q, provider: {prometheus: {query: %q}}", row.success, row.failure, row.query))
		var want []string
		if row.passes {
			want = []string{"warning nan-passes"}
		}
		assert.Equal(t, want, rules(check(text, lint.Options{Defaults: map[string]string{"nodata": "evaluate"}})), "%+v", row)
		assert.Empty(t, check(text, lint.Options{}).Findings, "%+v", row)
	}
}

func TestArgoNamesTheRolloutsThatDependOnAssay(t *testing.T) {
	const own = "\n---\n" + `{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: outer}, spec: {templates: [{templateName: t}]}}` + "\n---\n"
	rollout := func(template string) string {
		return `{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: shop}, spec: {strategy: {canary: {analysis: {templates: [` + template + `]}}}}}`
	}
	for text, want := range map[string]string{
		rollout(`{templateName: assay-verify, clusterScope: true}`):                                         "assay/pods, assay/logs, assay/traffic",
		rollout(`{templateName: assay-logs}`):                                                               "assay/logs",
		rollout(`{templateName: outer}`) + own + metricTemplate(`provider: {plugin: {assay/approval: {}}}`): "assay/approval",
		rollout(`{templateName: outer}`) + own + metricTemplate(`provider: {web: {url: "http://shop"}}`):    "",
	} {
		var got string
		for _, finding := range check(text, lint.Options{Argo: true}).Findings {
			if _, kinds, found := strings.Cut(finding.Cause, "the Rollout depends on assay for "); found && strings.Contains(finding.Object, "shop") {
				got, _, _ = strings.Cut(kinds, ", so")
			}
		}
		assert.Equal(t, want, got, text)
	}
}

func TestConditionsOnOtherProvidersLists(t *testing.T) {
	const shape, index = "warning result-shape", "warning unguarded-index"
	const cloudWatch, web = `cloudWatch: {metricDataQueries: [{id: rate, expression: "1"}]}`, `web: {url: "http://a"}`
	for _, row := range []struct{ provider, condition, want string }{
		{cloudWatch, "result < 1", shape},
		{cloudWatch, "result[0] < 1", shape},
		{cloudWatch, "result[0] == 0", shape},
		{cloudWatch, "asFloat(result[0]) < 1", shape},
		{cloudWatch, "result[0].Values < 1", shape},
		{cloudWatch, "all(result, # < 1)", shape},
		{cloudWatch, "all(result, .Values < 1)", shape},
		{cloudWatch, "max(result) < 1", shape},
		{cloudWatch, "find(result, .Id == 'rate') < 1", shape},
		{cloudWatch, "result[0].Values[0] < 1", index},
		{cloudWatch, "result[0].Values[0] < 1 && len(result[0].Values) > 0", index},
		{cloudWatch, "len(result[0].Values) > 0 && result[0].Values[0] < 1", ""},
		{cloudWatch, "len(result[0].Values) > 0 && len(result) == 1", ""},
		{cloudWatch, "all(result, all(.Values, # < 1))", ""},
		{cloudWatch, "sum(result[0].Values) < 1", ""},
		{web, "result.items[0] < 1 && len(result.items) > 0", index},
		{web, "len(result.items) > 0 && result.items[0] < 1", ""},
	} {
		got := rules(check(metricTemplate(fmt.Sprintf("successCondition: %q, provider: {%s}", row.condition, row.provider)), lint.Options{}))
		assert.Equal(t, row.want, strings.Join(got, ", "), row.condition)
	}
}

func TestTheConfigurationsDefaultsCount(t *testing.T) {
	report := check(prometheusTemplate("sum(up)", "result[0] < 1"), lint.Options{Defaults: map[string]string{"nodata": "wait"}})
	assert.Empty(t, report.Findings)
}

func TestASpecOverALimitHasOneFinding(t *testing.T) {
	const head = "apiVersion: argoproj.io/v1alpha1\nkind: AnalysisTemplate\nmetadata: {name: t}\nspec:\n"
	for _, body := range []string{
		"  metrics:\n" + strings.Repeat("  - {name: m, provider: {web: {url: '{{args.x}}'}}}\n", 201),
		"  args:\n" + strings.Repeat("  - {name: "+strings.Repeat("a", 1000)+"}\n", 1100),
	} {
		findings := check(head+body, lint.Options{}).Findings
		require.Len(t, findings, 1)
		assert.Contains(t, findings[0].Cause, "over the limit")
	}
}

func TestTextFromAFileCannotDriveTheTerminal(t *testing.T) {
	report := check(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: "a\e[2Jb"}, spec: {"x\e]0;y\a\n": 1}}`, lint.Options{})
	var out strings.Builder
	require.NoError(t, report.WriteText(&out, view.Style{}))
	assert.Contains(t, out.String(), `AnalysisTemplate/a\x1b[2Jb`)
	assert.NotContains(t, out.String(), "\x1b")
	assert.Equal(t, 7, strings.Count(out.String(), "\n"), "three lines each for the name and the field, and the summary")
}

func TestAnHTTPStatusThatIsSoughtInTheBody(t *testing.T) {
	for _, row := range []struct {
		path, condition string
		warns           bool
	}{
		{"{$.status}", "result == 200", true},
		{"{$.statusCode}", `result == "200"`, true},
		{"{.response.status_code}", "asInt(result) < 400", true},
		{"{$['http-status']}", "result in 200..299", true},
		{"", "result.status in [200, 204]", true},
		{"{$.status}", `result == "UP"`, false},
		{"{$.status}", "result == 1", false},
		{"{$.code}", "result == 200", false},
		{"{$.p99}", "result < 500", false},
		{"{$.status}", `response.status == 200 && result == "UP"`, false},
		{"", "result.checks[0].status == 200", false},
	} {
		findings := check(metricTemplate(fmt.Sprintf(`successCondition: %q, provider: {web: {url: "http://a", jsonPath: %q}}`, row.condition, row.path)), lint.Options{}).Findings
		if !row.warns {
			assert.Empty(t, findings, "%+v", row)
		} else if assert.Len(t, findings, 1, "%+v", row) {
			assert.Equal(t, "status-in-body", findings[0].Rule)
			assert.Contains(t, findings[0].Fix, "response.status")
		}
	}
}
