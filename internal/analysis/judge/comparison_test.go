package judge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
)

func metricFor(success, failure string, reading judge.Reading) *plan.MetricPlan {
	metric := &plan.MetricPlan{Rules: plan.Rules4, Kind: plan.KindWeb, Spec: v1alpha1.Metric{SuccessCondition: success, FailureCondition: failure}}
	if reading.Series != nil {
		metric.Kind = plan.KindPrometheus
	}
	return metric
}

func stored(metric *plan.MetricPlan, reading judge.Reading, secrets ...string) v1alpha1.Measurement {
	var scrubber judge.Scrubber
	scrubber.Add(secrets...)
	return judge.Sanitize(metric.Kind, sharedJudge.Measure(metric, reading, nil, &scrubber), &scrubber)
}

func TestTheMessageNamesTheValueThatDecided(t *testing.T) {
	text := judge.ReadText
	health := text(`{"a": "` + strings.Repeat("x", 19<<10) + `", "db": {"status": "UP"}, "status": "DOWN"}`)
	service := text(`{"errorRate": 0.01, "p99": 950, "ok": false, "zones": [{"up": [1, 1]}, {"up": [1, 0]}], "n": "7"}`)
	for _, c := range []struct {
		success, failure string
		reading          judge.Reading
		want             string
	}{
		{`result.status == "UP"`, "", health, `result.status was "DOWN"`},
		{`"UP" == result?.status`, "", health, `result.status was "DOWN"`},
		{"", `result.status not in ["UP"]`, health, `result.status was "DOWN"`},
		{`result.status startsWith "U"`, "", health, `result.status was "DOWN"`},
		{"result.errorRate < 0.05 && result.p99 < 500", "", service, "result.p99 was 950"},
		{"result.errorRate < 0.005 || result.p99 < 500", "", service, "result.errorRate was 0.01 and result.p99 was 950"},
		{"!(result.errorRate > 0.05 or result.p99 > 500)", "", service, "result.p99 was 950"},
		{"result.errorRate < 0.005", "result.p99 > 500", service, "result.p99 was 950"},
		{"result.errorRate < 0.005", "result.p99 > 999", service, "result.errorRate was 0.01 and result.p99 was 950"},
		{"result.ok", "", service, "result.ok was false"},
		{"let p = result.p99; 1 < asFloat(p) < 500", "", service, "result.p99 was 950"},
		{"result.p99 / asFloat(result.n) < 100 ? true : false", "", text(`{"p99": 1400, "n": "7"}`), "result.p99 / result.n was 200"},
		{"all(result.zones, all(.up, # == 1))", "", service, "result.zones[1].up[1] was 0"},
		{"all(result, # < 500 && # > 1)", "", text("[499, 20, 0.5, 3]"), "result[2] was 0.5"},
		{"none(result, # > 5)", "", text("[1, 9, 2]"), "result[1] was 9"},
		{"any(result, # > 5)", "", text("[1, 4, 2]"), "result[1] was 4 (the nearest of 3)"},
		{"len(result) > 0 && result[0] < 1", "", vector(), "len(result) was 0"},
		{"len(result) == 0 || isNaN(result[0]) || result[0] < 1", "", vector(2), "measured [2]"},
		{"result < 1", "", text("2"), "measured 2"},
		{"false", "", text("2"), "measured 2"},
		{"result >= 0.99999", "", judge.Reading{Result: 0.99996, Value: "1.00"}, "measured 0.99996"},
	} {
		m := stored(metricFor(c.success, c.failure, c.reading), c.reading)
		got, _, _ := strings.Cut(m.Message, ", so ")
		assert.Equal(t, c.want, got, "%s / %s", c.success, c.failure)
	}
}

func TestComparisonsAreReadFromAStoredMeasurement(t *testing.T) {
	reading := judge.ReadText(`{"items": [499, 20, 0.5], "pad": "` + strings.Repeat("x", 19<<10) + `"}`)
	metric := metricFor("all(result.items, 500 > # && !(# <= 1))", "", reading)
	assert.Equal(t, []judge.Comparison{
		{Subject: "result.items[*]", Item: "result.items[0]", Among: 3, Value: "499", Operator: "<", Bound: "500", Holds: true},
		{Subject: "result.items[*]", Item: "result.items[2]", Value: "0.5", Operator: ">", Bound: "1", Decided: true},
	}, sharedJudge.Comparisons(metric, stored(metric, reading)))

	passing := vector(0.01, 0.04, 0.02)
	metric = metricFor("", "any(result, # > 0.05)", passing)
	want := []judge.Comparison{{Failure: true, Subject: "result[*]", Item: "result[1]", Among: 3, Value: "0.04", Operator: ">", Bound: "0.05", Decided: true}}
	assert.Equal(t, want, sharedJudge.Comparisons(metric, stored(metric, passing)))

	metric.Rules = plan.Rules3
	old := stored(metric, passing)
	require.Empty(t, old.Metadata)
	assert.Equal(t, want, sharedJudge.Comparisons(metric, old), "an older run's are worked out from its value")
	old.Phase = v1alpha1.PhaseFailed
	assert.Empty(t, sharedJudge.Comparisons(metric, old), "a value that does not give the phase explains nothing")
}

func TestTheRecordOfComparisonsIsBoundedAndKeepsWhatDecided(t *testing.T) {
	reading := judge.ReadText(`{"text": "` + strings.Repeat(`\"`, 4000) + `", "n": 7}`)
	var tests []string
	for i := range 40 {
		tests = append(tests, fmt.Sprintf(`result.text != '%s%d'`, strings.Repeat(`"`, 200), i))
	}
	metric := metricFor(strings.Join(tests, " && ")+" && result.n < 5", "", reading)
	comparisons := sharedJudge.Comparisons(metric, stored(metric, reading))
	require.Len(t, comparisons, 6)
	assert.Equal(t, judge.Comparison{Subject: "result.n", Value: "7", Operator: "<", Bound: "5", Decided: true}, comparisons[5])
}

func TestComparisonsHoldNoSecret(t *testing.T) {
	reading := judge.ReadText(`{"echo": "` + strings.Repeat("x", 90) + `hunter2hunter2", "n": 1}`)
	for _, condition := range []string{`result.echo == "a"`, `upper(result.echo[90:]) == "a"`, `result.n > 0.1250 * 10`} {
		m := stored(metricFor(condition, "", reading), reading, "hunter2hunter2", "0.1250")
		require.Equal(t, v1alpha1.PhaseFailed, m.Phase)
		assert.NotRegexp(t, `(?i)hunt|1\.25`, fmt.Sprint(m.Message, m.Metadata), condition)
	}
}
