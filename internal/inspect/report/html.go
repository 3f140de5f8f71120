package report

import (
	_ "embed"
	"html/template"
	"io"
	"time"

	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/text/plaintext"
)

// StyleSheet is the CSS of a report, for pages that should look alike.
//
//go:embed report.css
var StyleSheet string

//go:embed report.html.tmpl
var pageSource string

var page = template.Must(template.New("report").Funcs(template.FuncMap{
	"style": func() template.CSS { return template.CSS(StyleSheet) },
	"clean": plaintext.Clean, "symbol": view.Symbol, "title": view.Title, "reason": view.Reason, "args": view.Args,
	"name": view.Name, "measured": view.Measured, "limits": view.Limits, "schedule": view.Schedule,
	"facts": view.Facts, "log": view.Log, "outcome": view.Outcome, "phaseOf": view.PhaseOf, "account": view.Account,
	"runBadge": view.RunBadge, "metricBadge": view.MetricBadge,
	"latest": func(metric *history.Metric) string { return view.Shorten(view.Latest(metric), 48) },
	"clock":  func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
}).Parse(pageSource))

type htmlRun struct {
	Entry
	Context, PreviousName string
	Metrics               []htmlMetric
	// Served says that the page may link to more of the run, and Reloads that it keeps itself current.
	Served, Reloads bool
}

type htmlMetric struct {
	Metric, Earlier *history.Metric
	Chart           *chart
	// Troubles and Rows are the latest of their kind.
	Troubles, Rows []*history.Measurement
	Logs           []wholeLog
}

func writeHTML(w io.Writer, entries []Entry, now time.Time) error {
	var runs []htmlRun
	for _, entry := range entries {
		runs = append(runs, htmlRunOf(entry, now))
	}
	return page.Execute(w, runs)
}

func htmlRunOf(entry Entry, now time.Time) htmlRun {
	const mostTroubles, mostRowsEach, mostRowsInAll = 5, 500, 5000
	mostRows := min(mostRowsEach, mostRowsInAll/max(len(entry.Record.Metrics), 1))
	roomForLogs := 2 << 20
	run := htmlRun{Entry: entry, Context: view.Context(entry.Record.Overview, now)}
	if entry.Previous != nil {
		run.PreviousName = plaintext.Line(entry.previousName())
	}
	for _, metric := range view.WorstFirst(entry.Record) {
		troubles := view.Troubles(metric)
		section := htmlMetric{
			Metric: metric, Earlier: entry.earlier(metric), Chart: chartOf(entry, metric),
			Troubles: troubles[max(len(troubles)-mostTroubles, 0):], Logs: wholeLogsOf(metric, &roomForLogs),
		}
		for i := max(len(metric.Measurements)-mostRows, 0); i < len(metric.Measurements); i++ {
			section.Rows = append(section.Rows, &metric.Measurements[i])
		}
		run.Metrics = append(run.Metrics, section)
	}
	return run
}
