package verify

import (
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/logtext"
)

// Outcome is what one look has shown of one signal.
type Outcome string

// The outcomes.
const (
	// Clear means that no harm was seen, and that the canary has done enough work for that to count.
	Clear Outcome = "clear"
	// Early means that no harm was seen so far, in too little work for a pass.
	Early Outcome = "early"
	// Skipped means that neither side has the signal, or that it is turned off.
	Skipped Outcome = "skipped"
	// Starting means that there is nothing to judge yet, so the look does not count as time watched.
	Starting Outcome = "starting"
	// Unreadable means that the signal's source did not answer. The release waits.
	Unreadable Outcome = "unreadable"
	// Suspect means that something may be wrong. It extends the watch until it clears or becomes Harm.
	Suspect Outcome = "suspect"
	// Doubt means that watching longer cannot settle it, so a person must.
	Doubt Outcome = "doubt"
	// Harm fails the canary.
	Harm Outcome = "harm"
)

// Report is what one look has shown of one signal.
type Report struct {
	Signal  verifyspec.Signal `json:"signal"`
	Outcome Outcome           `json:"outcome"`
	// Summary is a short clause. For Clear it says what could have been seen, such as "82 requests: more
	// than 4% extra errors would have shown". For Skipped, Starting, Early and Unreadable it says why.
	Summary string `json:"summary,omitempty"`
	// Sides sets the canary beside the stable pods, if the signal has one number for each.
	Sides *Sides `json:"sides,omitempty"`
	// Findings are what counts against the canary, the gravest first. Suspect, Doubt and Harm have at least one.
	Findings []Finding `json:"findings,omitempty"`
	// Rows compare the few parts that differ most, such as routes or kinds of error.
	Rows []Row `json:"rows,omitempty"`

	// Log is the masked piece of a log behind the first finding, such as a stack trace.
	Log logtext.Masked `json:"-"`
	// Metadata goes to the measurement as it is, such as the queries that were chosen.
	Metadata map[string]string `json:"-"`
}

// Finding is one thing that counts against the canary.
type Finding struct {
	// Subject is what it is about, spelt the same in every release: a container, a route, a status, an
	// alert or the id of a kind of error. It is empty if the finding is about the signal as a whole.
	Subject string `json:"subject,omitempty"`
	// Text names the pod and the evidence. It reaches the Rollout, Events, webhooks and assay's log, so
	// of a log line it holds only the shape.
	Text string `json:"text"`
	// Line is the masked log line behind it. It stays in the measurement.
	Line  logtext.Masked `json:"line,omitzero"`
	Sides *Sides         `json:"sides,omitempty"`
}

// Row is one part of a signal on both sides.
type Row struct {
	Name string `json:"name"`
	Sides
}

// Sides is one number of the canary and of the stable pods.
type Sides struct {
	Canary float64 `json:"canary"`
	Stable float64 `json:"stable"`
	// Limit is the canary's value that would have failed it, if there is one.
	Limit *float64 `json:"limit,omitempty"`
	Unit  Unit     `json:"unit,omitempty"`
}

// Unit says how to show a number.
type Unit string

// The units. A plain count has none.
const (
	// Fraction runs from 0 to 1, and is shown in percent.
	Fraction  Unit = "fraction"
	Seconds   Unit = "seconds"
	Bytes     Unit = "bytes"
	Cores     Unit = "cores"
	PerMinute Unit = "per-minute"
	// Multiple is a factor of what the stable pods have.
	Multiple       Unit = "multiple"
	BytesPerMinute Unit = "bytes-per-minute"
)

// Same gives each of the signals one outcome and summary, as when their source has no data.
func Same(signals []verifyspec.Signal, outcome Outcome, summary string) []Report {
	reports := make([]Report, len(signals))
	for i, signal := range signals {
		reports[i] = Report{Signal: signal, Outcome: outcome, Summary: summary}
	}
	return reports
}

// Says returns the report's first finding, or else its summary.
func (r Report) Says() string {
	if len(r.Findings) > 0 {
		return r.Findings[0].Text
	}
	return r.Summary
}
