package hold

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/admission"
	"github.com/assay/assay/starter/internal/cached"
	"github.com/assay/assay/starter/internal/control"
	"github.com/assay/assay/starter/internal/rollouts"
)

const (
	reportWorkers = 4
	// reportAfter keeps the moment between a run's creation and its start from counting as a hold.
	reportAfter = 3 * time.Second
	// remindAfter repeats the Event of a long hold, since a cluster keeps Events for an hour by default.
	remindAfter = 15 * time.Minute
)

var heldDesc = prometheus.NewDesc("assay_rollout_held", "A Rollout that the hold keeps on its step, and why.", []string{"namespace", "name", "reason"}, nil)

// reporter says why Rollouts are held, and writes what Argo cannot write meanwhile. It learns both
// from the policy itself, by trying the Rollout's next step as a dry run.
type reporter struct {
	*control.Process
	rollouts, runs cache.SharedIndexInformer
	queue          control.Queue[cache.ObjectName]
	recorder       *kube.Recorder
	keeper         *heartbeatKeeper
	interval       time.Duration
	held           Listener

	mu    sync.Mutex
	holds map[cache.ObjectName]hold
}

type hold struct {
	reason admission.Reason
	// reportedAt is zero until the hold has lasted for reportAfter.
	since, reportedAt time.Time
}

func newReporter(p *control.Process, runs cache.SharedIndexInformer, recorder *kube.Recorder, keeper *heartbeatKeeper, interval time.Duration) *reporter {
	return &reporter{
		Process: p, rollouts: rollouts.NewInformer(p, ""), runs: runs, queue: control.NewQueue[cache.ObjectName](),
		recorder: recorder, keeper: keeper, interval: interval, holds: map[cache.ObjectName]hold{},
	}
}

func (r *reporter) listen() error {
	return errors.Join(
		cached.OnChange(r.rollouts, func(before, after *rollout.Rollout) {
			r.queue.AddAfter(cache.MetaObjectToName(cached.Latest(before, after)), settleTime)
		}),
		cached.OnChange(r.runs, func(before, after *cached.AnalysisRun) {
			owner := control.RolloutOf(cached.Latest(before, after))
			if owner != nil && r.keeper.heartbeat.Load() != nil && (before == nil || after == nil || !after.SaysSameAs(before)) {
				r.queue.AddAfter(cache.NewObjectName(owner.Namespace, owner.Name), settleTime)
			}
		}),
	)
}

func (r *reporter) start(ctx context.Context) {
	r.Tasks.Go(func() { r.rollouts.RunWithContext(ctx) })
	r.queue.Serve(ctx, r.Process, reportWorkers, func(ctx context.Context, name cache.ObjectName) error {
		err := r.handle(ctx, name)
		if err != nil && !apierrors.IsConflict(err) && !errors.Is(ctx.Err(), context.Canceled) {
			r.Logger.Warn("cannot look after a Rollout that may be held; will retry", "rollout", name.String(), "error", err)
		}
		return err
	})
}

func (r *reporter) handle(ctx context.Context, name cache.ObjectName) error {
	release, now := rollout.Release{Rollout: cached.Get[rollout.Rollout](r.rollouts, name)}, time.Now()
	if release.Rollout == nil || !release.Guarded(r.Config.InstanceID) {
		r.report(name, release, admission.Denial{}, now)
		return nil
	}
	// A pause ends and a heartbeat expires with no change to watch for.
	r.queue.AddAfter(name, r.interval)
	heartbeat := r.keeper.heartbeat.Load()
	if heartbeat == nil {
		r.report(name, release, admission.Denial{}, now)
		return nil
	}
	for _, entry := range cached.OwnedBy[cached.AnalysisRun](r.runs, release.UID) {
		release.Runs = append(release.Runs, &entry.AnalysisRun)
	}
	denial, err := r.askPolicy(ctx, release, *heartbeat, now)
	if err != nil {
		return err
	}
	r.report(name, release, denial, now)
	// With --create-runs, assay writes the record in an update of its own.
	if status := release.CatchUp(denial.Reason != "", now); !r.Config.CreateRuns && !reflect.DeepEqual(status, release.Status) {
		return rollouts.WriteStatus(ctx, r.Cluster, release.Rollout, status)
	}
	return nil
}

// askPolicy returns the denial that keeps the Rollout on its step, or an empty one.
func (r *reporter) askPolicy(ctx context.Context, release rollout.Release, heartbeat admission.Heartbeat, now time.Time) (admission.Denial, error) {
	current := release.BackgroundRun()
	allIsWell := current != nil && current.Status.Phase == v1alpha1.PhaseRunning &&
		!run.WaitsForEvidence(current.Status.Message) && heartbeat.VouchesFor(release.UID, now)
	if allIsWell || !release.ReadyToAdvance(now) {
		return admission.Denial{}, nil
	}
	err := rollouts.WriteStatus(ctx, r.Cluster, release.Rollout, release.Advanced(), metav1.DryRunAll)
	if denial, held := admission.DenialOf(err); held {
		return denial, nil
	}
	return admission.Denial{}, err
}

// report keeps the list of holds current, and sends an Event when one begins, changes or ends.
func (r *reporter) report(name cache.ObjectName, release rollout.Release, denial admission.Denial, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	current, wasHeld := r.holds[name]
	reported := !current.reportedAt.IsZero()
	if denial.Reason == "" {
		delete(r.holds, name)
		if reported && release.Rollout != nil {
			r.record(release, run.Event{Reason: "HoldLifted", Message: "assay no longer holds this release"})
		}
		return
	}
	if !wasHeld {
		current.since = now
		r.queue.AddAfter(name, reportAfter)
	}
	if now.Sub(current.since) >= reportAfter && (current.reason != denial.Reason || now.Sub(current.reportedAt) >= remindAfter) {
		current.reason, current.reportedAt = denial.Reason, now
		r.Logger.Info("the release is held", "rollout", name.String(), "reason", denial.Reason, "detail", denial.Detail)
		r.record(release, run.Event{Warning: true, Reason: rollout.ReasonHeld, Message: fmt.Sprintf(
			"assay holds this release (%s): %s. To override, abort it or use promote --full", denial.Reason, denial.Detail)})
		if background := release.BackgroundRun(); background != nil && r.held != nil {
			r.held(background, denial)
		}
	}
	r.holds[name] = current
}

func (r *reporter) record(release rollout.Release, event run.Event) {
	r.recorder.Record(kube.Reference(v1alpha1.KindRollout, release.Namespace, release.Name, release.UID), event)
}

func (r *reporter) Describe(out chan<- *prometheus.Desc) { out <- heldDesc }

func (r *reporter) Collect(out chan<- prometheus.Metric) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, current := range r.holds {
		if !current.reportedAt.IsZero() {
			out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, 1, name.Namespace, name.Name, string(current.reason))
		}
	}
}
