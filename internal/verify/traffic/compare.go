package traffic

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/verify/workload"
)

// Keys of a measurement's metadata.
const (
	KeyFamily = "assay/family"
	// KeyErrors and KeyLatency hold a body of assay/compare, less its prometheus, that does the same.
	KeyErrors  = "assay/compare-errors"
	KeyLatency = "assay/compare-latency"
)

// defaultSlack is wider than that of assay/compare. With 0.001, an equal canary with 0.2% errors needs
// over 20,000 requests to pass, which is too many for a default that must suit any service.
const defaultSlack = "0.005"

// Comparison is the test of errors or of latency, as the body of an assay/compare.
type Comparison struct {
	// Key is KeyErrors or KeyLatency.
	Key string `json:"-"`

	Prometheus v1alpha1.PrometheusMetric `json:"prometheus,omitzero"`
	Canary     side                      `json:"canary"`
	Baseline   side                      `json:"baseline"`
	Tolerance  json.Number               `json:"tolerance,omitempty"`
	Slack      json.Number               `json:"slack,omitempty"`
	Quantile   json.Number               `json:"quantile,omitempty"`
	Confidence json.Number               `json:"confidence,omitempty"`
	PodSpread  json.Number               `json:"podSpread,omitempty"`
}

// side is v1alpha1.CompareSide without its empty fields.
type side struct {
	Bad       string `json:"bad,omitempty"`
	Total     string `json:"total,omitempty"`
	Histogram string `json:"histogram,omitempty"`
	Offset    string `json:"offset,omitempty"`
}

// Comparisons returns the test of errors and, if the family has buckets, that of latency.
func (c Choice) Comparisons(body verifyspec.Traffic, t Target) []Comparison {
	f := families[max(slices.IndexFunc(families, func(f family) bool { return f.histogram == c.Histogram && f.errors[0] == c.Errors }), 0)]
	// A side that has no pods at the moment must still give a valid query, which then selects nothing.
	t.CanaryPods = cmp.Or(t.CanaryPods, "-")
	chosen := f.candidates(t)[c.Spelling]
	process := "instance"
	if f.byService == nil {
		process = podLabels[c.Spelling].pod
	}
	counters := func(scope, offset string) side {
		count := func(matchers string) string {
			if c.Native {
				return "histogram_count(" + selector(f.histogram, scope, f.served, matchers) + ")"
			}
			return selector(cmp.Or(f.requests, f.histogram+"_count"), scope, f.served, matchers)
		}
		var bad []string
		for _, matchers := range f.errors {
			bad = append(bad, count(matchers))
		}
		// Routes and status codes multiply the series, and the state has room for only a few of each pod.
		const sum = "sum by (%s) (%s)"
		return side{Bad: fmt.Sprintf(sum, process, strings.Join(bad, " or ")), Total: fmt.Sprintf(sum, process, count("")), Offset: offset}
	}
	comparisons := []Comparison{{
		Key: KeyErrors, Canary: counters(chosen.canary, ""), Baseline: counters(chosen.stable, t.Offset),
		Tolerance: body.Tolerance, Slack: cmp.Or(body.Slack, defaultSlack), Confidence: body.Confidence, PodSpread: body.PodSpread,
	}}
	if c.Buckets {
		comparisons = append(comparisons, Comparison{
			Key:       KeyLatency,
			Canary:    side{Histogram: selector(f.histogram, chosen.canary, f.served)},
			Baseline:  side{Histogram: selector(f.histogram, chosen.stable, f.served), Offset: t.Offset},
			Tolerance: body.LatencyTolerance, Quantile: body.Quantile, Confidence: body.Confidence, PodSpread: body.PodSpread,
		})
	}
	return comparisons
}

// String returns the body without its connection, which may hold credentials.
func (c Comparison) String() string {
	text, _ := jsonvalue.Compact(c) // its numbers were decoded from JSON
	return text
}

// Config returns the comparison, to be read from the Prometheus that the body names.
func (c Comparison) Config(body verifyspec.Traffic, opts compare.Options) (compare.Config, error) {
	c.Prometheus = body.Prometheus
	config, err := compare.ParseWith([]byte(c.String()), opts)
	if err != nil {
		names := strings.NewReplacer("baseline.offset", "baselineOffset")
		if c.Key == KeyLatency {
			names = strings.NewReplacer("tolerance", "latencyTolerance")
		}
		err = fmt.Errorf("%s", names.Replace(err.Error()))
	}
	return config, err
}

// Judge joins the results of Comparisons. Either fails the canary, and it takes both to pass it.
// The value is the canary's share of server errors.
func (c Choice) Judge(results []compare.Result) workload.Result {
	result := workload.Result{Verdict: workload.Healthy, Value: results[0].Value.Canary}
	var parts []string
	for i, name := range []string{"server errors", "latency"}[:len(results)] {
		switch r := results[i]; r.Verdict {
		case compare.Worse:
			result.Verdict = workload.Unhealthy
			result.Message = fmt.Sprintf("%s (%s metrics), %s: %s", c.Subject, c.Family, name, r.Message)
			return result
		case compare.Undecided:
			result.Verdict = workload.Waiting
		case compare.Within:
		}
		parts = append(parts, name+": "+results[i].Message)
	}
	if !c.Buckets {
		parts = append(parts, fmt.Sprintf("latency is not judged, since %s has no buckets", c.Histogram))
	}
	result.Message = fmt.Sprintf("%s metrics, %s", c.Family, strings.Join(parts, "; "))
	return result
}
