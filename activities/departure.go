package activities

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/temporal/contract"
)

// departureOf finds out which stable revision a run's release leaves, and whether it goes back to an
// earlier one. The Rollout's other runs have recorded the same in their audits.
func (a *Activities) departureOf(ctx context.Context, live *v1alpha1.AnalysisRun) (rollout.Departure, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	object, err := a.readRollout(ctx, live)
	if object == nil {
		return rollout.Departure{}, err
	}
	owner, err := rollout.Decode(object.Object)
	if err != nil {
		return rollout.Departure{}, measure.Fatal(err.Error())
	}
	now := time.Now()
	// Argo gives each run the labels of its Rollout's selector.
	selector := labels.Set(owner.Spec.Selector.MatchLabels).String()
	list, err := a.cluster.Dynamic.Resource(v1alpha1.AnalysisRuns).Namespace(live.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	canary := live.Labels[v1alpha1.LabelPodTemplateHash]
	if apierrors.IsForbidden(err) { // the permission is optional, and without it every release is verified
		return owner.DepartureOf(canary, nil, now), nil
	}
	if err != nil {
		return rollout.Departure{}, &measure.OwnFault{Cause: fmt.Errorf("listing the Rollout's runs: %w", err)}
	}
	var past []rollout.PastRun
	for i := range list.Items {
		var audit contract.Audit
		other, _ := kube.DecodeRun(&list.Items[i]) // a broken spec still gives the status
		if other == nil || rollout.OwnerOf(other) == nil || rollout.OwnerOf(other).UID != owner.UID || json.Unmarshal([]byte(other.Annotations[contract.AnnotationAudit]), &audit) != nil {
			continue
		}
		record := rollout.PastRun{Departure: audit.Departure, Until: now}
		if ended := other.Status.CompletedAt; ended != nil {
			record.Until = ended.Time
		}
		past = append(past, record)
	}
	return owner.DepartureOf(canary, past, now), nil
}
