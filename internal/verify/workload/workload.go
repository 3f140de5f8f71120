package workload

// Verdict is what one measurement has shown of the canary.
type Verdict int

// The verdicts.
const (
	// Waiting means that there is nothing to judge yet.
	Waiting Verdict = iota
	Healthy
	Unhealthy
	// Unknown means that waiting longer will not help.
	Unknown
)

// Result is the outcome of one measurement.
type Result struct {
	Verdict  Verdict
	Value    float64
	Message  string
	Metadata map[string]string
}

// Keys of a measurement's metadata.
const (
	KeyFindings = "assay/findings"
	KeyLog      = "assay/log"
	KeyCanary   = "assay/canary-pods"
	KeyStable   = "assay/stable-pods"
)
