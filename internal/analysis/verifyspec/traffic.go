package verifyspec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
)

// Families are the values of the field family.
var Families = []string{
	"istio", "linkerd", "opentelemetry-http", "spring", "django", "flask", "rails", "grpc", "opentelemetry-rpc", "promhttp",
	"span-metrics", "hubble", "ingress-nginx", "traefik", "kong",
}

// BeforeRun is the baselineOffset that takes the stable side from just before the run.
const BeforeRun = "beforeRun"

// Traffic is the body of assay/traffic. The numbers may be strings, so that args can supply them.
type Traffic struct {
	Common
	Prometheus v1alpha1.PrometheusMetric `json:"prometheus,omitzero"`
	// Passes is how many measurements must find no harm. The metric's count is the most that it takes.
	Passes json.Number `json:"passes,omitempty"`
	// CanaryPods and StablePods are regular expressions for pod names. With them no cluster is asked.
	CanaryPods string `json:"canaryPods,omitempty"`
	StablePods string `json:"stablePods,omitempty"`
	// CanaryService and StableService take the place of the Rollout's, for the metrics of an ingress.
	CanaryService string `json:"canaryService,omitempty"`
	StableService string `json:"stableService,omitempty"`
	// Family names the only family to look for.
	Family string `json:"family,omitempty"`
	// BaselineOffset reads the stable pods at an earlier time: BeforeRun, or a duration.
	BaselineOffset string `json:"baselineOffset,omitempty"`

	// Tolerance and Slack are for errors, LatencyTolerance and Quantile for latency, and the rest for both.
	Tolerance        json.Number `json:"tolerance,omitempty"`
	Slack            json.Number `json:"slack,omitempty"`
	LatencyTolerance json.Number `json:"latencyTolerance,omitempty"`
	Quantile         json.Number `json:"quantile,omitempty"`
	Confidence       json.Number `json:"confidence,omitempty"`
	PodSpread        json.Number `json:"podSpread,omitempty"`
}

// ParseTraffic reads and validates the body of assay/traffic. With open, compare.StandIn may be in any field.
func ParseTraffic(text []byte, open bool) (Traffic, error) {
	var body Traffic
	if err := decode(text, &body); err != nil {
		return Traffic{}, err
	}
	for _, field := range [][2]string{{"canaryPods", body.CanaryPods}, {"stablePods", body.StablePods}} {
		if _, err := regexp.Compile(field[1]); err != nil {
			return Traffic{}, fmt.Errorf("%s must be a regular expression for pod names, such as shop-7d4b9c-.*: %w", field[0], err)
		}
	}
	given := func(value string) bool { return value != "" && (!open || !strings.Contains(value, compare.StandIn)) }
	body.BaselineOffset = strings.TrimSpace(body.BaselineOffset)
	offset, _ := model.ParseDuration(body.BaselineOffset) // what is no duration gives 0
	switch {
	case body.StablePods != "" && body.CanaryPods == "":
		return Traffic{}, errors.New("stablePods needs canaryPods")
	case (body.CanaryService == "") != (body.StableService == ""):
		return Traffic{}, errors.New("give both canaryService and stableService, or neither")
	case given(body.Family) && !slices.Contains(Families, body.Family):
		return Traffic{}, fmt.Errorf("family %.40q is not one of %s", body.Family, strings.Join(Families, ", "))
	case given(body.BaselineOffset) && body.BaselineOffset != BeforeRun && offset <= 0:
		return Traffic{}, fmt.Errorf("baselineOffset must be %s or a duration above 0, such as 1d, not %.40q", BeforeRun, body.BaselineOffset)
	}
	for _, field := range []struct {
		name, want string
		number     json.Number
		valid      func(float64) bool
	}{
		{"passes", "of measurements, from 1 up", body.Passes, func(v float64) bool { return v >= 1 && v == float64(int32(v)) }},
		{"tolerance", "from 0 to 10, such as 0.25 for 25% more", body.Tolerance, between(0, 10)},
		{"slack", "from 0 to below 1, such as 0.001 for one request in 1,000", body.Slack, func(v float64) bool { return v >= 0 && v < 1 }},
		{"latencyTolerance", "from 0 to 10, such as 0.25 for 25% more", body.LatencyTolerance, between(0, 10)},
		{"quantile", "from 0.5 to 0.999, such as 0.95", body.Quantile, between(0.5, 0.999)},
		{"confidence", "from 0.8 to below 1, such as 0.95", body.Confidence, func(v float64) bool { return v >= 0.8 && v < 1 }},
		{"podSpread", "from 0 to 2, such as 0.3 for pods that differ by about 30%", body.PodSpread, between(0, 2)},
	} {
		if value, err := field.number.Float64(); given(field.number.String()) && (err != nil || !field.valid(value)) {
			return Traffic{}, fmt.Errorf("%s must be a number %s, not %.40s", field.name, field.want, field.number)
		}
	}
	return body, cmp.Or(checkConnection(body.Prometheus), body.check(TrafficSignals))
}

func between(least, most float64) func(float64) bool {
	return func(v float64) bool { return v >= least && v <= most }
}
