package run

import (
	"strings"
	"time"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// A running run's message holds its Vouch. Argo copies the message into the Rollout's status, and
// there the admission policy reads it.
const (
	// WaitingPrefix starts the message of a run that does not vouch for its release.
	WaitingPrefix = "Waiting for evidence: "
	// VouchesPrefix starts the message of a background run that vouches for a limited time.
	// That time follows in RFC 3339, and ends at a semicolon.
	VouchesPrefix = "Vouches until "
)

// WaitsForEvidence reports whether the message of a running run says that it does not vouch.
func WaitsForEvidence(message string) bool { return strings.HasPrefix(message, WaitingPrefix) }

// VouchesUntil returns the time limit in the message of a running run, or zero if it has none.
func VouchesUntil(message string) time.Time {
	rest, limited := strings.CutPrefix(message, VouchesPrefix)
	if !limited {
		return time.Time{}
	}
	text, _, _ := strings.Cut(rest, ";")
	until, _ := time.Parse(time.RFC3339, text) // anything else is no limit of ours
	return until
}

// showVouch keeps the message of a running run current. A hold depends on whether the run vouches,
// so that change is written at once. A new count or time goes out with its measurement.
func (r *Run) showVouch() {
	status := &r.state.Status
	if !r.plan.Rules.AtLeast(plan.Rules3) || r.Done() {
		return
	}
	var message string
	switch vouch := r.Vouch(); {
	case vouch.Lacking != "":
		message = plaintext.Cut(WaitingPrefix+vouch.Lacking, plan.MaxMessage)
	case r.plan.Background && !vouch.Until.IsZero():
		message = VouchesPrefix + vouch.Until.UTC().Format(time.RFC3339) + "; after that, full traffic waits for a last look"
	}
	waits, waited := WaitsForEvidence(message), WaitsForEvidence(status.Message)
	if !waits {
		r.state.HeldSince = time.Time{}
	}
	if message == status.Message || (message == "" && !waited && VouchesUntil(status.Message).IsZero()) {
		return
	}
	status.Message = message
	r.changed(waits != waited)
}
