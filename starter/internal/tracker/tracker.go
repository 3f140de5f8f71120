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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube"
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
	Runs cache.SharedIndexInformer

	role     Role
	queue    control.Queue[contract.RunRef]
	arrivals control.Queue[contract.RunRef] // new runs, on their way to queue
	temporal *temporalHealth
	passes   *passMetrics
	states   sync.Map // from a run's UID to its *State
}

// New returns a tracker that does nothing until Start.
func New(p *control.Process, informer cache.SharedIndexInformer) *Tracker {
	w := &Tracker{Process: p, Runs: informer, passes: newPassMetrics()}
	w.queue, w.arrivals = control.NewQueue[contract.RunRef](), control.NewQueue[contract.RunRef]()
	w.temporal = newTemporalHealth(p, w.queue.Add)
	return w
}

// Start handles runs in the given role until the context ends.
func (w *Tracker) Start(ctx context.Context, role Role) error {
	w.role = role
	if err := w.registerMetrics(); err != nil {
		return err
	}
	w.queue.Serve(ctx, w.Process, runWorkers, w.handle)
	w.arrivals.Serve(ctx, w.Process, startsAtOnce, w.admit)
	w.Tasks.Go(func() { w.temporal.run(ctx) })
	w.Tasks.Go(func() { (&reconciler{Tracker: w}).run(ctx) })
	return cached.OnChange(w.Runs, w.changed)
}

// changed queues a run that the informer has added, changed or removed.
func (w *Tracker) changed(before, after *cached.AnalysisRun) {
	if before != nil && after != nil && after.NeedsSameAs(before) {
		return
	}
	if before != nil && (after == nil || after.UID != before.UID) {
		w.queue.Add(w.Ref(before))
	}
	if after == nil {
		return
	}
	if after.Open() {
		w.states.LoadOrStore(string(after.UID), newState(after.Object))
	}
	if before == nil && after.Status.Phase == "" {
		w.arrivals.Add(w.Ref(after))
	} else {
		w.queue.Add(w.Ref(after))
	}
}

// handle is one pass over a queued run. An error has it retried.
func (w *Tracker) handle(ctx context.Context, run contract.RunRef) error {
	entry, began := w.entryOf(run), time.Now()
	err := w.sync(ctx, run, entry)
	if errors.Is(err, errTemporalDown) || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	if err != nil {
		w.temporal.checkRequested.Fire()
		w.Log(run).Warn("cannot handle the run; will retry", "error", err)
	}
	if entry == nil {
		w.passes.forget(run)
	} else {
		w.passes.observe(run, time.Since(began), err)
	}
	return err
}

// sync does what a run needs now. entry is nil for a run that has left the cache.
func (w *Tracker) sync(ctx context.Context, run contract.RunRef, entry *cached.AnalysisRun) (err error) {
	state := w.stateOf(run)
	switch {
	case entry != nil && entry.Open():
		if state == nil {
			return nil // changed has yet to see this version, and will queue the run again
		}
		if err := w.EnsureWorkflow(ctx, entry, state); err != nil {
			return err
		}
		return w.ForwardTerminate(ctx, entry, state)
	case entry != nil && entry.DeletionTimestamp == nil:
		err = w.role.RunFinished(ctx, entry, state)
	case state != nil:
		_, err = w.CancelIfObsolete(ctx, run)
	default:
		w.role.RunRemoved()
	}
	if err == nil && state != nil {
		w.states.CompareAndDelete(run.UID, state)
	}
	return err
}

// EnsureWorkflow starts the run's workflow, unless it is known to have one.
func (w *Tracker) EnsureWorkflow(ctx context.Context, entry *cached.AnalysisRun, state *State) error {
	first := state.first.Load()
	if state.started() {
		return nil
	}
	return w.startWorkflow(ctx, w.Ref(entry), state, first, cmp.Or(entry.Object, first))
}

