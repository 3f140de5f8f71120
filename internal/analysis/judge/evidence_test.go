package judge_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// unordered is a vector from a query that does not sort.
func unordered(values ...float64) judge.Reading {
	reading := vector(values...)
	for _, series := range reading.Series {
		reading.Unordered = append(reading.Unordered, judge.Candidate{Labels: series.Labels, Result: series.Values})
	}
	return reading
}

func TestNoPassWithoutEvidence(t *testing.T) {
	nan, text := math.NaN(), judge.ReadText
	state := text(`{"down": true, "up": false, "code": "500", "items": [{"n": 1}], "none": null, "state": "bad\n"}`)
	dropped := judge.Reading{Result: 0.01, Value: "0.01", Dropped: true, Unordered: []judge.Candidate{
		{Name: "host:a", Result: 0.01}, {Name: "host:b"}, {Name: "host:c", Result: 0.6},
	}}
	for _, c := range []struct {
		success, failure string
		reading          judge.Reading
		argo, want       v1alpha1.Phase
		says             string
	}{
		{"", "result[0] > 0.1", vector(nan), "Successful", "Inconclusive", "measured [NaN], where NaN is no data"},
		{"!(result > 0.1)", "", judge.Reading{Result: nan, Value: "NaN"}, "Successful", "Inconclusive", "NaN"},
		{"result[0] != 0", "", vector(nan), "Successful", "Inconclusive", "NaN"},
		{"", "any(result, # > 0.1)", vector(0, nan), "Successful", "Inconclusive", "NaN"},
		{"count(result, # > 0.1) == 0", "", vector(0, nan), "Successful", "Inconclusive", "NaN"},
		{"", "int(result[1]) == 5", vector(0, nan), "Successful", "Inconclusive", "NaN"},
		{"", "asFloat(result.rate) > 0.1", text(`{"rate": "NaN"}`), "Successful", "Inconclusive", "NaN"},
		{"", "result.bad / result.all > 0.1", text(`{"bad": 0, "all": 0}`), "Successful", "Inconclusive", "NaN"},
		{"len(result) > 0", "", vector(nan), "Successful", "Inconclusive", "NaN"},
		{"", "!isNaN(result[0]) && result[0] > 0.1", vector(nan), "Successful", "Successful", ""},
		{"result[0] != result[0] || result[0] < 1", "", vector(nan), "Successful", "Successful", ""},
		{"any(result, # < 0.1)", "", vector(nan, 0), "Successful", "Successful", ""},
		{"", "", vector(nan), "Successful", "Successful", ""},
		{"result[0] < 0.1", "", vector(nan), "Failed", "Failed", ""},

		{"", "result.down == 'true'", state, "Successful", "Error", "result.down is a boolean, not text, so write the other value without quotes"},
		{"result.code != 500", "", state, "Successful", "Error", "write asFloat(result.code)"},
		{"result.code not in [500, 503]", "", state, "Successful", "Error", "write asFloat(result.code)"},
		{"len(filter(result.items, .n == '1')) == 0", "", state, "Successful", "Error", ".n is a number, not text"},
		{"", "let bad = result.down == 'true'; bad", state, "Successful", "Error", "result.down is a boolean"},
		{"", "result.code == 500 || result.code == 'error'", state, "Successful", "Error", "write asFloat(result.code)"},
		{"result.code == 500 || result.down", "", state, "Successful", "Successful", ""},
		{"", "result.up == true || result.up == 'true'", state, "Successful", "Successful", ""},
		{"", "result.none == 'x' || result.state == 'bad'", state, "Successful", "Successful", ""},
		{"result.down == 'true'", "", state, "Failed", "Failed", ""},

		{"result[0] < 0.05", "", unordered(0.01, 0.02, 0.6), "Successful", "Inconclusive", `{pod="a"} with [0.01] passes, but {pod="c"} with [0.6] fails`},
		{"result[0] < 0.05", "", unordered(0.6, 0.01), "Failed", "Inconclusive", `{pod="a"} with [0.6] fails, but {pod="b"} with [0.01] passes`},
		{"", "len(result) > 0 && first(result) > 0.05", unordered(0.01, 0.6), "Successful", "Inconclusive", "only the first of 2 series"},
		{"series[0].value < 0.05", "", unordered(0.01, 0.6), "Successful", "Inconclusive", "only the first of 2 series"},
		{"result[-1] < 0.05", "", unordered(0.6, 0.01), "Successful", "Inconclusive", "only the last of 2 series"},
		{"result < 0.05", "", dropped, "Successful", "Inconclusive", "host:a with 0.01 passes, but host:c with 0.6 fails"},
		{"result[0] < 0.05", "", unordered(0.01, 0.02, nan), "Successful", "Successful", ""},
		{"result[0] < 0.05", "", unordered(0.6, 0.7), "Failed", "Failed", ""},
		{"result[0] < 0.05 && len(result) == 2", "", unordered(0.01, 0.6), "Successful", "Successful", ""},
		{"len(result) == 1 && result[0] < 0.05", "", unordered(0.01, 0.02), "Failed", "Failed", ""},
		{"result[0] < result[1]", "", unordered(0.01, 0.6), "Successful", "Successful", ""},
		{"result[0] < mean(result)", "", unordered(0.01, 0.6), "Successful", "Successful", ""},
		{"result[0] < 0.05", "", vector(0.01, 0.6), "Successful", "Successful", ""},
	} {
		t.Run(c.success+"|"+c.failure, func(t *testing.T) {
			metric := metricFor(c.success, c.failure, c.reading)
			m := stored(metric, c.reading)
			assert.Equal(t, c.want, m.Phase, m.Message)
			if c.want != c.argo {
				assert.Contains(t, m.Message, c.says)
				assert.Contains(t, m.Message, `set the arg assay.noData to "evaluate"`)
			}
			metric.Settings.TrustConditions = true
			assert.Equal(t, c.argo, stored(metric, c.reading).Phase, "with assay.noData: evaluate")
			metric.Settings.TrustConditions, metric.Rules = false, plan.Rules3
			assert.Equal(t, c.argo, stored(metric, c.reading).Phase, "under the earlier rules")
		})
	}
}

func TestAPassThatRestsOnNaNFollowsTheNoDataPolicy(t *testing.T) {
	reading := vector(0, math.NaN())
	metric := metricFor("", "any(result, # > 0.1)", reading)
	for policy, want := range map[plan.NoDataPolicy]v1alpha1.Phase{"pass": "Successful", "fail": "Failed", "wait": "Inconclusive"} {
		metric.Settings.NoData = policy
		m := stored(metric, reading)
		assert.Equal(t, want, m.Phase)
		assert.Equal(t, policy == plan.NoDataWait, run.Undecided(&m))
	}
}
