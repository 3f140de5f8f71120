// Package rollouts looks after the runs of Rollouts when Argo does not see them. It terminates
// superseded runs, applies the history limits, and tells Argo when a verdict has come.
package rollouts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/starter/internal/cached"
	"github.com/assay/assay/starter/internal/control"
)

const (
	rolloutWorkers = 8
	// annotationWake changes on a Rollout to make Argo read the runs that it does not watch.
	annotationWake = "assay/wake"
)

// Watcher watches Rollouts, their ReplicaSets and their runs. It uses its caches to see whether
// anything is needed, and reads from the API server again before it terminates or deletes a run.
type Watcher struct {
	*control.Process
	Queue control.Queue[cache.ObjectName]

	rollouts, runs, replicaSets cache.SharedIndexInformer
}

// WatchBesideArgo serves the side-by-side mode, in which only the runs carry our instance label.
// A Rollout that has the label too belongs to an Argo controller of that instance, and is left out.
func WatchBesideArgo(ctx context.Context, p *control.Process, runs cache.SharedIndexInformer) error {
	w := NewWatcher(p, runs, v1alpha1.LabelInstanceID+"!="+p.Config.InstanceID)
	return w.Start(ctx, w.wake)
}

// NewWatcher returns a watcher of the Rollouts that match the label selector.
func NewWatcher(p *control.Process, runs cache.SharedIndexInformer, selector string) *Watcher {
	w := &Watcher{Process: p, runs: runs, Queue: control.NewQueue[cache.ObjectName]()}
	w.rollouts = NewInformer(p, selector)
	w.replicaSets = NewReplicaSetInformer(p)
	return w
}

// Start calls advance for each Rollout that may need something, and then cleans up its runs.
func (w *Watcher) Start(ctx context.Context, advance func(context.Context, rollout.Release) error) error {
	if err := w.listen(); err != nil {
		return err
	}
	context.AfterFunc(ctx, w.Queue.ShutDown)
	w.Tasks.Go(func() { w.rollouts.RunWithContext(ctx) })
	w.Tasks.Go(func() { w.replicaSets.RunWithContext(ctx) })
	// Wait in the background, so that runs are served even in a cluster with no Rollout CRD.
	w.Tasks.Go(func() {
		if cache.WaitFor(ctx, "", w.rollouts.HasSyncedChecker(), w.replicaSets.HasSyncedChecker(), w.runs.HasSyncedChecker()) {
			w.Queue.Serve(ctx, w.Process, rolloutWorkers, func(ctx context.Context, name cache.ObjectName) error {
				return w.handle(ctx, name, advance)
			})
		}
	})
	return nil
}

// NewInformer caches the Rollouts that match the label selector, each as a *rollout.Rollout.
func NewInformer(p *control.Process, selector string) cache.SharedIndexInformer {
	return cached.NewInformer(p, v1alpha1.Rollouts, p.Config.Namespace, selector, func(object *unstructured.Unstructured) any {
		r, err := rollout.Decode(object.Object)
		if err != nil {
			p.Logger.Warn("ignoring a Rollout", "rollout", cache.MetaObjectToName(object).String(), "error", err)
			return &rollout.Rollout{Rollout: v1alpha1.Rollout{ObjectMeta: cached.Identity(object)}}
		}
		r.Object = nil
		return r
	})
}

// NewReplicaSetInformer caches the ReplicaSets of Rollouts, each as an *appsv1.ReplicaSet.
func NewReplicaSetInformer(p *control.Process) cache.SharedIndexInformer {
	return cached.NewInformer(p, appsv1.SchemeGroupVersion.WithResource("replicasets"), p.Config.Namespace, v1alpha1.LabelPodTemplateHash, trimReplicaSet)
}

// ReleaseOf joins a Rollout with its cached runs and ReplicaSets.
func ReleaseOf(r *rollout.Rollout, runs, replicaSets cache.SharedIndexInformer) rollout.Release {
	release := rollout.Release{Rollout: r, ReplicaSets: cached.OwnedBy[appsv1.ReplicaSet](replicaSets, r.UID)}
	for _, entry := range cached.OwnedBy[cached.AnalysisRun](runs, r.UID) {
		release.Runs = append(release.Runs, &entry.AnalysisRun)
	}
	return release
}

func trimReplicaSet(object *unstructured.Unstructured) any {
	set := &appsv1.ReplicaSet{ObjectMeta: cached.Metadata(object)}
	set.Spec.Replicas = ptr.To(int32(cached.Field[int64](object.Object, "spec", "replicas")))
	set.Status.AvailableReplicas = int32(cached.Field[int64](object.Object, "status", "availableReplicas"))
	return set
}

