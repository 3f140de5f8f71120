package backtest

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"os"
	"strings"
	"time"

	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/report"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/text/plaintext"
)

//go:embed *.html.tmpl
var pageSources embed.FS

//go:embed backtest.css
var styleSheet string

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"style":    func() template.CSS { return template.CSS(report.StyleSheet + styleSheet) },
	"timeline": func(runs []Playback) Timeline { return timeline(runs, 48) },
	"minute":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") },
	"span":     func(span time.Duration) string { return formatSpan(span.Round(time.Second)) },
	"line":     plaintext.Line, "words": strings.Fields, "legend": legend,
}).ParseFS(pageSources, "*.html.tmpl"))

// WriteReport writes the report of a single run, or the timeline of many, in the format that the
// file's extension stands for.
func (r *Result) WriteReport(path string) error {
	return writeFile(path, func(document *bytes.Buffer, format report.Format) error {
		switch {
		case r.Runs[0].Record != nil || format == report.JUnit:
			return report.Write(document, format, r.entries()...)
		case format == report.HTML:
			return pages.ExecuteTemplate(document, "timeline.html.tmpl", r)
		default:
			return writeMarkdown(document, r.WriteText)
		}
	})
}

// WriteReport writes the releases and the tallies in the format that the file's extension stands for.
func (r *Review) WriteReport(path string) error {
	return writeFile(path, func(document *bytes.Buffer, format report.Format) error {
		switch format {
		case report.JUnit:
			return report.Write(document, format, r.entries()...)
		case report.HTML:
			return pages.ExecuteTemplate(document, "review.html.tmpl", r)
		default:
			return writeMarkdown(document, r.WriteText)
		}
	})
}

func writeFile(path string, write func(*bytes.Buffer, report.Format) error) error {
	format, err := report.FormatOf(path)
	if err != nil {
		return err
	}
	var document bytes.Buffer
	if err := write(&document, format); err != nil {
		return err
	}
	return os.WriteFile(path, document.Bytes(), 0o666)
}

func (r *Result) entries() []report.Entry {
	entries, notice := make([]report.Entry, len(r.Runs)), strings.Join(r.Notices(), "\n")
	for i, run := range r.Runs {
		entries[i] = run.entry(fmt.Sprintf("%s (backtest from %s)", r.Name, moment(run.StartedAt)), notice)
	}
	return entries
}

func (r *Review) entries() (entries []report.Entry) {
	notice := strings.Join(r.Notices(), "\n")
	for _, release := range r.Releases {
		for i, run := range release.Runs {
			what := release.Name
			if r.Sweep != "" {
				what += fmt.Sprintf(" with %s=%s", r.Sweep, r.Tallies[i].Value)
			}
			entries = append(entries, run.entry(fmt.Sprintf("%s (backtest of %s)", r.Name, what), notice))
		}
	}
	return entries
}

// entry gives a run that kept no record one under this name.
func (p Playback) entry(name, notice string) report.Entry {
	if p.Record == nil {
		p.Record = &history.Record{Overview: history.Overview{
			RunRef: contract.RunRef{Name: name}, Phase: p.Verdict.Phase(), Message: p.Message, StartedAt: p.StartedAt, CompletedAt: p.CompletedAt,
		}}
	}
	return report.Entry{Record: p.Record, Notice: notice}
}

// writeMarkdown sets the terminal's text as an indented block, which no text inside can end.
func writeMarkdown(document *bytes.Buffer, writeText func(io.Writer, view.Style) error) error {
	var text strings.Builder
	err := writeText(&text, view.Style{})
	document.WriteString("## Backtest\n\n")
	for line := range strings.Lines(text.String()) {
		document.WriteString("    " + line)
	}
	return err
}
