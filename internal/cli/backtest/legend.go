package backtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/text/plaintext"
)

// Symbol tells the verdicts apart where there is no colour.
func (v Verdict) Symbol() string {
	switch v {
	case Partial:
		return "~"
	case Unfinished:
		return "…"
	case NoData:
		return "∅"
	default:
		return view.Symbol(v.Phase())
	}
}

// Colour is the phase in whose colour the verdict is drawn.
func (v Verdict) Colour() v1alpha1.Phase {
	if v == Unfinished || v == NoData {
		return v1alpha1.PhasePending
	}
	return v.Phase()
}

var meanings = map[Verdict]string{
	Verdict(v1alpha1.PhaseFailed):       "The data broke a limit. Only this counts as a stop.",
	Verdict(v1alpha1.PhaseError):        "A query or a condition could not be evaluated.",
	Verdict(v1alpha1.PhaseInconclusive): "The run could not tell, so a person would have had to decide.",
	NoData:                              "Prometheus had no data to judge, as after a rollback or past its retention.",
	Unfinished:                          "The history ended before the run had a verdict.",
	Partial:                             "The metrics that can look back passed.",
	Verdict(v1alpha1.PhaseSuccessful):   "Every metric passed.",
}

// Meaning explains the verdict in a legend.
func (v Verdict) Meaning() string { return meanings[v] }

// legend returns the verdicts that the runs have, worst first.
func legend(runs []Playback) []Verdict {
	return slices.DeleteFunc(slices.Clone(verdicts), func(verdict Verdict) bool {
		return !slices.ContainsFunc(runs, func(run Playback) bool { return run.Verdict == verdict })
	})
}

func writeLegend(text *strings.Builder, style view.Style, runs []Playback) {
	text.WriteString("\n")
	for _, verdict := range legend(runs) {
		fmt.Fprintf(text, "  %s %s\n", verdict.label(style), style.Faint(verdict.Meaning()))
	}
}

// label is the symbol and the name, as wide as the longest.
func (v Verdict) label(style view.Style) string {
	return style.Phase(v.Colour(), fmt.Sprintf("%s %-12s", v.Symbol(), v))
}

// Args are values by name. They never hold a Secret arg.
type Args map[string]string

func argsOf(args []v1alpha1.Argument) Args {
	values := Args{}
	for _, arg := range args {
		if arg.Value != nil { // a Secret arg has no value in a plan
			values[arg.Name] = *arg.Value
		}
	}
	return values
}

// Pairs gives name=value for each arg that is not empty, in order.
func (a Args) Pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if a[name] != "" {
			pairs = append(pairs, plaintext.Line(name+"="+plaintext.Cut(a[name], 200)))
		}
	}
	return pairs
}

func writeHeading(text *strings.Builder, style view.Style, name, summary string, args Args) {
	fmt.Fprintf(text, "%s\n  %s\n", style.Bold("Backtest of "+plaintext.Line(name)), style.Faint(plaintext.Line(summary)))
	if pairs := args.Pairs(); len(pairs) > 0 {
		fmt.Fprintf(text, "  %s\n", style.Faint("Args: "+strings.Join(pairs, ", ")))
	}
}

// notices are what a reader must know beside the verdicts of these runs.
func notices(leftOut []LeftOut, runs []Playback, warnings []string) (lines []string) {
	if len(leftOut) > 0 {
		lines = append(lines, "Left out, since only prometheus, assay/compare and assay/traffic metrics look back: "+list(leftOut))
	}
	occurred := legend(runs)
	if slices.Contains(occurred, Partial) {
		lines = append(lines, "Partial means that the other metrics passed. It is not a pass of the whole analysis.")
	}
	if slices.Contains(occurred, NoData) {
		lines = append(lines, "A run with NoData counts as neither stopped nor passed. In a live run, the conditions and assay.noData decide what missing data means.")
	}
	for _, warning := range warnings {
		lines = append(lines, "Warning: "+plaintext.Cut(warning, 1000))
	}
	for i, line := range lines {
		lines[i] = plaintext.Line(line)
	}
	return lines
}
