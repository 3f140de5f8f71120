package view

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/text/plaintext"
)

// WriteCSV prints a header, and one row for each run with all that an audit asks about it.
func WriteCSV(w io.Writer, runs []history.Overview) error {
	rows := [][]string{{
		"namespace", "name", "rollout", "revision", "stage", "phase", "started_at", "completed_at", "ended_by", "termination_cause",
		"templates", "images", "approved_by", "rejected_by", "message", "origin", "uid", "accepted", "would_be", "would_be_cause",
	}}
	for _, run := range runs {
		row := []string{
			run.Namespace, run.Name, run.Rollout, run.Revision, run.Stage, string(run.Phase), timeCell(run.StartedAt), timeCell(run.CompletedAt),
			string(run.EndedBy), string(run.TerminationCause), strings.Join(run.Templates, " "), strings.Join(run.Images, " "),
			answersCell(run, true), answersCell(run, false), run.Message, cmp.Or(string(run.Origin), "standalone"), run.UID,
			acceptedCell(run), string(run.WouldBe), run.WouldBeCause,
		}
		for i := range row {
			row[i] = formulaStart.ReplaceAllString(plaintext.Line(row[i]), "$1'$2")
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// formulaStart matches where a spreadsheet would begin a formula. In many locales a semicolon also starts a cell.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[-=+@＝＋－＠])`)

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// answersCell quotes each name, so that one which is not verified cannot imitate one that is.
func answersCell(run history.Overview, approved bool) string {
	var names []string
	for _, answer := range run.Answers {
		if answer.Approved == approved {
			names = append(names, fmt.Sprintf("%s: %q for %q", Verification(answer.Verified), answer.By, answer.Metric))
		}
	}
	return strings.Join(names, ", ")
}

func acceptedCell(run history.Overview) string {
	var cells []string
	for _, a := range run.Accepted {
		cells = append(cells, fmt.Sprintf("%s: %q for %q because %q", Verification(a.Verified), a.By, a.ID(), a.Reason))
	}
	return strings.Join(cells, ", ")
}

// Verification says whether Kubernetes vouched for the name on an answer.
func Verification(verified bool) string {
	if verified {
		return "verified"
	}
	return "not verified"
}
