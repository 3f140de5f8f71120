package activities

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/measure"
)

// departureOf finds out which stable revision a run's release leaves, and whether it goes back to an
// earlier one. The Rollout's other runs have recorded the same in their audits.
func (a *Activities) departureOf(ctx context.Context, live *v1alpha1.AnalysisRun, read rolloutReader) (rollout.Departure, error) {
	object, err := read()
	if object == nil {
		return rollout.Departure{}, err
	}
	owner, err := rollout.Decode(object.Object)
	if err != nil {
		return rollout.Departure{}, measure.Fatal(err.Error())
	}
	now := time.Now()
	others, err := a.listRuns(ctx, live.Namespace, metav1.ListOptions{
		// Argo gives each run the labels of its Rollout's selector.
		LabelSelector: labels.Set(owner.Spec.Selector.MatchLabels).String(),
		// The API server's cache can answer this. From etcd it would decode every run of the namespace.
		ResourceVersion: live.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	if err != nil {
		return rollout.Departure{}, &measure.OwnFault{Cause: err}
	}
	var past []rollout.PastRun
	for _, other := range others {
		record, audited := pastRunOf(other, now)
		if its := rollout.OwnerOf(other); audited && its != nil && its.UID == owner.UID {
			past = append(past, record)
		}
	}
	return owner.DepartureOf(live.Labels[v1alpha1.LabelPodTemplateHash], past, now), nil
}
