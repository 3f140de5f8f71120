package report

import (
	"fmt"
	"math"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
)

// signalChart draws the canary beside the stable pods over time. It is nil if neither has changed.
func signalChart(record *history.Record, signal view.Signal) *chart {
	if !signal.Varies() {
		return nil
	}
	high := 0.0
	for _, p := range signal.Course {
		high = max(high, p.Canary, p.Stable)
	}
	// The first limits, which rest on little evidence, are far off. They would flatten everything else.
	last := signal.Course[len(signal.Course)-1]
	if last.Limit != nil {
		high = max(high, *last.Limit)
	}
	scale, c := view.ScaleOf(last.Unit, high), newChart(record, nil)
	height := float64(shortPlot)
	if len(signal.Findings) > 0 {
		height = 1.4 * shortPlot
	}
	c.drawScale(valueAxis(0, high*scale.Factor, plotTop+height, plotTop), func(tick float64) string { return tickText(tick) + scale.Suffix })
	var canary, stable, limit []sample
	for _, p := range signal.Course {
		at := c.seconds(p.Look)
		canary, stable = append(canary, sample{at, p.Canary * scale.Factor}), append(stable, sample{at, p.Stable * scale.Factor})
		if limit = append(limit, sample{at, math.NaN()}); p.Limit != nil && *p.Limit*scale.Factor <= c.y.high {
			limit[len(limit)-1].value = *p.Limit * scale.Factor
		}
		if phase := p.Badge.Phase; phase.Final() && phase != v1alpha1.PhaseSuccessful {
			title := fmt.Sprintf("#%d at %s, %s: %s", p.Look.Number, view.Clock(record, p.Look.At), p.Badge.Word, view.FiguresOf(&p.Sides))
			c.drawMark(canary[len(canary)-1], phase, title)
		}
	}
	c.Caption = ""
	c.drawLine("before", "stable", stable)
	c.drawLine("line", "canary", canary)
	c.drawLine("limit", "fails at", limit)
	return c
}
