package view

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/verify/traffic"
	"github.com/assay/assay/internal/verify/workload"
)

// addVerification shows what assay/pods, assay/logs or assay/traffic found, and what it chose to read.
func (f *facts) addVerification(metric *history.Metric) {
	latest := func(key string) string {
		for _, m := range slices.Backward(metric.Measurements) {
			if value := m.Metadata[key]; value != "" {
				return value
			}
		}
		return metric.Metadata[key]
	}
	if last := metric.Last(); last != nil && !NeedsAttention(metric) {
		f.add("Found", last.Message)
	}
	for finding := range strings.SplitSeq(latest(workload.KeyFindings), "\n") {
		f.add("Finding", finding)
	}
	f.add("Value", map[plan.Kind]string{
		plan.KindPods: "the canary's restarts and losses of readiness", plan.KindLogs: "the kinds of error that count against the canary",
		plan.KindTraffic: "the canary's share of server errors",
	}[metric.Plan.Kind])
	f.add("Canary pods", latest(workload.KeyCanary))
	f.add("Stable pods", latest(workload.KeyStable))
	f.add("Family", latest(traffic.KeyFamily))
	if body := latest(traffic.KeyErrors); body != "" {
		var comparison v1alpha1.CompareMetric
		_ = json.Unmarshal([]byte(body), &comparison) // a body that was cut for its length shows nothing
		f.add("Canary errors", comparison.Canary.Bad)
		f.add("All queries", "-o json has them, in the metadata "+traffic.KeyErrors+" and "+traffic.KeyLatency)
	}
}
