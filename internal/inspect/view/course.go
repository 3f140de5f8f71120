package view

import (
	"math"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/inspect/brief"
	"github.com/assay/assay/internal/inspect/history"
)

// conditions says what a measurement's conditions compared.
var conditions = judge.New()

// Course is how one value went over a metric's measurements.
type Course struct {
	// Subject is how the conditions name the value, such as result.p99. It is empty if they name none.
	Subject    string
	Thresholds []Threshold
	Points     []Point
}

// Threshold is a number that a condition compares a value with.
type Threshold struct {
	Value float64
	// Label is such as "succeeds < 0.05".
	Label string
	// Below says that the label speaks of the values under the threshold.
	Below bool
}

// Point is one measurement in a course.
type Point struct {
	Measurement *history.Measurement
	// Number is NaN if the measurement has none.
	Number float64
	// Phase is the measurement's, or Pending if that does not rest on this value.
	Phase v1alpha1.Phase
	// Untested says that the conditions were settled before they came to this value.
	Untested bool
}

// Courses returns a course for each value that a metric's conditions read, and at least one. The
// first is the one that last decided against a measurement. Each has at most so many points.
func Courses(metric *history.Metric, limit int) []Course {
	const mostCourses = 4
	shown := Thin(metric.Measurements, limit)
	compared := make([][]judge.Comparison, len(shown))
	for i := range shown {
		compared[i] = conditions.Comparisons(&metric.Plan, shown[i].Measurement)
	}
	subjects := subjectsOf(shown, compared)
	if len(subjects) == 0 {
		return []Course{plainCourse(metric, shown)}
	}
	var courses []Course
	for _, subject := range subjects[:min(len(subjects), mostCourses)] {
		course, about := Course{Subject: subject}, make([][]judge.Comparison, len(shown))
		for i := range shown {
			about[i] = slices.DeleteFunc(slices.Clone(compared[i]), func(c judge.Comparison) bool { return c.Subject != subject })
			point := pointOf(&shown[i], about[i])
			point.Untested = len(about[i]) == 0 && len(compared[i]) > 0
			course.Points = append(course.Points, point)
		}
		course.Thresholds = steadyThresholds(about)
		courses = append(courses, course)
	}
	return courses
}

// subjectsOf lists the values that decided against a measurement, the latest first, and then the other numbers.
func subjectsOf(shown []history.Measurement, compared [][]judge.Comparison) (subjects []string) {
	for _, culprits := range []bool{true, false} {
		for i := range slices.Backward(shown) {
			for _, c := range compared[i] {
				_, wanted := c.Number()
				if culprits {
					wanted = c.Decided && isTrouble(&shown[i])
				}
				if wanted && !slices.Contains(subjects, c.Subject) {
					subjects = append(subjects, c.Subject)
				}
			}
		}
	}
	return subjects
}

func pointOf(m *history.Measurement, about []judge.Comparison) Point {
	point := Point{Measurement: m, Number: math.NaN(), Phase: PhaseOf(m)}
	if len(about) == 0 {
		return point
	}
	deciding := slices.IndexFunc(about, func(c judge.Comparison) bool { return c.Decided })
	if deciding < 0 {
		point.Phase, deciding = v1alpha1.PhasePending, 0
	}
	if number, numeric := about[deciding].Number(); numeric && drawable(number) {
		point.Number = number
	}
	return point
}

// plainCourse is for a metric with no conditions to go by. A comparison's numbers are its estimates.
func plainCourse(metric *history.Metric, shown []history.Measurement) (course Course) {
	for i := range shown {
		point := pointOf(&shown[i], nil)
		if interval, compared := IntervalOf(metric, &shown[i]); compared {
			point.Number = interval.Excess
		} else if number, numeric := brief.Number(shown[i].Value); numeric && drawable(number) && !hasReports(&shown[i]) {
			point.Number = number
		}
		course.Points = append(course.Points, point)
	}
	return course
}

// drawable reports whether a chart's range can hold the number without overflowing.
func drawable(number float64) bool { return math.Abs(number) < 1e150 }

// steadyThresholds leaves out a bound that differs between measurements, such as an earlier result.
func steadyThresholds(about [][]judge.Comparison) (thresholds []Threshold) {
	var seen []judge.Comparison
	for _, c := range slices.Concat(about...) {
		sameTest := func(other judge.Comparison) bool { return other.Failure == c.Failure && other.Operator == c.Operator }
		sameBound := func(other judge.Comparison) bool { return sameTest(other) && other.Bound == c.Bound }
		bound, numeric := c.Threshold()
		if !numeric || !drawable(bound) || slices.ContainsFunc(seen, sameBound) {
			continue
		}
		seen = append(seen, c)
		moved := func(tests []judge.Comparison) bool {
			return slices.ContainsFunc(tests, sameTest) && !slices.ContainsFunc(tests, sameBound)
		}
		if verb := "succeeds "; !slices.ContainsFunc(about, moved) {
			if c.Failure {
				verb = "fails "
			}
			thresholds = append(thresholds, Threshold{Value: bound, Label: verb + c.Operator + " " + c.Bound, Below: strings.HasPrefix(c.Operator, "<")})
		}
	}
	return thresholds
}

// Range spans a course's numbers and thresholds. Low is above high if it has no number.
func (c Course) Range() (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, point := range c.Points {
		if !math.IsNaN(point.Number) {
			low, high = min(low, point.Number), max(high, point.Number)
		}
	}
	for i := 0; i < len(c.Thresholds) && low <= high; i++ {
		low, high = min(low, c.Thresholds[i].Value), max(high, c.Thresholds[i].Value)
	}
	return low, high
}
