package view

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// These measurements have no record of what was compared, as in a run of an earlier release.
func TestTheValueThatDecidedIsFoundInAStoredValue(t *testing.T) {
	const passed, failed = v1alpha1.PhaseSuccessful, v1alpha1.PhaseFailed
	for name, c := range map[string]struct {
		success, failure, value string
		phase                   v1alpha1.Phase
		brief                   string
		// courses has each one's subject, number, phase and thresholds.
		courses []string
	}{
		"a scalar":         {"result < 0.05", "", "0.212345", failed, "0.2123", []string{"result 0.212345 Failed [succeeds < 0.05]"}},
		"near a threshold": {"result[0] >= 0.99999", "", "[0.99996]", failed, "0.99996", []string{"result[0] 0.99996 Failed [succeeds >= 0.99999]"}},
		"just under one":   {"", "result >= 500", "499.996", passed, "499.996", []string{"result 499.996 Successful [fails >= 500]"}},
		"the second field": {"result.a < 2 && result.b < 700", "", `{"a":1,"b":950}`, failed, "b: 950",
			[]string{"result.b 950 Failed [succeeds < 700]", "result.a 1 Pending [succeeds < 2]"}},
		"both fields": {"result.a < 2 && result.b < 700", "", `{"a":1,"b":5}`, passed, "a: 1, b: 5",
			[]string{"result.a 1 Successful [succeeds < 2]", "result.b 5 Successful [succeeds < 700]"}},
		"an item":            {"all(result, # < 500 && # > 1)", "", "[300,0.5,400]", failed, "result[1]: 0.5", []string{"result[*] 0.5 Failed [succeeds < 500 succeeds > 1]"}},
		"text":               {`result.status == "UP"`, "", `{"status":"a\u003cb"}`, failed, `status: "a<b"`, []string{"result.status NaN Failed []"}},
		"a long name":        {"result.requestsThatFailedPerSecond < 1", "", `{"requestsThatFailedPerSecond":198.75}`, failed, "requestsTh…: 198.8", []string{"result.requestsThatFailedPerSecond 198.75 Failed [succeeds < 1]"}},
		"a Secret's tag":     {"result < {{args.limit}}", "", "0.99996", passed, "0.99996", []string{" 0.99996 Successful []"}},
		"no number to go by": {"", "", "[1,7]", passed, "[1,7]", []string{" NaN Successful []"}},
	} {
		planned := plan.MetricPlan{Kind: plan.KindWeb, Spec: v1alpha1.Metric{SuccessCondition: c.success, FailureCondition: c.failure}}
		metric := &recordOf(planned, v1alpha1.Measurement{Phase: c.phase, Value: c.value}).Metrics[0]
		assert.Equal(t, c.brief, Latest(metric, 20), name)
		var courses []string
		for _, course := range Courses(metric, 10) {
			var labels []string
			for _, threshold := range course.Thresholds {
				labels = append(labels, threshold.Label)
			}
			courses = append(courses, fmt.Sprintf("%s %v %s %v", course.Subject, course.Points[0].Number, course.Points[0].Phase, labels))
		}
		assert.Equal(t, c.courses, courses, name)
	}
}

func TestABoundThatMovesIsNoThreshold(t *testing.T) {
	planned := plan.MetricPlan{Kind: plan.KindWeb, Spec: v1alpha1.Metric{SuccessCondition: "result.used < result.quota"}}
	record := recordOf(planned,
		v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Value: `{"used":1,"quota":2}`},
		v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Value: `{"used":5,"quota":9}`})
	assert.Empty(t, Courses(&record.Metrics[0], 10)[0].Thresholds)
}
