package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/plan/plantest"
)

func TestArgsAreSubstituted(t *testing.T) {
	const args = `[{name: s, value: 'say "hi" \ é'}, {name: a.b-c, value: exact}, {name: a, value: '{"b-c": "inner", "x": {"k.l": [1, 1000000, 2.50]}, "7": true}'},
		{name: alias, value: "<{{args.a.x}}>"}, {name: twice, value: first}, {name: twice, value: last}, {name: idle, value: "{{args.nothing}}"},
		{name: token, value: ignored, valueFrom: {secretKeyRef: {name: api, key: token}}}, {name: bearer, value: "{{args.token}}"},
		{name: region, valueFrom: {fieldRef: {fieldPath: "metadata.labels['region']"}}}]`
	for body, want := range map[string]string{
		`{{args.s}}{{ args.twice }}`:    `say "hi" \ élast`,
		`{{args.a.b-c}}`:                `exact`,
		`{{args.a.x['k.l'][1]}}`:        `1000000`,
		`{{args.a.x["k.l"].2}}`:         `2.50`,
		`{{args.a.7}}`:                  `true`,
		`{{args.alias}}`:                `<{"k.l":[1,1000000,2.50]}>`,
		`{{.Id}} up{{{args.twice}}} {{`: `{{.Id}} up{last} {{`,
		`{{args.bearer.user}}`:          `{{args.token.user}}`,
		`{{args.region}}`:               `eu {{args.s}}`,
	} {
		spec := plantest.ParseSpec(t, `{metrics: [{name: m}], args: `+args+`}`)
		spec.Metrics[0].Provider.Web.Body = body
		planned, _, err := plan.New(spec, plan.Options{FieldArgs: map[string]string{"region": "eu {{args.s}}"}})
		require.NoError(t, err, body)
		assert.Equal(t, want, planned.Metrics[0].Spec.Provider.Web.Body)
		assert.Equal(t, []plan.SecretArg{{Arg: "token", Secret: "api", Key: "token"}}, planned.Secrets)
	}
}

func TestSecretsAreFilledInAndLearnt(t *testing.T) {
	metric := plantest.ParseSpec(t, `metrics: [{name: m, provider: {web: {url: u, jsonBody: {"{{args.creds.user}}": "{{args.creds.password}} {{args.other}}"}}}}]`).Metrics[0]
	var scrubber judge.Scrubber
	filled, err := plan.WithSecrets(metric, map[string]string{"creds": `{"user": "robot", "password": "a\"b{{args.creds}}"}`}, &scrubber)
	require.NoError(t, err)
	assert.JSONEq(t, `{"robot": "a\"b{{args.creds}} {{args.other}}"}`, string(filled.Provider.Web.JSONBody))
	assert.Equal(t, "as *****", scrubber.Scrub("as robot"))
}

