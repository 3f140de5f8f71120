package report

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// axis maps the values from low to high onto the coordinates from one end to the other.
type axis struct{ low, high, from, to float64 }

// place keeps a value beyond the axis at its end.
func (a axis) place(value float64) float64 {
	share := (min(max(value, a.low), a.high) - a.low) / (a.high - a.low)
	return math.Round((a.from+share*(a.to-a.from))*100) / 100
}

// valueAxis spans the numbers with a margin. It starts at zero unless that would flatten them.
func valueAxis(low, high, from, to float64) axis {
	if low > 0 && low < high*2/3 {
		low = 0
	}
	margin := (high - low) / 10
	if margin <= math.Abs(high)/1e11 {
		margin = max(math.Abs(high)/10, 1e-9)
		if high == 0 {
			margin = 1
		}
	}
	if low != 0 {
		low -= margin
	}
	return axis{low, high + margin, from, to}
}

// ticks returns a few round values on the axis.
func (a axis) ticks() []float64 {
	const pixelsEach = 36
	rough := (a.high - a.low) / math.Floor(math.Abs(a.to-a.from)/pixelsEach)
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor >= rough {
			return a.multiples(step * factor)
		}
	}
	return nil
}

// timeLabels labels an axis of the seconds since a start. One of several days gets dates.
func (a axis) timeLabels(start time.Time) (labels []label, caption string) {
	const wanted, minute, hour, day = 8, 60, 3600, 86400
	rough := (a.high - a.low) / wanted
	for _, step := range []float64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 30 * minute, hour, 3 * hour, 6 * hour} {
		if step >= rough {
			for _, tick := range a.multiples(step) {
				labels = append(labels, label{At: a.place(tick), Text: sinceStart(tick)})
			}
			return labels, "Time since the run's start."
		}
	}
	firstMidnight := start.Add(24*time.Hour - 1).Truncate(24 * time.Hour).UTC()
	for _, tick := range a.multiples(math.Ceil(rough/day) * day) {
		if at := tick + firstMidnight.Sub(start).Seconds(); at <= a.high {
			labels = append(labels, label{At: a.place(at), Text: firstMidnight.AddDate(0, 0, int(tick/day)).Format("Jan 2")})
		}
	}
	return labels, "Each date marks its midnight, UTC."
}

func (a axis) multiples(step float64) []float64 {
	var values []float64
	for i := int(math.Ceil(a.low / step)); float64(i)*step <= a.high; i++ {
		values = append(values, float64(i)*step)
	}
	return values
}

// sinceStart writes seconds as 45s, 2m or 1h30m.
func sinceStart(seconds float64) string {
	text := (time.Duration(seconds) * time.Second).String()
	return strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1)
}

func point(x, y float64) string { return fmt.Sprintf("%g,%g ", x, y) }
