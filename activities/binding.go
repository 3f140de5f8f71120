package activities

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/temporal/contract"
)

// maxFieldArgs keeps the pinned values well inside what Kubernetes allows an object's annotations.
const maxFieldArgs = 64 << 10

// bindOnce resolves a run against its Rollout at its start. The values are pinned on the object,
// so that a workflow that restarts from the status measures the same thing.
func (a *Activities) bindOnce(ctx context.Context, run contract.RunRef, live *v1alpha1.AnalysisRun, owner rolloutReader) (rollout.Binding, error) {
	binding, err := bindingOf(live, owner)
	if _, pinned := pinnedFieldArgs(live); pinned || err != nil || len(binding.FieldArgs) == 0 || run.Origin != contract.Cluster {
		return binding, err
	}
	encoded, err := json.Marshal(binding.FieldArgs)
	if err != nil {
		return binding, err
	}
	if len(encoded) > maxFieldArgs {
		return binding, measure.Fatal(fmt.Sprintf("%sthe fieldRef args take %d KiB, over the limit of %d KiB; point them at smaller parts of the Rollout",
			plan.ArgsPrefix, len(encoded)>>10, maxFieldArgs>>10))
	}
	pin := metav1.ObjectMeta{ResourceVersion: live.ResourceVersion, Annotations: map[string]string{contract.AnnotationFieldArgs: string(encoded)}}
	return binding, a.cluster.PatchMetadata(ctx, live, pin)
}

// pinnedFieldArgs returns the values that a run's fieldRef args had at its start, if those were recorded.
func pinnedFieldArgs(live *v1alpha1.AnalysisRun) (values map[string]string, pinned bool) {
	err := json.Unmarshal([]byte(live.Annotations[contract.AnnotationFieldArgs]), &values)
	return values, err == nil
}

// rolloutReader returns the Rollout that owns a run, or nil if there is none. Only its first call asks the API server.
type rolloutReader func() (*unstructured.Unstructured, error)

func (a *Activities) ownerOf(ctx context.Context, live *v1alpha1.AnalysisRun) rolloutReader {
	return sync.OnceValues(func() (*unstructured.Unstructured, error) { return a.readRollout(ctx, live) })
}

func (a *Activities) readRollout(ctx context.Context, live *v1alpha1.AnalysisRun) (*unstructured.Unstructured, error) {
	owner := rollout.OwnerOf(live)
	if owner == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	object, err := a.cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(live.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, &measure.OwnFault{Cause: fmt.Errorf("reading the run's Rollout: %w", err)}
	}
	return object, nil
}

// bindingOf reads the run's Rollout, unless the run has started and needs nothing more from it.
func bindingOf(live *v1alpha1.AnalysisRun, owner rolloutReader) (rollout.Binding, error) {
	if fieldArgs, pinned := pinnedFieldArgs(live); pinned || (live.Status.StartedAt != nil && !hasFieldArgs(live.Spec)) {
		return rollout.Binding{FieldArgs: fieldArgs}, nil
	}
	object, err := owner()
	if object == nil {
		return rollout.Binding{}, err // with no error, a fieldRef then fails for want of a Rollout
	}
	binding, err := rollout.Bind(live, object.Object)
	if err != nil {
		return binding, measure.Fatal(plan.ArgsPrefix + err.Error())
	}
	return binding, nil
}

func hasFieldArgs(spec v1alpha1.AnalysisRunSpec) bool {
	return slices.ContainsFunc(spec.Args, func(arg v1alpha1.Argument) bool {
		return arg.Value == nil && arg.ValueFrom != nil && arg.ValueFrom.FieldRef != nil
	})
}
