package run

import (
	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/text/plaintext"
)

// grow notes that the status may have become larger, and keeps it within its budget, so that a
// verdict always lands: values are shortened, then old measurements dropped. Counters stay.
func (r *Run) grow(bytes int) {
	budget := r.plan.StatusBudget
	if r.size += bytes; r.size <= budget {
		return
	}
	// The margins keep a run near its budget from measuring its status at every step.
	if r.fits(budget * 95 / 100) {
		return
	}
	target := budget * 85 / 100
	lengths := []int{1024, 256, 64}
	for _, length := range lengths {
		if r.shorten(length, false); r.fits(target) {
			return
		}
	}
	for r.dropOldest() {
		if r.fits(target) {
			return
		}
	}
	for _, length := range append(lengths, 16) {
		if r.shorten(length, true); r.fits(target) {
			return
		}
	}
}

func (r *Run) fits(budget int) bool {
	const countersToCome = 160 // per result, which omits a counter until it is above zero
	r.size = jsonvalue.Size(r.state.Status) + countersToCome*len(r.state.Status.MetricResults)
	return r.size <= budget
}

// shorten cuts the texts of old measurements, and with all set, those of the latest and of results too.
func (r *Run) shorten(length int, all bool) {
	for i := range r.state.Status.MetricResults {
		result := &r.state.Status.MetricResults[i]
		measurements := result.Measurements
		if all {
			result.Message, result.Metadata = plaintext.Cut(result.Message, length), shortenMetadata(result.Metadata, length)
		} else if len(measurements) > 0 {
			measurements = measurements[:len(measurements)-1]
		}
		for j := range measurements {
			shortenMeasurement(&measurements[j], length)
		}
	}
}

func shortenMeasurement(m *v1alpha1.Measurement, length int) {
	m.Value, m.Message = jsonvalue.Cut(m.Value, length), plaintext.Cut(m.Message, length)
	if m.FinishedAt != nil { // a plugin's state lives there until it finishes
		m.Metadata = shortenMetadata(m.Metadata, length)
	}
}

func shortenMetadata(metadata map[string]string, length int) map[string]string {
	return plan.MapMetadata(metadata, func(value string) string { return jsonvalue.Cut(value, length) })
}

// dropOldest drops the older quarter of the longest lists, and reports whether any was left to drop.
func (r *Run) dropOldest() bool {
	longest := 0
	for _, m := range r.metrics {
		longest = max(longest, len(m.counters().Measurements))
	}
	if longest <= 1 {
		return false
	}
	for _, m := range r.metrics {
		r.trim(m, longest*3/4)
	}
	return true
}
