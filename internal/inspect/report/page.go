package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/text/plaintext"
)

// The queries in a served page's links to itself.
const (
	// QueryLog names a Job, whose log is given as text.
	QueryLog = "log"
	// QueryMeasurements asks for WriteMeasurements.
	QueryMeasurements = "measurements"
	// QueryPaused asks for a page that does not keep itself current.
	QueryPaused = "paused"
)

// WritePage writes the HTML report for a server, with links to what it has no room for. With
// update, the page keeps itself current for as long as the run is open.
func WritePage(w io.Writer, record *history.Record, update bool) error {
	run := htmlRunOf(Entry{Record: record}, "run", time.Now())
	run.Served = true
	return page.Execute(w, htmlPage{Runs: []htmlRun{run}, Live: update && !record.Phase.Final()})
}

// WriteMeasurements writes every measurement of a run, as lines of fields separated by tabs.
func WriteMeasurements(w io.Writer, record *history.Record) error {
	out := bufio.NewWriter(w)
	_, err := out.WriteString("metric\tnumber\ttime\tphase\tvalue\tmessage\tjob\n")
	for _, metric := range record.Metrics {
		for i := 0; i < len(metric.Measurements) && err == nil; i++ {
			m := &metric.Measurements[i]
			_, err = fmt.Fprintf(out, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n", plaintext.Line(metric.Name), m.Number, m.At.Format(time.RFC3339),
				view.Outcome(m), plaintext.Line(m.Value), plaintext.Line(m.Message), plaintext.Line(m.JobName()))
		}
	}
	return errors.Join(err, out.Flush())
}

// wholeLog is a Job's log in an HTML report.
type wholeLog struct {
	*history.Measurement
	Text string
}

// wholeLogsOf returns a metric's latest logs, for as long as the report has room. Those of Jobs that did not pass come first.
func wholeLogsOf(metric *history.Metric, room *int) []wholeLog {
	const mostLogs = 10
	var logs []wholeLog
	for _, troubled := range []bool{true, false} {
		for i, m := range slices.Backward(metric.Measurements) {
			if m.HasWholeLog() && (m.Phase != v1alpha1.PhaseSuccessful) == troubled && *room > 0 && len(logs) < mostLogs {
				text := strings.Trim(plaintext.Clean(m.JobLog()), "\n")
				logs, *room = append(logs, wholeLog{&metric.Measurements[i], text}), *room-len(text)
			}
		}
	}
	return logs
}
