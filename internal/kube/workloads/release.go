package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stretchr/objx"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/verify/workload"
)

// Errors of Release that trying again cannot mend.
var (
	ErrNoRollout = errors.New("the run belongs to no Rollout or Experiment, so name its pods with deployment, or with the label selectors canary and stable")
	ErrNoCanary  = errors.New("it has no release in progress, so there is no canary to verify")
)

// Release reads from the run's owner which pods are the canary and which are stable.
func (r Reader) Release(ctx context.Context) (workload.Release, error) {
	switch {
	case r.Experiment != "":
		return r.experimentRelease(ctx)
	case r.Rollout == "":
		return workload.Release{}, ErrNoRollout
	}
	live, err := r.rollout(ctx, r.Rollout)
	if err != nil {
		return workload.Release{}, err
	}
	canary, stable := cmp.Or(r.CanaryHash, live.Status.CurrentPodHash), live.Status.StableRS
	if canary == "" || (canary == stable && r.CanaryHash == "") {
		return workload.Release{}, fmt.Errorf("Rollout %s: %w", r.Rollout, ErrNoCanary) //nolint:staticcheck // Rollout is a kind's name
	}
	if canary == stable {
		stable = "" // the release was over before its run's first look, which is no fault of the template
	}
	release := workload.Release{Name: r.Rollout, CanarySet: r.Rollout + "-" + canary}
	if release.Canary = selectorOf(live.Spec.Selector, canary); stable != "" {
		release.Stable, release.StableSet = selectorOf(live.Spec.Selector, stable), r.Rollout+"-"+stable
	}
	if live.Spec.Strategy.BlueGreen != nil {
		release.Promoted = live.Status.BlueGreen.ActiveSelector == canary
		release.Preview = !release.Promoted
	}
	fields := objx.New(live.Object)
	release.Routed = live.Routed
	release.CanaryService, release.StableService = fields.Get("spec.strategy.canary.canaryService").Str(), fields.Get("spec.strategy.canary.stableService").Str()
	return release, nil
}

// selectorOf selects one revision. Its hash covers the labels of its pod template, so expressions add nothing.
func selectorOf(selector metav1.LabelSelector, hash string) string {
	return labels.Merge(selector.MatchLabels, labels.Set{v1alpha1.LabelPodTemplateHash: hash}).String()
}

// Weight returns the part of all requests that the Rollout's router sends to the canary now.
func (r Reader) Weight(ctx context.Context) (float64, error) {
	live, err := r.rollout(ctx, r.Rollout)
	if err != nil || live.Spec.Strategy.Canary == nil {
		return 0, err
	}
	weight, _, _ := unstructured.NestedInt64(live.Object, "status", "canary", "weights", "canary", "weight") // none until the router is set
	return min(float64(weight)/float64(live.Spec.Strategy.Canary.MaxWeight()), 1), nil
}

func (r Reader) rollout(ctx context.Context, name string) (*rollout.Rollout, error) {
	// A read for another revision could be from before this one's release.
	key := fmt.Sprintf("rollout %q %q %q", r.Namespace, name, r.CanaryHash)
	object, err := kube.SharedRead(ctx, r.Cluster, key, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return r.get(ctx, v1alpha1.Rollouts, name)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the run's Rollout: %w", err)
	}
	return rollout.Decode(object.Object)
}

func (r Reader) get(ctx context.Context, resource schema.GroupVersionResource, name string) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	return r.Cluster.Dynamic.Resource(resource).Namespace(r.Namespace).Get(ctx, name, metav1.GetOptions{})
}
