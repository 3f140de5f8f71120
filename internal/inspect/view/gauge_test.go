package view

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

func TestGauge(t *testing.T) {
	for name, c := range map[string]struct {
		success, failure, value string
		labels                  []string
		// read is empty where the value has no number.
		read string
	}{
		"a scalar":                  {"result < 0.05", "", "0.2", []string{"succeeds < 0.05"}, "0.2"},
		"the number first":          {"-1 <= result", "", "3", []string{"succeeds >= -1"}, "3"},
		"both conditions":           {"result[0] >= 0.99", "result[0] < 0.9", "[0.95,0.1]", []string{"succeeds >= 0.99", "fails < 0.9"}, "0.95"},
		"a guard is no threshold":   {"len(result) == 0 || isNaN(result[0]) || result[0] < 5", "", "[4]", []string{"succeeds < 5"}, "4"},
		"a range":                   {"result > 1 && result < 9", "", "4", []string{"succeeds > 1", "succeeds < 9"}, "4"},
		"a field, as text":          {"asFloat(result.a.b) < 2", "", `{"a":{"b":"1.5"},"c":9}`, []string{"succeeds < 2"}, "1.5"},
		"only the first field":      {"result.a < 2 && result.b < 700", "", `{"a":1,"b":500}`, []string{"succeeds < 2"}, "1"},
		"a default":                 {"default(result, 0) < 2", "", "1", []string{"succeeds < 2"}, "1"},
		"the highest under a bound": {"all(result, # < 5)", "", "[1,7,NaN]", []string{"succeeds < 5"}, "7"},
		"the lowest over a bound":   {"", "any(result, .rate < 5)", `[{"rate":9},{"rate":6}]`, []string{"fails < 5"}, "6"},
		"arithmetic is not simple":  {"result * 100 < 5", "", "0.01", nil, "0.01"},
		"a negation is not simple":  {"!(result < 5)", "", "1", nil, "1"},
		"an empty vector":           {"result[0] < 5", "", "[]", []string{"succeeds < 5"}, ""},
		"infinity":                  {"", "", "+Inf", nil, ""},
		"text":                      {`result == "ok"`, "", `"ok"`, nil, ""},
		"a Secret's tag":            {"result < {{args.limit}}", "", "123456.7", nil, "123457"},
	} {
		t.Run(name, func(t *testing.T) {
			gauge := GaugeOf(&plan.MetricPlan{Kind: plan.KindWeb, Spec: v1alpha1.Metric{SuccessCondition: c.success, FailureCondition: c.failure}})
			var labels []string
			for _, threshold := range gauge.Thresholds {
				labels = append(labels, threshold.Label)
			}
			assert.Equal(t, c.labels, labels)
			read := ""
			if number, numeric := gauge.Read(c.value); numeric {
				read = Figure(number)
			}
			assert.Equal(t, c.read, read)
		})
	}
}
