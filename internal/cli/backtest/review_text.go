package backtest

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/assay/assay/internal/cli/backtest/past"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/text/plaintext"
)

// WriteText prints each release's verdict beside what really happened, and then the tallies.
func (r *Review) WriteText(w io.Writer, style view.Style) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n  %s\n", style.Bold("Backtest of "+plaintext.Line(r.Name)), style.Faint(plaintext.Line(r.Summary())))
	if !r.periodic {
		r.writeReleases(&text, style)
	}
	writeTable(&text, style, r.TallyRows(), nil)
	for _, release := range r.Releases {
		if run := release.Runs[0]; r.Sweep == "" && !run.Verdict.passes() && run.Verdict != NoData {
			label := style.Phase(run.Verdict.Phase(), run.Verdict.Symbol()+" "+plaintext.Line(release.Name))
			fmt.Fprintf(&text, "\n%s  %s\n", label, plaintext.Line(run.Message))
		}
	}
	if notices := r.Notices(); len(notices) > 0 {
		text.WriteString("\n" + style.Phase(Partial.Phase(), strings.Join(notices, "\n")) + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r *Review) writeReleases(text *strings.Builder, style view.Style) {
	rows := [][]string{{"Release", "Started", "Really", "Verdict", ""}}
	if r.Sweep != "" {
		rows[0] = rows[0][:3]
		for _, tally := range r.Tallies {
			rows[0] = append(rows[0], tally.Value)
		}
	}
	for _, release := range r.Releases {
		row := []string{release.Name, moment(release.From), release.Really()}
		for _, run := range release.Runs {
			if r.Sweep != "" {
				row = append(row, run.Verdict.Symbol())
			} else {
				row = append(row, run.Verdict.Symbol()+" "+string(run.Verdict), release.Mistake(run))
			}
		}
		rows = append(rows, row)
	}
	writeTable(text, style, rows, func(row int, line string) string {
		if release := r.Releases[row]; r.Sweep == "" && release.Mistake(release.Runs[0]) != "" {
			return style.Bold(line)
		}
		return line
	})
}

// writeTable aligns the rows, of which the first is the header. It colours whole lines only, which keeps the columns.
func writeTable(text *strings.Builder, style view.Style, rows [][]string, colour func(row int, line string) string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = fmt.Fprint(columns, strings.ReplaceAll(plaintext.Line(cell), "\t", " "), "\t") // a Builder does not fail
		}
		_, _ = fmt.Fprintln(columns)
	}
	_ = columns.Flush()
	text.WriteString("\n")
	for i, line := range strings.Split(strings.TrimSuffix(aligned.String(), "\n"), "\n") {
		if line = strings.TrimRight(line, " "); i == 0 {
			line = style.Faint(line)
		} else if colour != nil {
			line = colour(i-1, line)
		}
		text.WriteString("  " + line + "\n")
	}
}

// Really says what became of the release, and whether it counts as good or bad.
func (r PlayedRelease) Really() string {
	if r.Outcome != "" && r.Happened != "" {
		return fmt.Sprintf("%s (%s)", r.Outcome, r.Happened)
	}
	return cmp.Or(string(r.Outcome), r.Happened, "unknown")
}

// Mistake names a verdict that goes against the release's outcome, and is "" for any other.
func (r PlayedRelease) Mistake(run Playback) string {
	switch {
	case r.Outcome == past.Good && run.Verdict.stops():
		return "false alarm"
	case r.Outcome == past.Bad && run.Verdict.passes():
		return "missed"
	default:
		return ""
	}
}

// Summary says what was played.
func (r *Review) Summary() string {
	noun := map[bool]string{false: "release", true: "run"}[r.periodic]
	if len(r.Releases) != 1 {
		noun += "s"
	}
	summary := fmt.Sprintf("%d %s from %s to %s", len(r.Releases), noun, moment(r.Releases[0].From), moment(r.Releases[len(r.Releases)-1].To))
	if r.Sweep != "" {
		summary += ", for each value of " + r.Sweep
	}
	return summary
}

