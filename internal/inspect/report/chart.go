package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
)

// A chart's heights, in pixels. Its widths are in percent, so that it fits any screen without scaling its text.
const (
	plotTop             = 12
	tallPlot, shortPlot = 200, 110
	stripHeight         = 26
	textHeight          = 15
)

// chart is numbers over time, ready to be drawn as SVG.
type chart struct {
	Title, Caption string
	// Bottom is where the scale ends. Strip is the row below it for measurements with no number, or zero.
	Bottom, Strip  float64
	XTicks, YTicks []label
	Thresholds     []threshold
	Lines          []line
	Band           string
	Marks          []mark

	start time.Time
	x, y  axis
}

type label struct {
	At   float64
	Text string
}

type threshold struct {
	label
	TextAt float64
}

type line struct{ Class, Legend, Points string }

type mark struct {
	X, Y  float64
	Phase v1alpha1.Phase
	Title string
}

// sample is a place in time and value. The value is NaN where there is none.
type sample struct{ seconds, value float64 }

// newChart begins a chart whose time axis spans the run, and the other run if there is one, each from its own start.
func newChart(record, other *history.Record) *chart {
	c := &chart{start: record.StartedAt, x: axis{0, max(span(record), span(other), 1) * 1.02, 0, 100}}
	c.XTicks, c.Caption = c.x.timeLabels(c.start)
	return c
}

func span(record *history.Record) (seconds float64) {
	if record == nil {
		return 0
	}
	for i := range record.Metrics {
		if last := record.Metrics[i].Last(); last != nil {
			seconds = max(seconds, last.At.Sub(record.StartedAt).Seconds())
		}
	}
	return max(seconds, record.CompletedAt.Sub(record.StartedAt).Seconds())
}

// Axis is where the time axis lies.
func (c *chart) Axis() float64 { return max(c.Bottom, c.Strip+stripHeight/2) }

// Height includes the labels of the time axis.
func (c *chart) Height() float64 { return c.Axis() + 28 }

// ScaleWidth leaves room for the longest label of the scale.
func (c *chart) ScaleWidth() int {
	const characterWidth, gap, narrowest = 8, 12, 5
	if len(c.YTicks) == 0 {
		return gap
	}
	longest := narrowest
	for _, tick := range c.YTicks {
		longest = max(longest, utf8.RuneCountInString(tick.Text))
	}
	return longest*characterWidth + gap
}

func (c *chart) drawScale(y axis, write func(float64) string) {
	c.y, c.Bottom = y, y.from
	for _, tick := range y.ticks() {
		c.YTicks = append(c.YTicks, label{At: y.place(tick), Text: write(tick)})
	}
}

// tickText drops the noise that multiplying a step leaves in the last digits.
func tickText(tick float64) string {
	const cleanDigits = 13
	return strconv.FormatFloat(tick, 'g', cleanDigits, 64)
}

// drawThresholds keeps the labels apart, where two thresholds lie close together.
func (c *chart) drawThresholds(thresholds []view.Threshold) {
	for _, t := range thresholds {
		at := c.y.place(t.Value)
		drawn := threshold{label{at, t.Label}, at - 6}
		if t.Below {
			drawn.TextAt = at + textHeight
		}
		c.Thresholds = append(c.Thresholds, drawn)
	}
	slices.SortStableFunc(c.Thresholds, func(a, b threshold) int { return cmp.Compare(a.TextAt, b.TextAt) })
	for i := 1; i < len(c.Thresholds); i++ {
		c.Thresholds[i].TextAt = max(c.Thresholds[i].TextAt, c.Thresholds[i-1].TextAt+textHeight)
	}
	if len(c.Thresholds) > 0 {
		c.Bottom = max(c.Bottom, c.Thresholds[len(c.Thresholds)-1].TextAt+4)
	}
}

func (c *chart) drawLine(class, legend string, samples []sample) {
	var points []string
	for _, s := range samples {
		if !math.IsNaN(s.value) {
			points = append(points, point(c.x.place(s.seconds), c.y.place(s.value)))
		}
	}
	if len(points) == 1 {
		points = append(points, points[0]) // its round caps make a dot
	}
	if len(points) > 0 {
		c.Lines = append(c.Lines, line{class, legend, strings.Join(points, "")})
	}
}

// drawMark puts a measurement with no number below the scale, where it cannot be taken for one.
func (c *chart) drawMark(s sample, phase v1alpha1.Phase, title string) {
	drawn := mark{X: c.x.place(s.seconds), Phase: phase, Title: title}
	if math.IsNaN(s.value) {
		c.Strip = c.Bottom + stripHeight
		if len(c.YTicks) == 0 {
			c.Strip = stripHeight / 2
		}
		drawn.Y = c.Strip
	} else {
		drawn.Y = c.y.place(s.value)
	}
	c.Marks = append(c.Marks, drawn)
}

func (c *chart) seconds(m *history.Measurement) float64 { return m.At.Sub(c.start).Seconds() }
