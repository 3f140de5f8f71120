package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/text/plaintext"
)

// Kargo and Argo Rollouts' dashboard parse each measurement's value as JSON. They throw on null,
// Kargo also on anything that is not JSON, and both print an object as [object Object]. So on an
// AnalysisRun, such a value of a Job or of one of assay's own measurements is replaced by a JSON
// string, and moves to the metadata. DecodeRun moves it back, so no other code sees the difference.

// KeyValue is the metadata that holds a measurement's value where that was replaced for display.
const KeyValue = "assay/value"

const (
	longestDisplay = 256
	// displayBudget bounds what the replacements add to a status. Past it, older values show as blank.
	displayBudget = 128 << 10
)

// ownMetrics names the metrics whose values assay defines. Those of Argo's providers stay as Argo stores them.
func ownMetrics(spec v1alpha1.AnalysisRunSpec) []string {
	var names []string
	for _, metric := range spec.Metrics {
		own := metric.Provider.Job != nil
		for plugin := range metric.Provider.Plugin {
			own = own || strings.HasPrefix(plugin, "assay/")
		}
		if own {
			names = append(names, metric.Name)
		}
	}
	return names
}

// forDisplay returns the status as it is stored on an AnalysisRun.
func forDisplay(status v1alpha1.AnalysisRunStatus, own []string) v1alpha1.AnalysisRunStatus {
	status.MetricResults = slices.Clone(status.MetricResults)
	for i := range status.MetricResults {
		result := &status.MetricResults[i]
		if !slices.Contains(own, result.Name) {
			continue
		}
		room := displayBudget / len(own)
		result.Measurements = slices.Clone(result.Measurements)
		for j := len(result.Measurements) - 1; j >= 0; j-- {
			m := &result.Measurements[j]
			if displays(m.Value) {
				continue
			}
			metadata := map[string]string{KeyValue: m.Value}
			maps.Copy(metadata, m.Metadata)
			m.Value, m.Metadata = displayOf(m.Value), metadata
			if room -= jsonvalue.Size(m.Value); room < 0 && j < len(result.Measurements)-1 {
				m.Value = ""
			}
		}
	}
	return status
}

// displays reports whether both UIs show a value as it is. Of a list they show the first element.
func displays(value string) bool {
	var parsed any
	if json.Unmarshal([]byte(value), &parsed) != nil {
		return value == ""
	}
	switch parsed := parsed.(type) {
	case float64, string, bool:
		return true
	case []any:
		return len(parsed) > 0 && !slices.ContainsFunc(parsed, func(item any) bool {
			_, isNumber := item.(float64)
			return !isNumber
		})
	}
	return false
}

func displayOf(value string) string {
	// Not a number, which both UIs would round to two decimals: 0.4% of errors would show as none.
	if comparison, compared := compare.ParseValue(value); compared {
		value = fmt.Sprintf("canary %s, baseline %s", compare.Percent(comparison.Canary), compare.Percent(comparison.Baseline))
	}
	return jsonvalue.Quote(plaintext.Cut(value, longestDisplay))
}

// restoreValues undoes forDisplay.
func restoreValues(status *v1alpha1.AnalysisRunStatus) {
	for _, result := range status.MetricResults {
		for i := range result.Measurements {
			m := &result.Measurements[i]
			if value, replaced := m.Metadata[KeyValue]; replaced {
				m.Value = value
				if delete(m.Metadata, KeyValue); len(m.Metadata) == 0 {
					m.Metadata = nil
				}
			}
		}
	}
}
