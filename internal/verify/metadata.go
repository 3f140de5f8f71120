package verify

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/text/plaintext"
)

// Keys of a measurement's metadata.
const (
	// keySignal, followed by a signal's name, holds its Report as JSON.
	keySignal = "assay/signal-"
	// KeyLog holds the Log of the gravest report that has one.
	KeyLog = "assay/log"
	// KeyOnlyApprovers marks a measurement whose findings only an approver may accept.
	KeyOnlyApprovers = "assay/only-approvers-accept"
	// KeyCanary and KeyStable are the label selectors that were used. They are on the metric's result.
	KeyCanary = "assay/canary-pods"
	KeyStable = "assay/stable-pods"
)

// The bounds of a stored report.
const (
	mostFindings, mostRows = 5, 8
	textBytes, nameBytes   = 700, 160
)

// Metadata returns the reports as a measurement stores them.
func Metadata(reports []Report) (map[string]string, error) {
	metadata := map[string]string{}
	reports = gravestFirst(reports)
	note := func(key string, signal verifyspec.Signal) {
		metadata[key] = strings.TrimSpace(metadata[key] + " " + string(signal))
	}
	for _, report := range reports {
		if report.Accuses() || report.Outcome == Clear || report.Outcome == Early {
			note(plan.KeyJudged, report.Signal)
		}
		if report.Accuses() && report.Outcome == reports[0].Outcome {
			note(plan.KeyAgainst, report.Signal)
		}
		maps.Copy(metadata, report.Metadata)
		if !report.Log.IsZero() && metadata[KeyLog] == "" {
			metadata[KeyLog] = report.Log.String()
		}
		text, err := report.encode()
		if err != nil {
			return nil, fmt.Errorf("storing the report on %s: %w", report.Signal, err)
		}
		metadata[keySignal+string(report.Signal)] = text
	}
	return metadata, nil
}

// encode leaves out the last rows and findings until the report fits, since JSON that is cut cannot be read.
func (r Report) encode() (string, error) {
	findings, rows := make([]Finding, min(len(r.Findings), mostFindings)), make([]Row, min(len(r.Rows), mostRows))
	for i := range findings {
		f := r.Findings[i]
		f.Subject, f.Text, f.Line = plaintext.Cut(f.Subject, nameBytes), plaintext.Cut(f.Text, textBytes), f.Line.Cut(textBytes)
		findings[i] = f
	}
	for i := range rows {
		rows[i] = Row{Name: plaintext.Cut(r.Rows[i].Name, nameBytes), Sides: r.Rows[i].Sides}
	}
	r.Summary, r.Findings, r.Rows = plaintext.Cut(r.Summary, textBytes), findings, rows
	for {
		text, err := jsonvalue.Compact(r)
		switch {
		case err != nil || len(text) <= plan.MaxValue*9/10: // scrubbing can make it longer
			return text, err
		case len(r.Rows) >= len(r.Findings) && len(r.Rows) > 0:
			r.Rows = r.Rows[:len(r.Rows)-1]
		case len(r.Findings) > 0:
			r.Findings = r.Findings[:len(r.Findings)-1]
		default:
			return text, nil
		}
	}
}

// ReportsIn returns the reports that a measurement's metadata holds, in the order of verifyspec.AllSignals.
// It leaves out one that was cut to make the status fit.
func ReportsIn(metadata map[string]string) []Report {
	var reports []Report
	for _, signal := range verifyspec.AllSignals {
		var report Report
		if json.Unmarshal([]byte(metadata[keySignal+string(signal)]), &report) == nil && report.Signal == signal {
			reports = append(reports, report)
		}
	}
	return reports
}
