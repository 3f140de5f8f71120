// Package tracker gives each unfinished AnalysisRun a workflow, and keeps the two in step.
// tracker.go reacts to changes of a run. reconcile.go periodically finds what those miss.
package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/backlog"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/temporal/throttle"
	"github.com/assay/assay/starter/internal/cached"
	"github.com/assay/assay/starter/internal/control"
)

const runWorkers = 16

// errTemporalDown ends the handling of a run. The run is queued again when Temporal is back.
var errTemporalDown = errors.New("waiting for Temporal")

// Tracker follows the AnalysisRuns of one informer.
type Tracker struct {
	*control.Process
	// Runs caches *cached.AnalysisRun.
	Runs     cache.SharedIndexInformer
	Launcher *runs.Launcher

	origin       contract.Origin
	workflowType string
	role         Role
	queue        control.Queue[contract.RunRef]
	arrivals     control.Queue[contract.RunRef] // new runs, on their way to queue
	temporal     *temporalHealth
	states       sync.Map // from a run's UID to its *State

	passSeconds  *prometheus.HistogramVec
	failedPasses *prometheus.CounterVec
}

// New returns a tracker that does nothing until Start.
func New(p *control.Process, informer cache.SharedIndexInformer) *Tracker {
	t := &Tracker{Process: p, Runs: informer, origin: contract.Cluster, workflowType: contract.WorkflowAnalysis}
	if p.Config.Shadow {
		t.origin, t.workflowType = contract.Shadow, contract.WorkflowShadow
	}
	t.Launcher = &runs.Launcher{Client: p.Client, TaskQueue: runs.TaskQueue(p.Config.Temporal.TaskQueue, p.Config.Shadow)}
	t.queue, t.arrivals = control.NewQueue[contract.RunRef](), control.NewQueue[contract.RunRef]()
	t.temporal = newTemporalHealth(p, t.queue.Add)
	return t
}

// Start handles runs in the given role until the context ends.
func (t *Tracker) Start(ctx context.Context, role Role) error {
	t.role = role
	if err := t.registerMetrics(); err != nil {
		return err
	}
	t.queue.Serve(ctx, t.Process, runWorkers, t.handle)
	t.arrivals.Serve(ctx, t.Process, startsAtOnce, t.admit)
	t.Tasks.Go(func() { t.temporal.run(ctx) })
	t.Tasks.Go(func() { (&reconciler{Tracker: t}).run(ctx) })
	cached.OnChange(t.Runs, t.changed)
	return nil
}

// changed queues a run that the informer has added, changed or removed.
func (t *Tracker) changed(before, after *cached.AnalysisRun) {
	if before != nil && after != nil && after.NeedsSameAs(before) {
		return
	}
	if before != nil && (after == nil || after.UID != before.UID) {
		t.queue.Add(t.Ref(before))
	}
	if after == nil {
		return
	}
	if after.Open() {
		t.states.LoadOrStore(string(after.UID), newState(after.Object))
	}
	if before == nil && after.Status.Phase == "" {
		t.arrivals.Add(t.Ref(after))
	} else {
		t.queue.Add(t.Ref(after))
	}
}

// handle is one pass over a queued run. An error has it retried.
func (t *Tracker) handle(ctx context.Context, run contract.RunRef) error {
	entry, began := t.entryOf(run), time.Now()
	err := t.sync(ctx, run, entry)
	if errors.Is(err, errTemporalDown) || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	if err != nil && !errors.Is(err, ErrTooEarly) {
		t.temporal.checkRequested.Fire()
		t.Log(run).Warn("cannot handle the run; will retry", "error", err)
		t.failedPasses.WithLabelValues(run.Namespace, run.Name).Inc()
	}
	t.passSeconds.WithLabelValues(run.Namespace, run.Name).Observe(time.Since(began).Seconds())
	if entry == nil {
		t.passSeconds.DeleteLabelValues(run.Namespace, run.Name)
		t.failedPasses.DeleteLabelValues(run.Namespace, run.Name)
	}
	return err
}

// sync does what a run needs now. entry is nil for a run that has left the cache.
func (t *Tracker) sync(ctx context.Context, run contract.RunRef, entry *cached.AnalysisRun) (err error) {
	state := t.stateOf(run)
	switch {
	case entry != nil && entry.Open():
		if state == nil {
			return nil // changed has yet to see this version, and will queue the run again
		}
		if err := t.EnsureWorkflow(ctx, entry, state); err != nil {
			return err
		}
		return t.ForwardTerminate(ctx, entry, state)
	case entry != nil && entry.DeletionTimestamp == nil:
		err = t.role.RunFinished(ctx, entry, state)
	case state != nil:
		_, err = t.CancelIfObsolete(ctx, run)
	default:
		t.role.RunRemoved()
	}
	if err == nil && state != nil {
		t.states.CompareAndDelete(run.UID, state)
	}
	return err
}

// EnsureWorkflow starts the run's workflow, unless it is known to have one.
func (t *Tracker) EnsureWorkflow(ctx context.Context, entry *cached.AnalysisRun, state *State) error {
	first := state.first.Load()
	if state.started() {
		return nil
	}
	return t.startWorkflow(ctx, t.Ref(entry), state, first, cmp.Or(entry.Object, first))
}

