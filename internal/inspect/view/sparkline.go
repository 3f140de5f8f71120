package view

import (
	"math"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
)

// Thin keeps at most limit measurements, evenly spread. Of each stretch it keeps one that
// counted against the metric, if any did, so that no failure is smoothed away.
func Thin(measurements []history.Measurement, limit int) []history.Measurement {
	if len(measurements) <= limit {
		return measurements
	}
	rank := func(m *history.Measurement) int {
		return slices.Index([]v1alpha1.Phase{v1alpha1.PhaseInconclusive, v1alpha1.PhaseError, v1alpha1.PhaseFailed}, PhaseOf(m))
	}
	kept := make([]history.Measurement, limit)
	for i := range kept {
		stretch := measurements[i*len(measurements)/limit : (i+1)*len(measurements)/limit]
		kept[i] = stretch[0]
		for n := range stretch {
			if rank(&stretch[n]) >= rank(&kept[i]) {
				kept[i] = stretch[n]
			}
		}
	}
	return kept
}

// Sparkline draws a metric's whole course in at most so many cells. A measurement with no number
// shows as its phase's symbol. The thresholds are part of the scale, so that noise stays flat.
func Sparkline(metric *history.Metric, cells int, style Style) string {
	course := Courses(metric, cells)[0]
	low, high := course.Range()
	if metric.Plan.Kind == plan.KindCompare {
		low, high = min(low, 0), max(high, 0)
	}
	var line strings.Builder
	for _, point := range course.Points {
		phase := PhaseOf(point.Measurement)
		cell := Symbol(phase)
		// Where another value decided against the measurement, this one's bar would hide that.
		if !math.IsNaN(point.Number) && (point.Phase == phase || !isTrouble(point.Measurement)) {
			cell = bar(point.Number, low, high)
		}
		line.WriteString(style.Phase(phase, cell))
	}
	return line.String()
}

// bar draws a number between low and high in one cell.
func bar(number, low, high float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	if high <= low {
		return string(bars[0])
	}
	return string(bars[int(math.Round((number-low)/(high-low)*float64(len(bars)-1)))])
}
