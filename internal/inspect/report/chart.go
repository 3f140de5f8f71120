package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
)

// The chart's frame, in the units of its view box. Measurements with no number sit on the bottom edge.
const (
	chartWidth               = 880
	plotLeft, plotRight      = 64, 864
	plotTop                  = 12
	plotBottom, stripBottom  = 212, 28
	mostPoints, mostDotsEach = 400, 80
)

// chart is a metric over time, ready to be drawn as SVG.
type chart struct {
	Caption            string
	Width, Height      float64
	Left, Right, Top   float64
	Bottom             float64
	XTicks, YTicks     []label
	Thresholds         []label
	Line, Band, Before string
	Marks              []mark
}

// label is a text at a coordinate. Below says which side of its line it goes on.
type label struct {
	At    float64
	Text  string
	Below bool
}

type mark struct {
	X, Y  float64
	Phase v1alpha1.Phase
	Title string
}

// sample is a measurement's place in time and value. Value is NaN where it has none.
type sample struct {
	seconds, value float64
	measurement    *history.Measurement
}

// samplesOf reads a metric's numbers. Those of a comparison are its estimates.
func samplesOf(metric *history.Metric, gauge view.Gauge, start time.Time) []sample {
	if metric == nil {
		return nil
	}
	shown := view.Thin(metric.Measurements, mostPoints)
	samples := make([]sample, len(shown))
	for i := range shown {
		value, numeric := gauge.Read(shown[i].Value)
		if interval, compared := view.IntervalOf(metric, &shown[i]); compared {
			value, numeric = interval.Excess, true
		}
		if !numeric {
			value = math.NaN()
		}
		samples[i] = sample{shown[i].At.Sub(start).Seconds(), value, &shown[i]}
	}
	return samples
}

// chartOf draws a metric beside its previous run, each from its own start. It is nil with nothing to draw.
func chartOf(entry Entry, metric *history.Metric) *chart {
	gauge, start := view.GaugeOf(&metric.Plan), entry.Record.StartedAt
	samples := samplesOf(metric, gauge, start)
	if len(samples) == 0 {
		return nil
	}
	var before []sample
	if entry.Previous != nil {
		before = samplesOf(entry.earlier(metric), gauge, entry.Previous.StartedAt)
	}
	low, high, end := math.Inf(1), math.Inf(-1), max(entry.Record.CompletedAt.Sub(start).Seconds(), 1)
	for _, s := range slices.Concat(samples, before) {
		if end = max(end, s.seconds); !math.IsNaN(s.value) {
			low, high = min(low, s.value), max(high, s.value)
		}
	}
	c := &chart{Width: chartWidth, Left: plotLeft, Right: plotRight, Top: plotTop, Bottom: stripBottom}
	x := axis{0, end * 1.02, plotLeft, plotRight}
	for _, tick := range x.timeTicks() {
		c.XTicks = append(c.XTicks, label{At: x.place(tick), Text: sinceStart(tick)})
	}
	var y axis
	if intervals, reach := view.Intervals(metric, mostPoints); len(intervals) > 0 {
		y = c.drawIntervals(intervals, reach, x, start)
	} else if low <= high {
		y = c.drawScale(gauge.Thresholds, low, high)
	}
	c.Line, c.Before = polyline(samples, x, y), polyline(before, x, y)
	c.drawMarks(samples, x, y, func(m *history.Measurement) string { return view.Brief(metric, gauge, m) })
	c.Height = c.Bottom + 28
	return c
}

func (c *chart) drawScale(thresholds []view.Threshold, low, high float64) axis {
	for _, threshold := range thresholds {
		low, high = min(low, threshold.Value), max(high, threshold.Value)
	}
	c.Bottom = plotBottom
	y := valueAxis(low, high, plotBottom, plotTop)
	for _, tick := range y.ticks() {
		c.YTicks = append(c.YTicks, label{At: y.place(tick), Text: strconv.FormatFloat(tick, 'g', 7, 64)})
	}
	for _, threshold := range thresholds {
		c.Thresholds = append(c.Thresholds, label{At: y.place(threshold.Value), Text: threshold.Label, Below: threshold.Below})
	}
	return y
}

// drawIntervals draws a comparison's interval as a band that closes in on one side of zero.
func (c *chart) drawIntervals(intervals []view.Interval, reach float64, x axis, start time.Time) axis {
	c.Bottom, c.Caption = plotBottom, intervals[0].Caption()
	y := axis{-reach, reach, plotBottom, plotTop}
	for _, tick := range y.ticks() {
		c.YTicks = append(c.YTicks, label{At: y.place(tick), Text: view.SignedPercent(tick)})
	}
	c.Thresholds = []label{
		{At: y.place(0), Text: "fails once the band is all above"},
		{At: y.place(0), Text: "passes once it is all below", Below: true},
	}
	var lower string
	for _, interval := range intervals {
		at := x.place(interval.Measurement.At.Sub(start).Seconds())
		c.Band, lower = c.Band+point(at, y.place(interval.High)), point(at, y.place(interval.Low))+lower
	}
	c.Band += lower
	return y
}

func polyline(samples []sample, x, y axis) string {
	var points []string
	for _, s := range samples {
		if !math.IsNaN(s.value) {
			points = append(points, point(x.place(s.seconds), y.place(s.value)))
		}
	}
	if len(points) == 1 {
		points = append(points, points[0]) // its round caps make a dot
	}
	return strings.Join(points, "")
}

func (c *chart) drawMarks(samples []sample, x, y axis, brief func(*history.Measurement) string) {
	const longestTitle = 200
	for _, s := range samples {
		m := s.measurement
		mark := mark{X: x.place(s.seconds), Y: c.Bottom, Phase: view.PhaseOf(m)}
		if !math.IsNaN(s.value) {
			if mark.Y = y.place(s.value); len(samples) > mostDotsEach && m.Phase == v1alpha1.PhaseSuccessful {
				continue // the line says it
			}
		}
		mark.Title = fmt.Sprintf("#%d at %s, %s: %s", m.Number, m.At.Format(time.TimeOnly), view.Outcome(m), view.Shorten(brief(m), longestTitle))
		c.Marks = append(c.Marks, mark)
	}
}
