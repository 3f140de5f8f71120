package kube

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/text/jsonvalue"
)

func statusWith(values ...string) v1alpha1.AnalysisRunStatus {
	var status v1alpha1.AnalysisRunStatus
	for _, name := range []string{"job", "built-in", "web", "plugin"} {
		result := v1alpha1.MetricResult{Name: name}
		for _, value := range values {
			result.Measurements = append(result.Measurements, v1alpha1.Measurement{Value: value})
		}
		status.MetricResults = append(status.MetricResults, result)
	}
	return status
}

var own = ownMetrics(v1alpha1.AnalysisRunSpec{Metrics: []v1alpha1.Metric{
	{Name: "job", Provider: v1alpha1.MetricProvider{Job: &v1alpha1.JobMetric{}}},
	{Name: "built-in", Provider: v1alpha1.MetricProvider{Plugin: map[string]json.RawMessage{v1alpha1.PluginCompare: nil}}},
	{Name: "web", Provider: v1alpha1.MetricProvider{Web: &v1alpha1.WebMetric{}}},
	{Name: "plugin", Provider: v1alpha1.MetricProvider{Plugin: map[string]json.RawMessage{"argoproj-labs/sample": nil}}},
}})

func TestOwnValuesAreStoredSoThatTheUIsShowThemAndNothingIsLost(t *testing.T) {
	for value, want := range map[string]string{
		"": "", "0.25": "0.25", "true": "true", `"ok"`: `"ok"`, "[1,2]": "[1,2]",
		"all good": `"all good"`, "NaN": `"NaN"`, "null": `"null"`, "[]": `"[]"`, "[null]": `"[null]"`, "1e999": `"1e999"`,
		`{"p99":3}`: `"{\"p99\":3}"`, `[{"a":1}]`: `"[{\"a\":1}]"`,
		compare.Value{Canary: 0.004, Baseline: 0.001, CanaryRequests: 9}.String(): `"canary 0.4%, baseline 0.1%"`,
	} {
		status := statusWith(value)
		stored := forDisplay(status, own)
		var shown []string
		for _, result := range stored.MetricResults {
			shown = append(shown, result.Measurements[0].Value)
		}
		assert.Equal(t, []string{want, want, value, value}, shown)
		assert.Equal(t, statusWith(value), status, "the caller's status is left alone")
		restoreValues(&stored)
		assert.Equal(t, status, stored)
	}
}

func TestDisplayValuesAddLittleToALargeStatus(t *testing.T) {
	const count, keyBytes = 2000, 40
	status := statusWith(slices.Repeat([]string{strings.Repeat(`"`, 200)}, count)...)
	stored := forDisplay(status, own)
	assert.Less(t, jsonvalue.Size(stored)-jsonvalue.Size(status), displayBudget+2*count*keyBytes)
	assert.NotEmpty(t, stored.MetricResults[0].Measurements[count-1].Value)
	restoreValues(&stored)
	assert.Equal(t, status, stored)
}