func (w *Tracker) startWorkflow(ctx context.Context, run contract.RunRef, state *State, first, latest *unstructured.Unstructured) error {
	ctx, watcher := throttle.Watch(ctx)
	reportDelay := func(cause error) {
		if !errors.Is(ctx.Err(), context.Canceled) && !state.delayReported.Swap(true) {
			w.role.StartDelayed(run, watcher.Explain(cause))
		}
	}
	if outage := w.temporal.waitIfDown(run); outage != nil {
		reportDelay(outage)
		return errTemporalDown
	}
	// Temporal's client retries without telling us, so a slow start is the first sign of an outage.
	slow := time.AfterFunc(control.AnswerTimeout, func() {
		w.temporal.checkRequested.Fire()
		reportDelay(fmt.Errorf("no answer within %v", control.AnswerTimeout))
	})
	err := w.role.StartWorkflow(ctx, first, latest)
	slow.Stop()
	if err != nil && !errors.Is(err, ErrNoWorkflowNeeded) {
		reportDelay(err)
		return err
	}
	state.needsNoWorkflow.Store(err != nil)
	state.markStarted(time.Now())
	return nil
}

// ForwardTerminate signals the workflow, once, if the run has spec.terminate.
func (w *Tracker) ForwardTerminate(ctx context.Context, entry *cached.AnalysisRun, state *State) error {
	if !entry.Spec.Terminate || state.terminateSent.Load() {
		return nil
	}
	run := w.Ref(entry)
	if err := w.RequireTemporal(run); err != nil {
		return err
	}
	// A missing or closed workflow is left to the reconciler. A new one reads the field from the run.
	err := w.Client.SignalWorkflow(ctx, w.role.WorkflowID(run), "", contract.SignalTerminate, nil)
	if err != nil && !runs.IsNotFound(err) {
		return err
	}
	state.terminateSent.Store(true)
	return nil
}

// CancelIfObsolete cancels the workflow of a run that was deleted, or that someone else has finished.
// It asks the API server first, since a change of label also removes a run from the cache.
// If the workflow is still needed, it returns the run.
func (w *Tracker) CancelIfObsolete(ctx context.Context, run contract.RunRef) (*v1alpha1.AnalysisRun, error) {
	if err := w.RequireTemporal(run); err != nil {
		return nil, err
	}
	live, err := w.Cluster.GetRun(ctx, run)
	reason := "its run is gone"
	switch {
	case errors.Is(err, kube.ErrGone):
	case err != nil:
		return nil, err
	case w.role.Overruled(live):
		reason = "someone else has finished its run"
	default:
		return live, nil
	}
	if err = w.Client.CancelWorkflow(ctx, w.role.WorkflowID(run), ""); err == nil {
		w.Log(run).Info("cancelled the workflow, because " + reason)
	} else if !runs.IsNotFound(err) {
		return nil, err
	}
	w.role.RunRemoved()
	return nil, nil
}

// RequireTemporal fails during an outage. A Role that returns that error is called again when it ends.
func (w *Tracker) RequireTemporal(run contract.RunRef) error {
	if w.temporal.waitIfDown(run) != nil {
		return errTemporalDown
	}
	return nil
}

// TemporalReachable reports whether Temporal answered the latest check.
func (w *Tracker) TemporalReachable() bool { return w.temporal.reachable.Load() }

// RequeueAfter has the run handled again after a wait.
func (w *Tracker) RequeueAfter(run contract.RunRef, wait time.Duration) { w.queue.AddAfter(run, wait) }

// Ref identifies a run by origin, namespace, name and UID alone, so that it can be a map key.
func (w *Tracker) Ref(run metav1.Object) contract.RunRef {
	return contract.RunRef{Origin: w.role.Workflows().Origin, Namespace: run.GetNamespace(), Name: run.GetName(), UID: string(run.GetUID())}
}

// Log returns a logger that names the run and its workflow.
func (w *Tracker) Log(run contract.RunRef) *slog.Logger {
	return w.Logger.With("run", run.Namespace+"/"+run.Name, "workflow_id", w.role.WorkflowID(run))
}

// WorkflowURL returns the workflow's page in the Temporal UI, or "" if no UI is configured.
func (w *Tracker) WorkflowURL(run contract.RunRef) string {
	return runs.Link(w.Config.UIURL, w.TemporalNamespace, w.role.WorkflowID(run))
}

// entryOf returns nil for a run that has left the cache, even if another now has its name.
func (w *Tracker) entryOf(run contract.RunRef) *cached.AnalysisRun {
	entry := cached.Get[cached.AnalysisRun](w.Runs, cache.NewObjectName(run.Namespace, run.Name))
	if entry == nil || string(entry.UID) != run.UID {
		return nil
	}
	return entry
}

func (w *Tracker) stateOf(run contract.RunRef) *State {
	found, _ := w.states.Load(run.UID)
	state, _ := found.(*State)
	return state
}