func TestInvalidSpecsNameTheCause(t *testing.T) {
	const args, invalid = plan.ArgsPrefix, plan.SpecPrefix
	secret := `{name: s, valueFrom: {secretKeyRef: {name: a, key: b}}}`
	for spec, want := range map[string]string{
		`{metrics: []}`:                                                                                                                      invalid + `no metrics specified`,
		`{metrics: [{name: m}, {name: m}]}`:                                                                                                  invalid + `metrics[1]: duplicate name 'm'`,
		`{metrics: [{name: bare}]}`:                                                                                                          invalid + `metrics[0]: no provider specified`,
		`{metrics: [{name: m, count: three}]}`:                                                                                               invalid + `metrics[0]: count "three" is not a whole number`,
		`{metrics: [{name: m, count: -1}]}`:                                                                                                  invalid + `metrics[0]: count must be >= 0, not -1`,
		`{metrics: [{name: m, count: 2}]}`:                                                                                                   invalid + `metrics[0]: interval must be specified when count > 1`,
		`{metrics: [{name: m, interval: "5"}]}`:                                                                                              invalid + `metrics[0]: invalid interval: "5" has no unit; write 5s or 5m`,
		`{metrics: [{name: m, interval: 99ms}]}`:                                                                                             invalid + `metrics[0]: interval 99ms is under the limit of 100ms`,
		`{metrics: [{name: m, initialDelay: 2d}]}`:                                                                                           `invalid startDelay (initialDelay): "2d" is in days, which a duration does not take; write 48h`,
		`{metrics: [{name: m, failureCondition: "reslt > 1"}]}`:                                                                              `failureCondition "reslt > 1" does not compile: unknown name reslt`,
		`{metrics: [{name: m, successCondition: "len(series) > 1"}]}`:                                                                        `unknown name series`,
		`{metrics: [{name: m}], dryRun: [{metricName: "*"}]}`:                                                                                invalid + `dryRun[0]: Rule didn't match any metric name(s); "*" is not a regular`,
		`{metrics: [{name: m, count: -1}], dryRun: [{metricName: x}]}`:                                                                       invalid + `metrics[0]`,
		`{metrics: [{name: m, count: "{{args.s}}"}], args: [` + secret + `]}`:                                                                invalid + `metrics[0]: count cannot come from a Secret`,
		`{metrics: [{name: m}], args: [{name: idle}]}`:                                                                                       args + `args.idle was not resolved`,
		`{metrics: [{name: "{{args.nme}}"}], args: [{name: name, value: x}]}`:                                                                args + `metrics[0]: name: {{args.nme}} is not declared under args; the nearest is "name"`,
		`{metrics: [{name: "{{arg.name}}"}]}`:                                                                                                args + `metrics[0]: name holds {{arg.name}}, which is not an arg`,
		`{metrics: [{name: "{{args.a.x.z}}"}], args: [{name: a, value: '{"x":{"y":1}}'}]}`:                                                   `no value at "x.z": x has no key "z"; it has y`,
		`{metrics: [{name: "{{args.a}}"}], args: [{name: a, value: "{{args.b}}"}, {name: b, value: "{{args.a}}"}]}`:                          `cycle: a -> b -> a`,
		`{metrics: [{name: m}], args: [{name: assay.deadlin, value: 1m}]}`:                                                                   invalid + `assay.deadlin is not a setting; the nearest is assay.deadline`,
		`{metrics: [{name: m}], args: [{name: assay.noData, value: wiat}]}`:                                                                  `"wiat" is not one of evaluate, wait, inconclusive, fail, pass; the nearest is "wait"`,
		`{metrics: [{name: errors}], args: [{name: assay.noData.erors, value: wait}]}`:                                                       `names the metric "erors", which the run lacks; the nearest is "errors"`,
		`{metrics: [{name: m}], args: [{name: assay.jobResult.m, value: "true"}]}`:                                                           `is for job metrics`,
		`{metrics: [{name: m}], args: [{name: assay.acceptStatus, value: "2xx"}]}`:                                                           `"2xx" is not a status code`,
		`{metrics: [{name: a}, {name: b}], args: [{name: assay.after.a, value: b}, {name: assay.after.b, value: a}]}`:                        `assay.after forms a cycle: a -> b -> a`,
		`{metrics: [{name: m, provider: {plugin: {assay/aproval: {}}}}]}`:                                                                    `the nearest is "assay/approval"`,
		`{metrics: [{name: m, provider: {plugin: {assay/approval: {timeot: 1h}}}}]}`:                                                         `unknown field "timeot"`,
		`{metrics: [{name: m, provider: {plugin: {assay/workflow: {type: t, taskQueue: q, input: "{{args.s}}"}}}}], args: [` + secret + `]}`: `cannot use a Secret arg`,
	} {
		_, _, err := plan.New(plantest.ParseSpec(t, spec), plan.Options{})
		assert.ErrorContains(t, err, want, spec)
	}
}

func TestLimitsOfSize(t *testing.T) {
	spec := plantest.ParseSpec(t, `{metrics: [{name: m, successCondition: "{{args.a40}}"}], args: [{name: a0, value: xx}]}`)
	for i := 1; i <= 40; i++ {
		spec.Args = append(spec.Args, v1alpha1.Argument{Name: fmt.Sprint("a", i), Value: new(strings.Repeat(fmt.Sprintf("{{args.a%d}}", i-1), 2))})
	}
	_, _, err := plan.New(spec, plan.Options{})
	assert.ErrorContains(t, err, "over the limit of 768 KiB")

	_, _, err = plan.New(v1alpha1.AnalysisRunSpec{Metrics: make([]v1alpha1.Metric, 201)}, plan.Options{})
	assert.ErrorContains(t, err, "201 metrics are over the limit of 200")
}

func TestTheMetadataOfAllPluginsFitsTheStatus(t *testing.T) {
	planOf := func(metrics int, rules plan.Rules) plan.Plan {
		var list []string
		for i := range metrics {
			list = append(list, fmt.Sprintf(`{name: m%d, provider: {plugin: {team/check: {}}}}`, i))
		}
		planned, _, err := plan.New(plantest.ParseSpec(t, "metrics: ["+strings.Join(list, ",")+"]"), plan.Options{Rules: rules})
		require.NoError(t, err)
		return planned
	}
	assert.Equal(t, 64<<10, planOf(7, plan.Rules3).Metrics[0].MaxMetadata())
	assert.Equal(t, 64<<10, planOf(plan.MaxMetrics, plan.Rules1).Metrics[0].MaxMetadata())
	most := planOf(plan.MaxMetrics, plan.Rules3)
	assert.Greater(t, most.Metrics[0].MaxMetadata(), 2<<10)
	assert.LessOrEqual(t, plan.MaxMetrics*most.Metrics[0].MaxMetadata(), most.StatusBudget/2)
}