func (w *Watcher) listen() error {
	queueOwner := func(object metav1.Object) {
		if owner := control.RolloutOf(object); owner != nil {
			w.Queue.Add(cache.NewObjectName(owner.Namespace, owner.Name))
		}
	}
	return errors.Join(
		cached.OnChange(w.rollouts, func(_, after *rollout.Rollout) {
			if after != nil {
				w.Queue.Add(cache.MetaObjectToName(after))
			}
		}),
		cached.OnChange(w.replicaSets, func(before, after *appsv1.ReplicaSet) { queueOwner(cached.Latest(before, after)) }),
		cached.OnChange(w.runs, func(before, after *cached.AnalysisRun) {
			if before == nil || after == nil || !after.SaysSameAs(before) || !after.NeedsSameAs(before) {
				queueOwner(cached.Latest(before, after))
			}
		}),
	)
}

// QueueAll queues the Rollouts of a namespace, or with "" of all.
func (w *Watcher) QueueAll(namespace string) {
	for _, r := range cached.All[rollout.Rollout](w.rollouts) {
		if namespace == "" || namespace == r.Namespace {
			w.Queue.Add(cache.MetaObjectToName(r))
		}
	}
}

func (w *Watcher) handle(ctx context.Context, name cache.ObjectName, advance func(context.Context, rollout.Release) error) error {
	r := cached.Get[rollout.Rollout](w.rollouts, name)
	if r == nil || r.DeletionTimestamp != nil {
		return nil
	}
	release := ReleaseOf(r, w.runs, w.replicaSets)
	err := errors.Join(advance(ctx, release), w.cleanUp(ctx, release))
	if err != nil && !apierrors.IsConflict(err) && !errors.Is(ctx.Err(), context.Canceled) {
		w.Logger.Warn("cannot handle the Rollout; will retry", "rollout", name.String(), "error", err)
	}
	return err
}

// wake changes an annotation of a Rollout whose status is behind its runs, so that Argo reads them.
func (w *Watcher) wake(ctx context.Context, release rollout.Release) error {
	news := release.News(w.Config.InstanceID)
	if news == "" || news == release.Annotations[annotationWake] {
		return nil
	}
	patch := map[string]any{"metadata": metav1.ObjectMeta{Annotations: map[string]string{annotationWake: news}}}
	if err := MergePatch(ctx, w.RolloutClient(release), release.Name, patch); err != nil {
		return fmt.Errorf("wake the Rollout: %w", err)
	}
	return nil
}

// cleanUp terminates superseded runs and applies the history limits.
func (w *Watcher) cleanUp(ctx context.Context, release rollout.Release) error {
	if terminate, remove := release.CleanUp(); len(terminate)+len(remove) == 0 {
		return nil
	}
	var err error
	if release.Rollout, err = w.Reread(ctx, release.Rollout); release.Rollout == nil {
		return err
	}
	terminate, remove := release.CleanUp()
	problems := []error{w.Supersede(ctx, terminate)}
	for _, run := range remove {
		problems = append(problems, w.DeleteRun(ctx, run, "its Rollout's history has no place for it"))
	}
	return errors.Join(problems...)
}

// Supersede terminates runs that their Rollout no longer needs.
func (w *Watcher) Supersede(ctx context.Context, runs []*v1alpha1.AnalysisRun) error {
	for _, run := range runs {
		// With the UID, the patch is refused by a later run of the same name.
		err := MergePatch(ctx, w.RunClient(run), run.Name, map[string]any{
			"metadata": metav1.ObjectMeta{UID: run.UID, Annotations: map[string]string{rollout.AnnotationSuperseded: "true"}},
			"spec":     map[string]bool{"terminate": true},
		})
		if err != nil {
			return fmt.Errorf("terminate the superseded run %s: %w", run.Name, err)
		}
		w.Logger.Info("terminated the run, because its Rollout has moved on", "run", cache.MetaObjectToName(run).String())
	}
	return nil
}

// Reread returns the Rollout from the API server, or nil if it is gone.
func (w *Watcher) Reread(ctx context.Context, r *rollout.Rollout) (*rollout.Rollout, error) {
	object, err := w.RolloutClient(r).Get(ctx, r.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && object.GetUID() != r.UID) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return rollout.Decode(object.Object)
}

// RolloutClient returns the client for the Rollouts in an object's namespace.
func (w *Watcher) RolloutClient(object metav1.Object) dynamic.ResourceInterface {
	return w.Cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(object.GetNamespace())
}

// MergePatch applies a JSON merge patch. An object that is gone is no error.
func MergePatch(ctx context.Context, client dynamic.ResourceInterface, name string, patch map[string]any, subresources ...string) error {
	encoded, err := json.Marshal(patch)
	if err == nil {
		_, err = client.Patch(ctx, name, types.MergePatchType, encoded, metav1.PatchOptions{FieldManager: kube.FieldManager}, subresources...)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
