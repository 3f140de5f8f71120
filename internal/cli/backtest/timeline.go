package backtest

import (
	"fmt"
	"slices"
	"time"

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

// Percent writes the share, and never rounds a few runs to none or to all.
func (s Share) Percent() string {
	if s.Share < 1 {
		return fmt.Sprintf("%.1f%%", min(max(100*s.Share, 0.1), 99.9))
	}
	return "100%"
}

// Stretch is a number of runs in a row, and the first of them with their worst verdict.
type Stretch struct {
	Playback
	From, To time.Time
	Runs     int
}

func stretchOf(runs []Playback) Stretch {
	worst := slices.MinFunc(runs, func(a, b Playback) int { return slices.Index(verdicts, a.Verdict) - slices.Index(verdicts, b.Verdict) })
	return Stretch{Playback: worst, From: runs[0].StartedAt, To: runs[len(runs)-1].StartedAt, Runs: len(runs)}
}

// When says when the stretch's runs started.
func (s Stretch) When() string {
	if s.Runs == 1 {
		return moment(s.From)
	}
	return fmt.Sprintf("%s to %s, %d runs", moment(s.From), moment(s.To), s.Runs)
}

// moment is in the form that --from takes.
func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Timeline is the runs in rows of cells.
type Timeline struct {
	Rows [][]Stretch
	// PerCell is how many runs share a cell, which shows the worst of them.
	PerCell int
}

// timeline makes a row of each day or hour where that fits the width.
func (r *Result) timeline(width int) Timeline {
	const mostRows, leastWidth = 32, 12
	t := Timeline{PerCell: (len(r.Runs)-1)/(width*mostRows) + 1}
	var cells []Stretch
	for runs := range slices.Chunk(r.Runs, t.PerCell) {
		cells = append(cells, stretchOf(runs))
	}
	if len(cells) > width {
		step := cells[1].From.Sub(cells[0].From)
		for _, span := range []time.Duration{7 * 24 * time.Hour, 24 * time.Hour, 12 * time.Hour, 6 * time.Hour, 4 * time.Hour, time.Hour} {
			if fit := int(span / step); span%step == 0 && fit >= leastWidth && fit <= width {
				width = fit
				break
			}
		}
	}
	t.Rows = slices.Collect(slices.Chunk(cells, width))
	return t
}

// Stops returns the stretches of runs with one verdict that would have stopped a release.
func (r *Result) Stops() (stops []Stretch) {
	for start, end := 0, 0; start < len(r.Runs); start = end {
		verdict := r.Runs[start].Verdict
		for end < len(r.Runs) && r.Runs[end].Verdict == verdict {
			end++
		}
		if verdict == Verdict(verdict.Phase()) && verdict.Phase() != v1alpha1.PhaseSuccessful {
			stops = append(stops, stretchOf(r.Runs[start:end]))
		}
	}
	return stops
}

// Summary says what was played.
func (r *Result) Summary() string {
	runs := fmt.Sprintf("%d runs, one every %s,", len(r.Runs), r.Every)
	if len(r.Runs) == 1 {
		runs = "1 run"
	}
	return fmt.Sprintf("%s from %s to %s", runs, moment(r.From), moment(r.To))
}

// Notices are what a reader must know beside the verdicts.
func (r *Result) Notices() []string {
	return notices(r.LeftOut, slices.ContainsFunc(r.Shares, func(s Share) bool { return s.Verdict == Partial }), r.Warnings)
}

func notices(leftOut []LeftOut, anyPartial bool, warnings []string) (lines []string) {
	if len(leftOut) > 0 {
		lines = append(lines, "Left out, since only prometheus, assay/compare and assay/traffic metrics look back: "+list(leftOut))
	}
	if anyPartial {
		lines = append(lines, "Partial means that the other metrics passed. It is not a pass of the whole analysis.")
	}
	for _, warning := range warnings {
		lines = append(lines, "Warning: "+warning)
	}
	for i, line := range lines {
		lines[i] = plaintext.Line(line)
	}
	return lines
}