func TestAMetricsSettingBeatsTheRunsWhichBeatsTheClusters(t *testing.T) {
	spec := plantest.ParseSpec(t, `{metrics: [{name: a.b}, {name: c}], args: [{name: assay.deadline.a.b, value: 1m}, {name: assay.deadline, value: 2m},
		{name: assay.noData.c, value: evaluate}, {name: assay.jobResult, value: "true"}, {name: assay.acceptStatus.c, value: "200-204, 404"}]}`)
	planned, _, err := plan.New(spec, plan.Options{Defaults: map[string]string{"deadline": "3m", "nodata": "wait"}})
	require.NoError(t, err)
	assert.Equal(t, plan.Settings{Deadline: time.Minute, NoData: plan.NoDataWait}, planned.Metrics[0].Settings)
	assert.Equal(t, plan.Settings{TrustConditions: true, Deadline: 2 * time.Minute, AcceptStatus: []plan.StatusRange{{From: 200, To: 204}, {From: 404, To: 404}}},
		planned.Metrics[1].Settings)
}

func TestAHookWithoutConditionsTakesNoDataOnlyByName(t *testing.T) {
	planned := plantest.MustPlan(t, plantest.ParseSpec(t, `{metrics: [{name: a, provider: {web: {url: u, method: POST}}}, {name: b, provider: {web: {url: u, method: POST}}}],
		args: [{name: assay.noData, value: wait}, {name: assay.noData.b, value: fail}]}`))
	assert.Empty(t, planned.Metrics[0].Settings.NoData)
	assert.Equal(t, plan.NoDataFail, planned.Metrics[1].Settings.NoData)
}

func TestConditionsThatNothingEvaluatesOnlyWarn(t *testing.T) {
	spec := plantest.ParseSpec(t, `metrics: [{name: j, successCondition: "result <", provider: {job: {spec: {template: {}}}}}, {name: p, successCondition: "own syntax", provider: {plugin: {a/b: {}}}}]`)
	_, warnings, err := plan.New(spec, plan.Options{})
	require.NoError(t, err)
	assert.Len(t, warnings, 2)
}

func TestMerge(t *testing.T) {
	library := map[string]string{
		"parent":    `{metrics: [{name: p}], args: [{name: token, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: max}], templates: [{templateName: shared, clusterScope: true}, {templateName: child}]}`,
		"child":     `{metrics: [{name: c}], args: [{name: token}, {name: max, value: "1"}], dryRun: [{metricName: c}], templates: [{templateName: shared, clusterScope: true}]}`,
		"shared":    `{metrics: [{name: s}], args: [{name: env}]}`,
		"clash":     `{metrics: [{name: c}]}`,
		"different": `{args: [{name: max, value: "2"}]}`,
		"ping":      `{templates: [{templateName: pong}]}`,
		"pong":      `{templates: [{templateName: ping}]}`,
	}
	merge := func(call plan.Call, names ...string) (v1alpha1.AnalysisRunSpec, error) {
		for _, name := range names {
			call.Templates = append(call.Templates, v1alpha1.AnalysisTemplateRef{TemplateName: name})
		}
		return plan.Merge(call, func(ref v1alpha1.AnalysisTemplateRef) (template v1alpha1.AnalysisTemplateSpec, err error) {
			if library[ref.TemplateName] == "" {
				return template, errors.New("not found")
			}
			return template, yaml.UnmarshalStrict([]byte(library[ref.TemplateName]), &template)
		})
	}
	given := plan.Call{Args: plantest.ParseSpec(t, `args: [{name: env, value: ""}, {name: undeclared, value: x}]`).Args}
	spec, err := merge(given, "parent")
	require.NoError(t, err)
	encoded, err := yaml.Marshal(spec)
	require.NoError(t, err)
	assert.YAMLEq(t, `{metrics: [{name: p, provider: {}}, {name: c, provider: {}}, {name: s, provider: {}}], dryRun: [{metricName: c}],
		args: [{name: token, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: max, value: "1"}, {name: env, value: ""}]}`, string(encoded))

	for want, names := range map[string][]string{
		"two metrics have the same name 'c'": {"child", "clash"}, "different values: arg max": {"child", "different"},
		"cycle: ping -> pong -> ping": {"ping"}, "not found": {"absent"}, "args.token was not resolved": {"child"},
	} {
		_, err := merge(given, names...)
		assert.ErrorContains(t, err, want)
	}
	_, err = merge(plan.Call{DryRun: []v1alpha1.DryRun{{MetricName: "c"}}}, "child")
	assert.ErrorContains(t, err, "two dryRun rules have the same metricName 'c'")
}

func TestMeasuredNamesTheCountOnlyUpToIt(t *testing.T) {
	counted, endless := plan.MetricPlan{Count: 2}, plan.MetricPlan{}
	assert.Equal(t, []string{"0 of 2", "2 of 2", "3", "0", "3"},
		[]string{counted.Measured(0), counted.Measured(2), counted.Measured(3), endless.Measured(0), endless.Measured(3)})
}
