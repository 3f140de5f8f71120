package hold

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/admission"
)

const (
	// reportAfter keeps the moment between a run's creation and its start from counting as a hold.
	reportAfter = 3 * time.Second
	// reportLastLookAfter does the same for the last look, which every verified release waits for.
	reportLastLookAfter = 20 * time.Second
	// updateAfter is the least time between two Events that differ only in their detail.
	updateAfter = 20 * time.Second
	// remindAfter repeats the Event of a long hold, since a cluster keeps Events for an hour by default.
	remindAfter = 15 * time.Minute
)

var heldDesc = prometheus.NewDesc("assay_rollout_held", "A Rollout that the hold keeps on its step, and why.", []string{"namespace", "name", "reason"}, nil)

// reporter says why Rollouts are held: in Events, the log, a metric and to its listener.
type reporter struct {
	logger   *slog.Logger
	record   func(*corev1.ObjectReference, ...run.Event)
	listener Listener

	mu    sync.Mutex
	holds map[cache.ObjectName]hold
}

type hold struct {
	// reported is the denial of the latest Event.
	reported admission.Denial
	// reportedAt is zero until the hold has lasted long enough to report.
	since, reportedAt time.Time
}

// report keeps the list of holds current, and sends an Event when one begins, changes or ends.
// It returns how soon to call again for a hold that is too young to report.
func (r *reporter) report(name cache.ObjectName, held *rollout.Rollout, holding *v1alpha1.AnalysisRun, denial admission.Denial, now time.Time) (wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	current, wasHeld := r.holds[name]
	reported := !current.reportedAt.IsZero()
	if denial.Reason == "" {
		delete(r.holds, name)
		if reported && held != nil {
			r.send(held, run.Event{Reason: "HoldLifted", Message: "assay no longer holds this release"})
		}
		return 0
	}
	if !wasHeld {
		current.since = now
	}
	grace := reportAfter
	if denial.Reason == admission.ReasonLastLook {
		grace = reportLastLookAfter
	}
	if wait = grace - now.Sub(current.since); wait <= 0 && current.isNews(denial, now) {
		current.reported, current.reportedAt = denial, now
		r.logger.Info("the release is held", "rollout", name.String(), "reason", denial.Reason, "detail", denial.Detail)
		r.send(held, run.Event{Warning: true, Reason: rollout.ReasonHeld, Message: fmt.Sprintf(
			"assay holds this release (%s): %s. To override, abort it or use promote --full", denial.Reason, denial.Detail)})
		if holding != nil && r.listener != nil {
			r.listener(holding, denial)
		}
	}
	r.holds[name] = current
	return max(wait, 0)
}

// isNews reports whether a denial deserves another Event. A count that has gone up does not.
func (h hold) isNews(denial admission.Denial, now time.Time) bool {
	words := func(detail string) string { return strings.Join(strings.FieldsFunc(detail, unicode.IsDigit), "") }
	age := now.Sub(h.reportedAt)
	return denial.Reason != h.reported.Reason || age >= remindAfter || (age >= updateAfter && words(denial.Detail) != words(h.reported.Detail))
}

func (r *reporter) send(held *rollout.Rollout, event run.Event) {
	r.record(kube.Reference(v1alpha1.KindRollout, held.Namespace, held.Name, held.UID), event)
}

func (r *reporter) Describe(out chan<- *prometheus.Desc) { out <- heldDesc }

func (r *reporter) Collect(out chan<- prometheus.Metric) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, current := range r.holds {
		if !current.reportedAt.IsZero() {
			out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, 1, name.Namespace, name.Name, string(current.reported.Reason))
		}
	}
}
