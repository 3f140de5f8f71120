// Package workloads reads the pods of a release, and their logs, in one namespace. It lists them
// by label when asked and watches nothing, so its cost does not grow with the cluster.
package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/podlog"
	"github.com/assay/assay/internal/verify/workload"
)

// callTimeout bounds one call to the API server, other than the stream of a log.
const callTimeout = 8 * time.Second

// Errors of Release that trying again cannot mend.
var (
	ErrNoRollout = errors.New("the run belongs to no Rollout, so name its pods with the label selectors canary and stable")
	ErrNoCanary  = errors.New("it has no release in progress, so there is no canary to verify")
)

// Reader reads for one run.
type Reader struct {
	Cluster   *kube.Cluster
	Namespace string
	// Rollout is the run's owner, if it has one. CanaryHash is the run's label, or empty for the Rollout's current hash.
	Rollout, CanaryHash string
}

// Release reads from the run's Rollout which pods are the canary and which are stable.
func (r Reader) Release(ctx context.Context) (workload.Release, error) {
	if r.Rollout == "" {
		return workload.Release{}, ErrNoRollout
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := r.Cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(r.Namespace).Get(ctx, r.Rollout, metav1.GetOptions{})
	if err != nil {
		return workload.Release{}, fmt.Errorf("reading the run's Rollout: %w", err)
	}
	live, err := rollout.Decode(object.Object)
	if err != nil {
		return workload.Release{}, err
	}
	release := workload.Release{Rollout: r.Rollout, CanaryHash: cmp.Or(r.CanaryHash, live.Status.CurrentPodHash), StableHash: live.Status.StableRS}
	if release.CanaryHash == "" || release.CanaryHash == release.StableHash {
		return release, fmt.Errorf("Rollout %s: %w", r.Rollout, ErrNoCanary) //nolint:staticcheck // Rollout is a kind's name
	}
	// A hash covers the labels of its pod template, so expressions in the selector add nothing to it.
	selector := func(hash string) string {
		return labels.Merge(live.Spec.Selector.MatchLabels, labels.Set{v1alpha1.LabelPodTemplateHash: hash}).String()
	}
	if release.Canary = selector(release.CanaryHash); release.StableHash != "" {
		release.Stable = selector(release.StableHash)
	}
	release.Promoted = live.Spec.Strategy.BlueGreen != nil && live.Status.BlueGreen.ActiveSelector == release.CanaryHash
	release.CanaryService, _, _ = unstructured.NestedString(object.Object, "spec", "strategy", "canary", "canaryService")
	release.StableService, _, _ = unstructured.NestedString(object.Object, "spec", "strategy", "canary", "stableService")
	return release, nil
}

// Pods lists the pods that a selector matches. An empty selector matches none.
func (r Reader) Pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	if parsed, err := labels.Parse(selector); err != nil || parsed.Empty() {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := r.Cluster.Core.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing the pods with %s: %w", selector, err)
	}
	return list.Items, nil
}

// OpenLog streams a pod's log until the context ends.
func (r Reader) OpenLog(ctx context.Context, pod string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	return r.Cluster.Core.CoreV1().Pods(r.Namespace).GetLogs(pod, options).Stream(ctx)
}

// LogEnd returns the end of a container's log, unscrubbed.
func (r Reader) LogEnd(ctx context.Context, pod *corev1.Pod, container string, previous bool) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return podlog.End(ctx, r.Cluster.Core, pod, container, previous)
}

// LearnSecrets gives the scrubber the values of the Secrets that a pod can read.
func (r Reader) LearnSecrets(ctx context.Context, pod *corev1.Pod, scrubber *judge.Scrubber) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return podlog.LearnSecrets(ctx, r.Cluster.Core, pod, scrubber)
}
