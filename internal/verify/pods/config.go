// Package pods holds the rules of assay/pods: it finds restarts, OOM kills and lost readiness in
// the status of pods, and weighs the canary's against the stable pods'. It does no I/O and reads no clock.
package pods

import "github.com/assay/assay/internal/verify/workload"

// Body is what a metric writes under assay/pods.
type Body struct {
	workload.Selectors
	// IgnoreContainers are left out, such as a sidecar that restarts by design.
	IgnoreContainers []string `json:"ignoreContainers,omitempty"`
}

// Parse reads and validates the body of assay/pods.
func Parse(text []byte) (Body, error) {
	var body Body
	if err := workload.Decode(text, &body); err != nil {
		return Body{}, err
	}
	return body, body.Check()
}