func (t *Tracker) startWorkflow(ctx context.Context, run contract.RunRef, state *State, first, latest *unstructured.Unstructured) error {
	ctx, explain := throttle.Watch(ctx)
	reportDelay := func(cause error) {
		if !errors.Is(ctx.Err(), context.Canceled) && !state.delayReported.Swap(true) {
			t.role.StartDelayed(run, explain(cause))
		}
	}
	if outage := t.temporal.waitIfDown(run); outage != nil {
		reportDelay(outage)
		return errTemporalDown
	}
	// Temporal's client retries without telling us, so a slow start is the first sign of an outage.
	slow := time.AfterFunc(control.AnswerTimeout, func() {
		t.temporal.checkRequested.Fire()
		reportDelay(fmt.Errorf("no answer within %v", control.AnswerTimeout))
	})
	err := t.role.StartWorkflow(ctx, first, latest)
	slow.Stop()
	if errors.Is(err, ErrTooEarly) {
		return err
	}
	if err != nil && !errors.Is(err, ErrNoWorkflowNeeded) {
		reportDelay(err)
		return err
	}
	state.needsNoWorkflow.Store(err != nil)
	state.markStarted(time.Now())
	return nil
}

// ForwardTerminate signals the workflow, once, if the run has spec.terminate.
func (t *Tracker) ForwardTerminate(ctx context.Context, entry *cached.AnalysisRun, state *State) error {
	if !entry.Spec.Terminate || state.terminateSent.Load() {
		return nil
	}
	run := t.Ref(entry)
	if err := t.RequireTemporal(run); err != nil {
		return err
	}
	// A missing or closed workflow is left to the reconciler. A new one reads the field from the run.
	err := t.SignalUrgently(ctx, run, contract.SignalTerminate, nil)
	if err != nil && !runs.IsNotFound(err) {
		return err
	}
	state.terminateSent.Store(true)
	return nil
}

// SignalUrgently sends a signal that must not wait behind the measurements of an overloaded worker.
func (t *Tracker) SignalUrgently(ctx context.Context, run contract.RunRef, signal string, payload any) error {
	id := t.role.WorkflowID(run)
	backlog.Hurry(ctx, t.Client, t.TemporalNamespace, id)
	return t.Client.SignalWorkflow(ctx, id, "", signal, payload)
}

// CancelIfObsolete cancels the workflow of a run that was deleted, or that someone else has finished.
// It asks the API server first, since a change of label also removes a run from the cache.
// If the workflow is still needed, it returns the run.
func (t *Tracker) CancelIfObsolete(ctx context.Context, run contract.RunRef) (*v1alpha1.AnalysisRun, error) {
	if err := t.RequireTemporal(run); err != nil {
		return nil, err
	}
	live, err := t.Cluster.GetRun(ctx, run)
	reason := "its run is gone"
	switch {
	case errors.Is(err, kube.ErrGone):
	case err != nil:
		return nil, err
	case t.role.Overruled(live):
		reason = "someone else has finished its run"
	default:
		return live, nil
	}
	if err = t.Client.CancelWorkflow(ctx, t.role.WorkflowID(run), ""); err == nil {
		t.Log(run).Info("cancelled the workflow, because " + reason)
	} else if !runs.IsNotFound(err) {
		return nil, err
	}
	t.role.RunRemoved()
	return nil, nil
}

// RequireTemporal fails during an outage. A Role that returns that error is called again when it ends.
func (t *Tracker) RequireTemporal(run contract.RunRef) error {
	if t.temporal.waitIfDown(run) != nil {
		return errTemporalDown
	}
	return nil
}

// TemporalReachable reports whether Temporal answered the latest check.
func (t *Tracker) TemporalReachable() bool { return t.temporal.reachable.Load() }

// RequeueAfter has the run handled again after a wait.
func (t *Tracker) RequeueAfter(run contract.RunRef, wait time.Duration) { t.queue.AddAfter(run, wait) }

// Ref identifies a run by origin, namespace, name and UID alone, so that it can be a map key.
func (t *Tracker) Ref(run metav1.Object) contract.RunRef {
	return contract.RunRef{Origin: t.origin, Namespace: run.GetNamespace(), Name: run.GetName(), UID: string(run.GetUID())}
}

// Log returns a logger that names the run and its workflow.
func (t *Tracker) Log(run contract.RunRef) *slog.Logger {
	return t.Logger.With("run", run.Namespace+"/"+run.Name, "workflow_id", t.role.WorkflowID(run))
}

// WorkflowURL returns the workflow's page in the Temporal UI, or "" if no UI is configured.
func (t *Tracker) WorkflowURL(run contract.RunRef) string {
	return runs.Link(t.Config.UIURL, t.TemporalNamespace, t.role.WorkflowID(run))
}

// entryOf returns nil for a run that has left the cache, even if another now has its name.
func (t *Tracker) entryOf(run contract.RunRef) *cached.AnalysisRun {
	entry := cached.Get[cached.AnalysisRun](t.Runs, cache.NewObjectName(run.Namespace, run.Name))
	if entry == nil || string(entry.UID) != run.UID {
		return nil
	}
	return entry
}

func (t *Tracker) stateOf(run contract.RunRef) *State {
	found, _ := t.states.Load(run.UID)
	state, _ := found.(*State)
	return state
}
