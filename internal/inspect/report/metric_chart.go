package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/text/plaintext"
)

const mostPoints, mostDotsEach, longestTitle = 400, 40, 200

// metricCharts draws each number that a metric's conditions read, beside that of the previous run.
func metricCharts(entry Entry, metric *history.Metric) []*chart {
	if len(metric.Measurements) == 0 || metric.Plan.Kind == plan.KindApproval {
		return nil
	}
	var earlier []view.Course
	var previous *history.Record
	if before := entry.earlier(metric); before != nil {
		earlier, previous = view.Courses(before, mostPoints), entry.Previous
	}
	var charts []*chart
	courses := view.Courses(metric, mostPoints)
	for _, course := range courses {
		var before view.Course
		if i := slices.IndexFunc(earlier, func(c view.Course) bool { return c.Subject == course.Subject }); i >= 0 {
			before.Points = earlier[i].Points
		}
		c := newChart(entry.Record, previous)
		if len(courses) > 1 || strings.Trim(course.Subject, "[0*]") != "result" {
			c.Title = plaintext.Line(course.Subject)
		}
		low, high := course.Range()
		if intervals, reach := view.Intervals(metric, mostPoints); len(intervals) > 0 {
			c.drawIntervals(intervals, reach)
		} else if low <= high {
			height := float64(tallPlot)
			if len(courses) > 1 {
				height = shortPlot
			}
			lowBefore, highBefore := before.Range()
			c.drawScale(valueAxis(min(low, lowBefore), max(high, highBefore), plotTop+height, plotTop), tickText)
			c.drawThresholds(course.Thresholds)
		}
		if len(c.YTicks) > 0 && previous != nil {
			c.drawLine("before", "Previous run, "+plaintext.Line(entry.previousName()), samplesOf(previous, before))
		}
		samples := samplesOf(entry.Record, course)
		c.drawLine("line", "", samples)
		for i, p := range course.Points {
			if m := p.Measurement; !p.Untested && (len(samples) <= mostDotsEach || p.Phase != v1alpha1.PhaseSuccessful || math.IsNaN(p.Number)) {
				title := fmt.Sprintf("#%d at %s, %s: %s", m.Number, view.Clock(entry.Record, m.At), view.Outcome(m), view.Brief(metric, m, longestTitle))
				c.drawMark(samples[i], p.Phase, title)
			}
		}
		if len(charts) < len(courses)-1 {
			c.Caption = ""
		}
		charts = append(charts, c)
	}
	return charts
}

func samplesOf(record *history.Record, course view.Course) []sample {
	samples := make([]sample, len(course.Points))
	for i, p := range course.Points {
		samples[i] = sample{p.Measurement.At.Sub(record.StartedAt).Seconds(), p.Number}
	}
	return samples
}

// drawIntervals draws a comparison's interval as a band that closes in on one side of zero.
func (c *chart) drawIntervals(intervals []view.Interval, reach float64) {
	c.Caption = intervals[0].Caption() + ". " + c.Caption
	c.drawScale(axis{-reach, reach, plotTop + tallPlot, plotTop}, view.SignedPercent)
	c.drawThresholds([]view.Threshold{{Label: "fails once the band is all above"}, {Label: "passes once it is all below", Below: true}})
	var lower string
	for _, interval := range intervals {
		at := c.x.place(c.seconds(interval.Measurement))
		c.Band, lower = c.Band+point(at, c.y.place(interval.High)), point(at, c.y.place(interval.Low))+lower
	}
	c.Band += lower
}
