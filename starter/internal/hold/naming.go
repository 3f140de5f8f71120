package hold

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/starter/internal/control"
)

// AwaitsNaming reports whether a run may not start yet, because its Rollout does not name it.
// It reads the API server, since a cached Rollout may be from before the release or its retry.
func AwaitsNaming(ctx context.Context, p *control.Process, run *v1alpha1.AnalysisRun) (bool, error) {
	owner := metav1.GetControllerOfNoCopy(run)
	if !p.Config.Admission.Hold || rollout.KindOf(run) != rollout.Background || owner == nil || run.Status.Phase != "" || run.Spec.Terminate {
		return false, nil
	}
	object, err := p.Cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(run.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if hidden(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read the run's Rollout: %w", err)
	}
	// The follower ignores a Rollout that cannot be decoded, and so would never name the run.
	r, invalid := rollout.Decode(object.Object)
	return invalid == nil && r.YetToName(run, p.Config.InstanceID), nil
}
