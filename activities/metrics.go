package activities

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

type metrics struct {
	lateness     prometheus.Histogram
	duration     *prometheus.HistogramVec
	measurements *prometheus.CounterVec
	statusWrites *prometheus.CounterVec
}

// newMetrics registers the worker's series. With a nil registerer they go nowhere.
func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	seconds := []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}
	return &metrics{
		lateness: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "assay_measurement_lateness_seconds", Help: "How long after it was due a measurement began.", Buckets: seconds,
		}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "assay_provider_duration_seconds", Help: "How long a provider took to answer.", Buckets: seconds,
		}, []string{"provider"}),
		measurements: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "assay_measurements_total", Help: "Finished measurements.",
		}, []string{"provider", "phase"}),
		statusWrites: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "assay_status_writes_total", Help: "Writes of an AnalysisRun's status, urgent or routine.",
		}, []string{"kind"}),
	}
}

func (m *metrics) observe(request contract.MeasurementRequest, began time.Time, outcome run.Outcome) {
	task := request.Task
	provider := string(task.Metric.Kind)
	if task.Op == run.OpStart && !request.Due.IsZero() {
		m.lateness.Observe(max(began.Sub(request.Due), 0).Seconds())
	}
	// Waiting for a Job is not latency.
	if task.Op != run.OpResume || !task.Metric.Kind.Awaited() {
		m.duration.WithLabelValues(provider).Observe(outcome.Took.Seconds())
	}
	if measurement := outcome.Measurement; measurement != nil && measurement.Phase.Final() {
		m.measurements.WithLabelValues(provider, string(measurement.Phase)).Inc()
	}
}
