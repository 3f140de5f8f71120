package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/text/plaintext"
)

// StyleSheet is the CSS of a report, for pages that should look alike.
//
//go:embed report.css
var StyleSheet string

//go:embed live.js
var liveScript string

//go:embed *.html.tmpl
var templates embed.FS

// The content policies allow a page its own style sheet, and a live page its own script, and nothing else.
var (
	savedPolicy = "default-src 'none'; style-src " + hashSource(StyleSheet)
	LivePolicy  = savedPolicy + "; script-src " + hashSource(liveScript) + "; connect-src 'self'"
)

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// shortCell is the most that a table's cell keeps on one line.
const shortCell = 40

var page = template.Must(template.New("report.html.tmpl").Funcs(template.FuncMap{
	"style":  func() template.CSS { return template.CSS(StyleSheet) },
	"script": func() template.JS { return template.JS(liveScript) },
	"clean":  plaintext.Clean, "readable": view.Readable, "symbol": view.Symbol, "title": view.Title, "reason": view.Reason, "args": view.Args,
	"name": view.Name, "measured": view.Measured, "limits": view.Limits, "schedule": view.Schedule, "standing": view.Standing,
	"facts": view.Facts, "log": view.Log, "outcome": view.Outcome, "phaseOf": view.PhaseOf, "account": view.Account,
	"runBadge": view.RunBadge, "metricBadge": view.MetricBadge, "value": view.Value,
	"latest":  func(metric *history.Metric) string { return view.Latest(metric, shortCell) },
	"shorten": func(text string) string { return view.Shorten(text, shortCell) },
	"isShort": func(text string) bool { return len(text) <= shortCell },
}).ParseFS(templates, "*.html.tmpl"))

type htmlPage struct {
	Runs []htmlRun
	// Live says that the page keeps itself current.
	Live bool
}

func (p htmlPage) Policy() string {
	if p.Live {
		return LivePolicy
	}
	return savedPolicy
}

type htmlRun struct {
	Entry
	Context      []string
	Questions    []view.Question
	Signals      []htmlSignal
	SignalsFirst bool
	Metrics      []htmlMetric
	// Served says that the page may link to more of the run.
	Served bool
}

func (r htmlRun) Clock(at time.Time) string { return view.Clock(r.Record, at) }

// The ID of a section stays the same when the order changes, so that a live page can follow it.
type (
	htmlMetric struct {
		ID              string
		Metric, Earlier *history.Metric
		Charts          []*chart
		// Troubles and Rows are the latest of their kind.
		Troubles, Rows []*history.Measurement
		Logs           []wholeLog
	}
	htmlSignal struct {
		view.Signal
		ID    string
		Chart *chart
	}
)

func writeHTML(w io.Writer, entries []Entry, now time.Time) error {
	var document htmlPage
	for i, entry := range entries {
		document.Runs = append(document.Runs, htmlRunOf(entry, fmt.Sprint("run", i), now))
	}
	return page.Execute(w, document)
}

func htmlRunOf(entry Entry, id string, now time.Time) htmlRun {
	const mostTroubles, mostRowsEach, mostRowsInAll = 5, 500, 5000
	record := entry.Record
	mostRows := min(mostRowsEach, mostRowsInAll/max(len(record.Metrics), 1))
	roomForLogs := 2 << 20
	idOf := func(metric *history.Metric) string {
		return fmt.Sprint(id, "-metric", slices.IndexFunc(record.Metrics, func(m history.Metric) bool { return m.Name == metric.Name }))
	}
	run := htmlRun{
		Entry: entry, Context: strings.Split(view.Context(record.Overview, now), " · "),
		Questions: view.Questions(record), SignalsFirst: view.SignalsFirst(record),
	}
	for _, signal := range view.Signals(record) {
		run.Signals = append(run.Signals, htmlSignal{signal, idOf(signal.Metric) + "-" + signal.Key, signalChart(record, signal)})
	}
	for _, metric := range view.WorstFirst(record) {
		troubles := view.Troubles(metric)
		section := htmlMetric{
			ID: idOf(metric), Metric: metric, Earlier: entry.earlier(metric), Charts: metricCharts(entry, metric),
			Troubles: troubles[max(len(troubles)-mostTroubles, 0):], Logs: wholeLogsOf(metric, &roomForLogs),
		}
		for i := max(len(metric.Measurements)-mostRows, 0); i < len(metric.Measurements); i++ {
			section.Rows = append(section.Rows, &metric.Measurements[i])
		}
		run.Metrics = append(run.Metrics, section)
	}
	return run
}
