package report

import (
	"cmp"
	"encoding/xml"
	"io"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/text/plaintext"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Seconds   float64     `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr,omitempty"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
	Output  string     `xml:"system-out,omitempty"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func writeJUnit(w io.Writer, entries []Entry, now time.Time) error {
	var document junitSuites
	for _, entry := range entries {
		suite := junitSuiteOf(entry, now)
		for _, c := range suite.Cases {
			suite.count(c)
			document.count(c)
		}
		document.Suites = append(document.Suites, suite)
	}
	encoded, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	}
	return err
}

// junitSuiteOf has a case for the verdict and one for each metric. It is green only if assay judged
// the run Successful.
func junitSuiteOf(entry Entry, now time.Time) junitSuite {
	record := entry.Record
	suite := junitSuite{Name: view.Title(record.RunRef), Seconds: view.Elapsed(record.Overview, now).Round(time.Second).Seconds()}
	if !record.StartedAt.IsZero() {
		suite.Timestamp = record.StartedAt.UTC().Format("2006-01-02T15:04:05")
	}
	verdict := junitCase{Name: "verdict", Class: suite.Name, Output: plaintext.Clean(entry.Notice)}
	if record.Phase.Final() {
		badge := view.RunBadge(record.Overview)
		badge.Phase = record.Verdict() // as in the exit code, also where the release was interrupted
		verdict.judge(badge, view.Reason(record), view.Context(record.Overview, now))
	} else {
		verdict.Error = &junitNote{Type: plaintext.Line(string(record.Phase)), Message: "The run has no verdict yet"}
	}
	suite.Cases = append(suite.Cases, verdict)
	for i := range record.Metrics {
		suite.Cases = append(suite.Cases, junitCaseOf(record, &record.Metrics[i], suite.Name))
	}
	return suite
}

func junitCaseOf(record *history.Record, metric *history.Metric, class string) junitCase {
	c := junitCase{Name: view.Name(metric), Class: class}
	message := view.Readable(cmp.Or(metric.Message, string(metric.Phase)))
	switch {
	case metric.Caveat != "":
		c.Skipped, c.Output = &junitNote{Message: view.CaveatText(metric)}, explain(record, metric)
	case metric.Phase == v1alpha1.PhaseSuccessful:
		c.Output = explain(record, metric)
	case !metric.Phase.Final():
		c.Skipped = &junitNote{Message: "The metric has no verdict"}
	case metric.DryRun:
		c.Skipped, c.Output = &junitNote{Message: message}, explain(record, metric)
	default:
		c.judge(view.MetricBadge(metric), message, explain(record, metric))
	}
	return c
}

func (c *junitCase) judge(badge view.Badge, message, details string) {
	note := &junitNote{Type: badge.Word, Message: message, Text: details}
	if badge.Phase == v1alpha1.PhaseError {
		c.Error = note
	} else if badge.Phase != v1alpha1.PhaseSuccessful {
		c.Failure = note
	}
}

func (n *junitCounts) count(c junitCase) {
	n.Tests++
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}
