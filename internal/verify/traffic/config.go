// Package traffic holds the rules of assay/traffic: it recognises a workload's request metrics, and
// writes the comparisons of its errors and its latency. It does no I/O and reads no clock.
package traffic

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/verify/workload"
)

// Body is what a metric writes under assay/traffic. The numbers may be strings, so that args can supply them.
type Body struct {
	workload.Selectors
	Prometheus v1alpha1.PrometheusMetric `json:"prometheus,omitzero"`
	// CanaryPods and StablePods are regular expressions for pod names. With them no cluster is asked.
	CanaryPods string `json:"canaryPods,omitempty"`
	StablePods string `json:"stablePods,omitempty"`
	// CanaryService and StableService take the place of the Rollout's, for the metrics of an ingress.
	CanaryService string `json:"canaryService,omitempty"`
	StableService string `json:"stableService,omitempty"`
	// Family names the only family to look for.
	Family string `json:"family,omitempty"`
	// BaselineOffset reads the stable pods at an earlier time, as baseline.offset of assay/compare does.
	BaselineOffset string `json:"baselineOffset,omitempty"`

	// Tolerance and Slack are for errors, LatencyTolerance and Quantile for latency, and the rest for both.
	Tolerance        json.Number `json:"tolerance,omitempty"`
	Slack            json.Number `json:"slack,omitempty"`
	LatencyTolerance json.Number `json:"latencyTolerance,omitempty"`
	Quantile         json.Number `json:"quantile,omitempty"`
	Confidence       json.Number `json:"confidence,omitempty"`
	PodSpread        json.Number `json:"podSpread,omitempty"`
}

// Parse reads and validates the body of assay/traffic. With open, compare.StandIn may be in any field.
func Parse(text []byte, open bool) (Body, error) {
	var body Body
	if err := workload.Decode(text, &body); err != nil {
		return Body{}, err
	}
	if body.Prometheus.Query != "" || body.Prometheus.RangeQuery != nil {
		return Body{}, errors.New("prometheus takes only the connection's fields; for queries of your own, use assay/compare")
	}
	for _, field := range [][2]string{{"canaryPods", body.CanaryPods}, {"stablePods", body.StablePods}} {
		if _, err := regexp.Compile(field[1]); err != nil {
			return Body{}, fmt.Errorf("%s must be a regular expression for pod names, such as shop-7d4b9c-.*: %w", field[0], err)
		}
	}
	switch {
	case body.StablePods != "" && body.CanaryPods == "":
		return Body{}, errors.New("stablePods needs canaryPods")
	case (body.CanaryService == "") != (body.StableService == ""):
		return Body{}, errors.New("give both canaryService and stableService, or neither")
	case body.Family != "" && !slices.Contains(FamilyNames(), body.Family) && (!open || !strings.Contains(body.Family, compare.StandIn)):
		return Body{}, fmt.Errorf("family %.40q is not one of %s", body.Family, strings.Join(FamilyNames(), ", "))
	}
	// The comparisons check the numbers.
	sample := Choice{Family: families[0].name, Buckets: true}
	for _, comparison := range sample.Comparisons(body, Target{CanaryPods: "a", StablePods: "b", Offset: body.BaselineOffset}) {
		if _, err := comparison.Config(body, compare.Options{Open: open}); err != nil {
			return Body{}, err
		}
	}
	return body, body.Check()
}
