package run

import (
	"fmt"
	"strings"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// WaitingPrefix starts the message of a running run that still lacks evidence which its template
// demands. The admission policy looks for it, and keeps the canary from full traffic meanwhile.
const WaitingPrefix = "Waiting for evidence: "

// WaitsForEvidence reports whether the message of a running run says that evidence is missing.
func WaitsForEvidence(message string) bool { return strings.HasPrefix(message, WaitingPrefix) }

// showMissingEvidence keeps the message of a running run current. A hold depends on whether there
// is such a message, so that change is written at once. A new count goes out with its measurement.
func (r *Run) showMissingEvidence() {
	status := &r.state.Status
	if !r.plan.Rules.AtLeast(plan.Rules3) || r.Done() {
		return
	}
	message := r.missingEvidence()
	wasWaiting := WaitsForEvidence(status.Message)
	if message == status.Message || (message == "" && !wasWaiting) {
		return
	}
	status.Message = message
	r.changed(wasWaiting != WaitsForEvidence(message))
}

// missingEvidence says what the run lacks, or returns "" if that is nothing.
func (r *Run) missingEvidence() string {
	var missing []string
	for _, m := range r.metrics {
		if lack := m.missingEvidence(); lack != "" {
			missing = append(missing, fmt.Sprintf("metric %q %s", m.Name(), lack))
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return plaintext.Cut(WaitingPrefix+strings.Join(missing, "; "), plan.MaxMessage)
}

func (m *metricRun) missingEvidence() string {
	successful, demanded := m.counters().Successful, m.Settings.MinSuccesses
	switch {
	case m.DryRun || (!m.Decisive() && demanded == 0):
		return ""
	case m.spoilsRun():
		// The run may take a moment to end. The hold must not lift before its verdict.
		return "ended " + string(m.result().Phase)
	case m.final():
		return ""
	case m.Kind == plan.KindApproval:
		return "needs an approval"
	case m.Decisive():
		return "has no verdict yet"
	case successful < demanded:
		return fmt.Sprintf("has %d of %d successful measurements (assay.minSuccesses)", successful, demanded)
	default:
		return ""
	}
}