// TallyColumn is one way in which a value can be wrong or of no use.
type TallyColumn struct {
	Title string
	// Verdict gives the column its colour.
	Verdict Verdict
	// Of returns the releases that the column counts, and how many it could count.
	Of func(Tally) (names []string, of int)
}

// TallyColumns leaves out the columns for which there are no releases.
func (r *Review) TallyColumns() []TallyColumn {
	others := "Others stopped"
	if !slices.ContainsFunc(r.Releases, func(release PlayedRelease) bool { return release.Outcome != "" }) {
		others = "Stopped"
	}
	columns := slices.DeleteFunc([]TallyColumn{
		{"Good stopped", "Failed", func(t Tally) ([]string, int) { return t.Good.Stopped, t.Good.Count() }},
		{"Bad missed", "Error", func(t Tally) ([]string, int) { return t.Bad.Passed, t.Bad.Count() }},
		{others, "Failed", func(t Tally) ([]string, int) { return t.Unknown.Stopped, t.Unknown.Count() }},
	}, func(column TallyColumn) bool {
		return !slices.ContainsFunc(r.Tallies, func(t Tally) bool { _, of := column.Of(t); return of > 0 })
	})
	return append(columns, TallyColumn{"Undecided", Unfinished, func(t Tally) ([]string, int) {
		return slices.Concat(t.Good.Undecided, t.Bad.Undecided, t.Unknown.Undecided), t.Good.Count() + t.Bad.Count() + t.Unknown.Count()
	}})
}

// TallyCell is how many releases one value has in one column.
type TallyCell struct {
	Count, Of int
	// Names lists the first few.
	Names string
}

// Cell counts a tally's releases in the column.
func (c TallyColumn) Cell(t Tally) TallyCell {
	const mostNames, mostText = 8, 40
	names, of := c.Of(t)
	shown := 0
	for size := 0; shown < min(len(names), mostNames) && (shown == 0 || size+len(names[shown]) <= mostText); shown++ {
		size += len(names[shown])
	}
	cell := TallyCell{Count: len(names), Of: of, Names: strings.Join(names[:shown], ", ")}
	if shown < len(names) {
		cell.Names += ", …"
	}
	return cell
}

func (c TallyCell) String() string {
	if c.Count == 0 {
		return fmt.Sprintf("0 of %d", c.Of)
	}
	return fmt.Sprintf("%d of %d (%s)", c.Count, c.Of, c.Names)
}

// TallyRows is the table of the tallies, header first.
func (r *Review) TallyRows() [][]string {
	rows := make([][]string, len(r.Tallies)+1)
	if r.Sweep != "" {
		rows[0] = []string{r.Sweep}
		for i, tally := range r.Tallies {
			rows[i+1] = []string{tally.Value}
		}
	}
	for _, column := range r.TallyColumns() {
		rows[0] = append(rows[0], column.Title)
		for i, tally := range r.Tallies {
			rows[i+1] = append(rows[i+1], column.Cell(tally).String())
		}
	}
	return rows
}

// Notices are what a reader must know beside the verdicts.
func (r *Review) Notices() []string {
	var gone []string
	partial, presumed := false, false
	for _, release := range r.Releases {
		if slices.ContainsFunc(release.Runs, func(run Playback) bool { return run.Verdict == NoData }) {
			gone = append(gone, release.Name)
		}
		partial = partial || slices.ContainsFunc(release.Runs, func(run Playback) bool { return run.Verdict == Partial })
		presumed = presumed || release.Presumed()
	}
	lines := notices(r.LeftOut, partial, r.Warnings)
	if len(gone) > 0 {
		lines = append(lines, plaintext.Line(fmt.Sprintf("%s No data is left in Prometheus, so these are not counted: %s",
			NoData.Symbol(), plaintext.Cut(strings.Join(gone, ", "), 400))))
	}
	if presumed {
		lines = append(lines, "A release that left no sign of trouble is presumed good. Name those that were not with --bad.")
	}
	return lines
}
