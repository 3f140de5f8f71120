package view

import (
	"math"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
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
	bars := []rune("▁▂▃▄▅▆▇█")
	gauge, shown := GaugeOf(&metric.Plan), Thin(metric.Measurements, cells)
	numbers := make([]float64, len(shown))
	low, high := math.Inf(1), math.Inf(-1)
	for _, threshold := range gauge.Thresholds {
		low, high = min(low, threshold.Value), max(high, threshold.Value)
	}
	for i := range shown {
		number, numeric := gauge.Read(shown[i].Value)
		if interval, compared := IntervalOf(metric, &shown[i]); compared {
			number, numeric, low, high = interval.Canary, true, 0, max(high, interval.Limit)
		}
		if numbers[i] = math.NaN(); numeric {
			numbers[i], low, high = number, min(low, number), max(high, number)
		}
	}
	var line strings.Builder
	for i, number := range numbers {
		phase := PhaseOf(&shown[i])
		cell := Symbol(phase)
		if !math.IsNaN(number) {
			if cell = string(bars[0]); high > low {
				cell = string(bars[int(math.Round((number-low)/(high-low)*float64(len(bars)-1)))])
			}
		}
		line.WriteString(style.Phase(phase, cell))
	}
	return line.String()
}
