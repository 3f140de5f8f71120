package backtest

import (
	"fmt"
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
)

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
func timeline(all []Playback, width int) Timeline {
	const mostRows, leastWidth = 32, 12
	t := Timeline{PerCell: (len(all)-1)/(width*mostRows) + 1}
	var cells []Stretch
	for runs := range slices.Chunk(all, t.PerCell) {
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

// Tick labels some columns of a timeline with the time at which the first of them starts.
type Tick struct {
	Label   string
	Columns int
}

// Ticks is the timeline's axis. It has times of day where those hold for every row, and else the time since the row's start.
func (t Timeline) Ticks() (ticks []Tick) {
	const day = 24 * time.Hour
	row := t.Rows[0]
	if len(row) == 1 {
		return []Tick{{Label: row[0].From.Format("15:04"), Columns: 1}}
	}
	step := row[1].From.Sub(row[0].From)
	length, each := step*time.Duration(len(row)), columnsPerTick(step, len(row))
	for column := 0; column < len(row); column += each {
		at := row[column].From
		tick := Tick{Columns: min(each, len(row)-column)}
		switch oneRow := len(t.Rows) == 1; {
		case !oneRow && length != day:
			tick.Label = "+" + formatSpan(at.Sub(row[0].From))
		case length > day:
			tick.Label = at.Format("Mon 15:04")
		case step*time.Duration(each)%time.Minute != 0:
			tick.Label = at.Format(time.TimeOnly)
		default:
			tick.Label = at.Format("15:04")
		}
		if tick.Columns < each && column > 0 {
			tick.Label = "" // it would not fit
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

// columnsPerTick leaves room for a label, and prefers a round time between two.
func columnsPerTick(step time.Duration, columns int) int {
	const leastColumns, mostTicks = 3, 8
	least := max(leastColumns, (columns+mostTicks-1)/mostTicks)
	for _, minutes := range []time.Duration{1, 2, 5, 10, 15, 30, 60, 2 * 60, 3 * 60, 4 * 60, 6 * 60, 12 * 60, 24 * 60, 7 * 24 * 60} {
		if span := minutes * time.Minute; span%step == 0 && int(span/step) >= least && int(span/step) <= 2*least {
			return int(span / step)
		}
	}
	return least
}

// Stops returns the stretches of runs that Failed.
func (r *Result) Stops() []Stretch { return r.stretches(Verdict(v1alpha1.PhaseFailed)) }

// Gaps returns the stretches of runs that ended without a verdict on the data.
func (r *Result) Gaps() []Stretch {
	return r.stretches(Verdict(v1alpha1.PhaseError), Verdict(v1alpha1.PhaseInconclusive), NoData)
}

func (r *Result) stretches(wanted ...Verdict) (found []Stretch) {
	for start, end := 0, 0; start < len(r.Runs); start = end {
		verdict := r.Runs[start].Verdict
		for end < len(r.Runs) && r.Runs[end].Verdict == verdict {
			end++
		}
		if slices.Contains(wanted, verdict) {
			found = append(found, stretchOf(r.Runs[start:end]))
		}
	}
	return found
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
func (r *Result) Notices() []string { return notices(r.LeftOut, r.Runs, r.Warnings) }
