package history

import (
	"slices"
	"sync/atomic"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/kube/joblog"
)

// mostLogBytes bounds the packed Job logs that a record holds. Past it the oldest are left out.
const mostLogBytes = 8 << 20

// packedLog is shared by all copies of its measurement.
type packedLog struct{ data atomic.Pointer[[]byte] }

// logBudget keeps a ledger's logs within mostLogBytes.
type logBudget struct {
	kept  []*packedLog
	bytes int
}

func (b *logBudget) keep(data []byte) *packedLog {
	if len(data) == 0 {
		return nil
	}
	log := &packedLog{}
	log.data.Store(&data)
	b.kept, b.bytes = append(b.kept, log), b.bytes+len(data)
	for b.bytes > mostLogBytes {
		b.bytes -= len(*b.kept[0].data.Swap(nil))
		b.kept = b.kept[1:]
	}
	return log
}

// HasWholeLog reports whether the history kept more of the measurement's Job log than the status does.
func (m *Measurement) HasWholeLog() bool { return m.log != nil && m.log.data.Load() != nil }

// JobLog returns as much of the measurement's Job log as is known.
func (m *Measurement) JobLog() string {
	if m.log != nil {
		if data := m.log.data.Load(); data != nil {
			return joblog.Unpack(*data)
		}
	}
	return m.Metadata[plan.KeyJobLog]
}

// JobName returns the name of the measurement's Job, if it has one.
func (m *Measurement) JobName() string { return m.Metadata[plan.KeyJobName] }

// MeasurementOfJob returns the measurement that a Job took, or nil.
func (r *Record) MeasurementOfJob(name string) *Measurement {
	for _, metric := range r.Metrics {
		if i := slices.IndexFunc(metric.Measurements, func(m Measurement) bool { return m.JobName() == name }); i >= 0 && name != "" {
			return &metric.Measurements[i]
		}
	}
	return nil
}
