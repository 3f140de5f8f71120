package tracker

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/starter/internal/cached"
)

var objectLabels = []string{"namespace", "name"}

func (t *Tracker) registerMetrics() error {
	return t.Register(t.passes.seconds, t.passes.failures,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "assay_starter_temporal_up", Help: "1 while Temporal answers the starter."},
			func() float64 {
				if t.TemporalReachable() {
					return 1
				}
				return 0
			}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "assay_runs_waiting", Help: "Unfinished runs that have no workflow yet."},
			t.countWaiting),
	)
}

func (t *Tracker) countWaiting() (count float64) {
	for _, entry := range cached.All[cached.AnalysisRun](t.Runs) {
		if state := t.stateOf(t.Ref(entry)); entry.Open() && !entry.HasWorkflow() && state != nil && !state.started() {
			count++
		}
	}
	return count
}

// passMetrics time and count the starter's passes over each run.
type passMetrics struct {
	seconds  *prometheus.HistogramVec
	failures *prometheus.CounterVec
}

func newPassMetrics() *passMetrics {
	return &passMetrics{
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "analysis_run_reconcile", Help: "Seconds that a pass of the starter over a run took.",
			Buckets: []float64{0.01, 0.15, 0.25, 0.5, 1},
		}, objectLabels),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "analysis_run_reconcile_error", Help: "Passes of the starter over a run that failed.",
		}, objectLabels),
	}
}

func (m *passMetrics) observe(run contract.RunRef, took time.Duration, err error) {
	m.seconds.WithLabelValues(run.Namespace, run.Name).Observe(took.Seconds())
	if err != nil {
		m.failures.WithLabelValues(run.Namespace, run.Name).Inc()
	}
}

func (m *passMetrics) forget(run contract.RunRef) {
	m.seconds.DeleteLabelValues(run.Namespace, run.Name)
	m.failures.DeleteLabelValues(run.Namespace, run.Name)
}
