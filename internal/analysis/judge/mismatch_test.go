package judge_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
)

// sharedJudge makes the tests meet its caches, in which one condition has an entry for each type.
var sharedJudge = judge.New()

func failIf(rules plan.Rules, condition string, reading judge.Reading) v1alpha1.Measurement {
	metric := &plan.MetricPlan{Rules: rules, Kind: plan.KindWeb, Spec: v1alpha1.Metric{FailureCondition: condition}}
	if reading.Series != nil {
		metric.Kind = plan.KindPrometheus
	}
	return sharedJudge.Measure(metric, reading, nil, &judge.Scrubber{})
}

func TestUnlikeTypesAreAnErrorThatSaysWhatToWrite(t *testing.T) {
	text := judge.ReadText
	for _, c := range []struct {
		condition string
		reading   judge.Reading
		rules1    v1alpha1.Phase
		advice    string
	}{
		{"result == 1", vector(1), "Successful", "result is a list, not a number, so write result[0] for its first item, or all(result, …) for every one"},
		{"result == 1", text(`"1"`), "Successful", "result is text, not a number, so write asFloat(result)"},
		{"result == 1", text(`true`), "Successful", "result is a boolean, not a number, so compare it with true or false"},
		{"result == 1", text(`{"n": 1}`), "Successful", "result is an object, not a number, so name one of its fields, as in result.name"},
		{"1 == result", text(`"1"`), "Successful", "write asFloat(result)"},
		{"result == 'true'", text(`true`), "Successful", "result is a boolean, not text, so write the other value without quotes"},
		{"result == true", text(`"true"`), "Successful", "result is text, not a boolean, so put the other value in quotes"},
		{"result[0] == '1'", vector(1), "Successful", "result[0] is a number, not text, so write the other value without quotes"},
		{"any(result, # == '1')", vector(1), "Successful", "# is a number, not text, so write the other value without quotes"},
		{"'1' in result", vector(1), "Successful", "result holds a number, not text"},
		{"any(series, .labels.pod == 500)", vector(1), "Successful", ".labels.pod is text, not a number, so write asFloat(.labels.pod)"},
		{"len(result) > 0 && result == 1", vector(), "Successful", "; result is a list"},
		{"result != nil && result > 1", text("null"), "Successful", "write default(result, 0) to judge no data as 0, or set the arg assay.noData"},
		{"result > 1", vector(1), "Error", "write result[0] for its first item, or all(result, …) for every one"},
		{"asFloat(result) > 1", vector(1), "Error", "write result[0] for its first item, or all(result, …) for every one"},
		{"result[0] > 1", text("2"), "Error", "result is a number, so write it without an index"},
		{"result.errors > 1", text(`{"errors": "7"}`), "Error", "result.errors is text, not a number, so write asFloat(result.errors)"},
	} {
		m := failIf(plan.Rules3, c.condition, c.reading)
		assert.Equal(t, v1alpha1.PhaseError, m.Phase, c.condition)
		assert.True(t, strings.HasSuffix(m.Message, c.advice), m.Message)
		m = failIf(plan.Rules1, c.condition, c.reading)
		assert.Equal(t, c.rules1, m.Phase, c.condition)
		assert.NotContains(t, m.Message, c.advice)
	}
}

func TestUnlikeTypesThatOnlyTheDataShowsAreAWarning(t *testing.T) {
	reading := judge.ReadText(`{"down": true, "code": "500", "codes": [500, 503], "none": null, "state": "bad\n", "items": [{"n": 1}]}`)
	for condition, want := range map[string]string{
		"result.down == 'true'":            "result.down is a boolean, not text, so write the other value without quotes",
		"result?.code == 500":              "result?.code is text, not a number, so write asFloat(result?.code)",
		"result.code in [500, 503]":        "result.code is text, not a number, so write asFloat(result.code)",
		"'500' in result.codes":            "result.codes holds a number, not text",
		"result.codes == ['500', '503']":   "result.codes[0] is a number, not text, so write the other value without quotes",
		"any(result.items, .n == '1')":     ".n is a number, not text, so write the other value without quotes",
		"default(result.code, 0) == 500":   "result.code is text, not a number, so write asFloat(result.code)",
		"let x = result.down; x == 'true'": "x is a boolean, not text, so write the other value without quotes",
		"result.state == 'bad'":            "result.state has white space around it, so write trim(result.state)",
		"result.down == (1 + 1 == 3)":      "",
		"result.none == 'x'":               "",
		"result.code == nil":               "",
		"result.code in [500, '200']":      "",
		"'up' in result":                   "",
		"false && result.down == 'true'":   "",
		"now() - duration('1h') == now()":  "",
		"result.codes[0] == 503":           "",
	} {
		if want != "" {
			want = "failureCondition compares values that cannot be equal: " + want
		}
		m := failIf(plan.Rules3, condition, reading)
		assert.Equal(t, v1alpha1.PhaseSuccessful, m.Phase, m.Message)
		assert.Equal(t, want, m.Metadata[plan.KeyWarning], condition)
		assert.Empty(t, failIf(plan.Rules1, condition, reading).Metadata)
	}
}

func TestAReplyThatIsNotJSONIsShownQuoted(t *testing.T) {
	reading := judge.Reading{Result: "ok\n", Value: "ok\n", NotJSON: true}
	assert.Equal(t, `measured "ok\n" (the reply was not JSON), so failureCondition (result != "ok") is true`, failIf(plan.Rules3, `result != "ok"`, reading).Message)
	assert.Equal(t, `measured ok, so failureCondition (result != "ok") is true`, failIf(plan.Rules1, `result != "ok"`, reading).Message)
	assert.Contains(t, failIf(plan.Rules3, `result.up`, reading).Message, `; the reply was not JSON, so result is the text "ok\n"`)

	metric := &plan.MetricPlan{Rules: plan.Rules3, Kind: plan.KindWeb, Spec: v1alpha1.Metric{
		FailureCondition: `result == "down"`, Provider: v1alpha1.MetricProvider{Web: &v1alpha1.WebMetric{JSONPath: "{$.state}"}},
	}}
	var scrubber judge.Scrubber
	scrubber.Add("pass\x00word")
	m := judge.New().Measure(metric, judge.Reading{Result: "no pass\x00word", Value: "no pass\x00word", NotJSON: true}, nil, &scrubber)
	assert.Equal(t, v1alpha1.PhaseSuccessful, m.Phase)
	assert.Equal(t, `the reply was not JSON, so jsonPath was ignored and result is the text "no *****"`, m.Metadata[plan.KeyWarning])
}

func TestAConditionMayBranchOnTheStatus(t *testing.T) {
	const condition = `response.status != 503 && result.errors > 0`
	assert.Equal(t, v1alpha1.PhaseSuccessful, failIf(plan.Rules3, condition, judge.Reading{Result: "<html>", Status: 503, NotJSON: true}).Phase)
	assert.Equal(t, v1alpha1.PhaseError, failIf(plan.Rules3, condition, judge.Reading{Result: "<html>", Status: 200, NotJSON: true}).Phase)
	assert.Equal(t, v1alpha1.PhaseError, failIf(plan.Rules3, `response.status == 200 && result == 7`, judge.Reading{Result: "7", Status: 200}).Phase)
}
