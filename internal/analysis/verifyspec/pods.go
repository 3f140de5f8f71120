package verifyspec

import (
	"cmp"
	"slices"

	"github.com/assay/assay/api/v1alpha1"
)

// Pods is the body of assay/pods.
type Pods struct {
	Common
	// IgnoreContainers are left out, such as a sidecar that restarts by design.
	IgnoreContainers []string `json:"ignoreContainers,omitempty"`
	// Prometheus is asked for memory and CPU. Without one, the metrics API is.
	Prometheus v1alpha1.PrometheusMetric `json:"prometheus,omitzero"`
}

// ParsePods reads and validates the body of assay/pods.
func ParsePods(text []byte) (Pods, error) {
	var body Pods
	if err := decode(text, &body); err != nil {
		return Pods{}, err
	}
	body.IgnoreContainers = withoutEmpty(body.IgnoreContainers)
	return body, cmp.Or(checkConnection(body.Prometheus), body.check(PodSignals))
}

// withoutEmpty drops the entries that come from an arg left empty.
func withoutEmpty(list []string) []string {
	return slices.DeleteFunc(list, func(entry string) bool { return entry == "" })
}
