package judge_test

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/text/jsonvalue"
)

// vector is a Prometheus reading with one series for each of the pods a, b, c and so on.
func vector(values ...float64) judge.Reading {
	reading := judge.Reading{Result: append([]float64{}, values...), Value: judge.FormatFloats(values)}
	for i, value := range values {
		reading.Series = append(reading.Series, judge.Series{Labels: map[string]string{"pod": string(rune('a' + i))}, Value: value, Values: []float64{value}})
	}
	return reading
}

func TestConditions(t *testing.T) {
	text := judge.ReadText
	for _, c := range []struct {
		name, success, failure string
		noData                 plan.NoDataPolicy
		reading                judge.Reading
		previous               []string
		phase                  v1alpha1.Phase
		message                string
	}{
		{name: "a false success condition", success: "result\n  < 0.05", reading: text("0.31"),
			phase: "Failed", message: "measured 0.31, so successCondition (result < 0.05) is false"},
		{name: "failure beats success", success: "true", failure: "result > 1", reading: text("2"),
			phase: "Failed", message: "measured 2, so failureCondition (result > 1) is true"},
		{name: "neither holds", success: "result > 9", failure: "result < 1", reading: text("5"),
			phase: "Inconclusive", message: "measured 5, so neither successCondition (result > 9) nor failureCondition (result < 1) is true"},
		{name: "both are always evaluated", success: "result.x", failure: "true", reading: text(`{"x": 1}`),
			phase: "Error", message: `could not evaluate successCondition "result.x": expected bool, but got float64`},
		{name: "an empty result keeps the real cause", success: "result[0] > 1", reading: vector(), phase: "Error",
			message: `could not evaluate successCondition "result[0] > 1": metric result is nil or empty: index out of range: 0 (array length is 0) (1:7)`},
		{name: "the helpers read their argument", reading: text(`{"n": "12", "f": 1.9, "none": null}`), phase: "Successful",
			success: `default(result.absent, 7) == 7 && isNil(result.none) && !isNil(result) && asInt(result.n) == 12 && asInt(result.f) == 1 && asFloat("0.5") == 0.5`},
		{name: "NaN is not nil", success: "isNaN(default(result[0], 0)) && isInf(result[1])", reading: vector(math.NaN(), math.Inf(-1)), phase: "Successful"},
		{name: "NaN is no whole number", success: "asInt(result[0]) < 5", reading: vector(math.NaN(), 1), phase: "Error",
			message: `could not evaluate successCondition "asInt(result[0]) < 5": asInt cannot make a whole number of NaN (1:1)`},
		{name: "a pointer is dereferenced", success: "result == 2", reading: judge.Reading{Result: new(2.0)}, phase: "Successful"},
		{name: "expr's budget ends a runaway", success: "len(map(1..2000, map(1..2000, #))) > 0", reading: text("1"), phase: "Error",
			message: `could not evaluate successCondition "len(map(1..2000, map(1..2000, #))) > 0": memory budget exceeded (1:23)`},
		{name: "a template may declare assay's names", success: "let previous = result; previous == 1", reading: text("1"), phase: "Successful"},
		{name: "previous holds earlier results", success: "previous[0][0] == 1 && isNaN(previous[1][0]) && previous[2].a == 'x'", reading: text("1"),
			previous: []string{"[1]", "[NaN,2]", `{"a":"x"}`}, phase: "Successful"},
		{name: "response holds the status", success: "response.status == 200", reading: judge.Reading{Result: "gone", Value: "gone", Status: 404},
			phase: "Failed", message: "measured gone (HTTP 404, judged under assay.acceptStatus), so successCondition (response.status == 200) is false"},
		{name: "the series that fails is named", success: `all(series, .labels.pod == "a" || .value < 5)`, reading: vector(9, 1, 7), phase: "Failed",
			message: `measured [9,1,7], so successCondition (all(series, .labels.pod == "a" || .value < 5)) is false for {pod="c"}`},
		{name: "no series is blamed for a sum", success: "sum(result) < 5", reading: vector(3, 3),
			phase: "Failed", message: "measured [3,3], so successCondition (sum(result) < 5) is false"},
		{name: "nor for a count", success: "len(result) > 2", reading: vector(1, 1),
			phase: "Failed", message: "measured [1,1], so successCondition (len(result) > 2) is false"},
		{name: "no data can pass", noData: "pass", success: "false", reading: text("null"), phase: "Successful", message: "no data, and assay.noData is pass"},
		{name: "no data can fail", noData: "fail", reading: vector(), phase: "Failed", message: "no data, and assay.noData is fail"},
		{name: "NaN is no data", noData: "inconclusive", reading: vector(math.NaN()), phase: "Inconclusive", message: "no data, and assay.noData is inconclusive"},
		{name: "no data can wait", noData: "wait", reading: text("{}"), phase: "Inconclusive", message: "no data, and assay.noData is wait"},
		{name: "a failed reply is not for want of data", noData: "pass", success: "result == 'ok'", reading: judge.Reading{Result: "", Status: 503},
			phase: "Failed", message: "measured nothing (HTTP 503, judged under assay.acceptStatus), so successCondition (result == 'ok') is false"},
		{name: "nor is a reply whose status is judged", noData: "fail", success: "response.status == 204", reading: judge.Reading{Result: "", Status: 204}, phase: "Successful"},
		{name: "zero beside NaN is data", noData: "fail", reading: vector(math.NaN(), 0), phase: "Successful"},
	} {
		t.Run(c.name, func(t *testing.T) {
			metric := &plan.MetricPlan{Kind: plan.KindWeb, Settings: plan.Settings{NoData: c.noData},
				Spec: v1alpha1.Metric{SuccessCondition: c.success, FailureCondition: c.failure}}
			if c.reading.Series != nil {
				metric.Kind = plan.KindPrometheus
			}
			m := judge.New().Measure(metric, c.reading, c.previous, &judge.Scrubber{})
			assert.Equal(t, c.phase, m.Phase)
			assert.Equal(t, c.message, m.Message)
			assert.Equal(t, c.noData == plan.NoDataWait, run.Undecided(&m))
		})
	}
}

func TestSecretsAreScrubbedInEveryEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		core := rapid.StringMatching(`[g-z]{8}`).Draw(t, "core")
		secret := "k" + rapid.StringOfN(rapid.SampledFrom([]rune(" \"\\/<&+%=é\n")), 1, 4, -1).Draw(t, "awkward") + core
		prefix := rapid.StringMatching(`[a-f]{0,5}`).Draw(t, "prefix")
		var scrubber judge.Scrubber
		scrubber.Add(secret + "\n")
		once, err := json.Marshal(secret)
		require.NoError(t, err)
		twice, err := json.Marshal(string(once))
		require.NoError(t, err)
		for _, text := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret), string(once), string(twice), "split?by=a&url=" + core} {
			require.NotContains(t, scrubber.Scrub(prefix+text), core)
			require.NotContains(t, scrubber.Excerpt(prefix+text, len(prefix+text)-1), core[:4])
		}
		require.Contains(t, scrubber.Scrub(base64.StdEncoding.EncodeToString([]byte(prefix+secret+prefix))), judge.Redacted)
	})
}

func TestAStoredValueIsBoundedAndStaysJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value, err := json.Marshal(map[string]any{"n": 123456, "text": rapid.String().Draw(t, "text")})
		require.NoError(t, err)
		var scrubber judge.Scrubber
		scrubber.Add("123456")
		limit := rapid.IntRange(16, 64).Draw(t, "limit")
		stored := jsonvalue.Cut(scrubber.ScrubValue(string(value)), limit)
		require.LessOrEqual(t, len(stored), limit)
		require.True(t, json.Valid([]byte(stored)) && utf8.ValidString(stored), stored)
		require.NotContains(t, stored, "123456")
	})
}

func TestSanitizeKeepsWhatLocatesAJob(t *testing.T) {
	var scrubber judge.Scrubber
	scrubber.Add("default")
	m := judge.Sanitize(plan.KindJob, v1alpha1.Measurement{
		Value: strings.Repeat("x", 1<<20), Message: "in default", Metadata: map[string]string{"job-namespace": "default", "log": "default"},
	}, &scrubber)
	assert.Len(t, m.Value, plan.MaxValue)
	assert.Equal(t, "in *****", m.Message)
	assert.Equal(t, map[string]string{"job-namespace": "default", "log": "*****"}, m.Metadata)
}
