package promql

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/verify/traffic"
)

// comparison is the body of an assay/compare, without its connection, which may hold credentials.
type comparison struct {
	Canary     compareSide `json:"canary"`
	Baseline   compareSide `json:"baseline"`
	Tolerance  json.Number `json:"tolerance,omitempty"`
	Slack      json.Number `json:"slack,omitempty"`
	Quantile   json.Number `json:"quantile,omitempty"`
	Confidence json.Number `json:"confidence,omitempty"`
	PodSpread  json.Number `json:"podSpread,omitempty"`
}

// compareSide is v1alpha1.CompareSide without its empty fields.
type compareSide struct {
	Bad       string `json:"bad,omitempty"`
	Total     string `json:"total,omitempty"`
	Histogram string `json:"histogram,omitempty"`
	Offset    string `json:"offset,omitempty"`
}

func (c comparison) String() string {
	text, _ := jsonvalue.Compact(c) // its numbers were decoded from JSON
	return text
}

// Describe names the family, and writes its series as the bodies of two assay/compare metrics.
func (Source) Describe(body verifyspec.Traffic, canaryQuery, stableQuery traffic.Query) map[string]string {
	canary, known := metricOf(canaryQuery.Totals, canaryQuery.Side)
	if !known {
		return map[string]string{traffic.KeySearch: describeSearch(canaryQuery.Side, body.Family)}
	}
	metadata := map[string]string{traffic.KeyFamily: canary.name}
	stable, known := metricOf(stableQuery.Totals, stableQuery.Side)
	if !known {
		return metadata
	}
	errors := comparison{Canary: canary.errorSide(), Baseline: stable.errorSide(), Confidence: body.Confidence, PodSpread: body.PodSpread,
		Tolerance: body.Tolerance, Slack: cmp.Or(body.Slack, json.Number(fmt.Sprint(traffic.DefaultSlack)))}
	latency := comparison{Canary: canary.latencySide(), Baseline: stable.latencySide(), Confidence: body.Confidence, PodSpread: body.PodSpread,
		Tolerance: body.LatencyTolerance, Quantile: body.Quantile}
	errors.Baseline.Offset, latency.Baseline.Offset = body.BaselineOffset, body.BaselineOffset
	// assay/compare takes a histogram only by a plain name.
	if metadata[traffic.KeyErrors] = errors.String(); !canary.series.Dotted && !stable.series.Dotted {
		metadata[traffic.KeyLatency] = latency.String()
	}
	return metadata
}

func (m metric) errorSide() compareSide {
	scope := m.scope(m.side.Pods)
	var faults []string
	for _, fault := range m.faults {
		faults = append(faults, m.requests(slices.Concat(m.place(m.side.Pods), fault)).String())
	}
	// The long patterns for probes are written once, or the text would not fit a value.
	bad := fmt.Sprintf("(%s) and %s", strings.Join(faults, " or "), m.requests(scope))
	if len(faults) == 1 {
		bad = m.requests(slices.Concat(scope, m.faults[0])).String()
	}
	byPod := "sum by (" + m.list(cmp.Or(m.podLabel(), "instance")) + ") (%s)"
	return compareSide{Bad: fmt.Sprintf(byPod, bad), Total: fmt.Sprintf(byPod, m.requests(scope))}
}

func (m metric) latencySide() compareSide {
	return compareSide{Histogram: m.selector(m.histogram, m.scope(m.side.Pods))}
}

func describeSearch(side traffic.Side, family string) string {
	var names, labels []string
	for _, m := range candidates(side, family, false) {
		names = append(names, cmp.Or(m.counter, m.histogram+"_count"))
	}
	for _, l := range usualPodLabels {
		labels = append(labels, l.namespace+"/"+l.pod)
	}
	text := fmt.Sprintf("%s, for the pods %.200s in the namespace %s, under the labels %s",
		strings.Join(slices.Compact(names), ", "), side.Pods, side.Namespace, strings.Join(labels, ", "))
	if side.Service == "" {
		text += "; the metrics of an ingress need a canaryService and a stableService"
	}
	return text + "; for other metrics, use assay/compare"
}
