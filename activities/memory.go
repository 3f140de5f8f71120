package activities

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rolling"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/verify"
)

// memoryTimeout is the most that earlier runs may delay a first measurement.
const memoryTimeout = 5 * time.Second

// pastRuns is the measure.Past of a request.
func (x *access) pastRuns(ctx context.Context) (statuses []v1alpha1.AnalysisRunStatus, err error) {
	run := x.request.Run
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	if release := x.request.Task.Metric.Release.Rolling; release != nil {
		earlier, err := x.runsOf(ctx, run, release.UID)
		if err != nil {
			return nil, x.blame(err) // they may hold the only baseline, so the measurement waits for them
		}
		for _, other := range earlier {
			statuses = append(statuses, other.Status)
		}
		return statuses, nil
	}
	if run.Rollout == "" {
		return nil, nil
	}
	if statuses, err = runs.GoodReleases(ctx, x.opts.Client, run, verify.MostLessons); err != nil {
		x.log(run, x.workflowID).Warn("The run goes on without the memory of earlier releases", "error", err)
	}
	return statuses, nil
}

// runsOf returns the runs that verify the workload with this UID, the newest first. They are read from the cluster,
// since Kargo's runs have names that say nothing of their workload, and `assay run` has no lasting Temporal.
func (a *Activities) runsOf(ctx context.Context, run contract.RunRef, uid string) ([]*v1alpha1.AnalysisRun, error) {
	found, err := a.listRuns(ctx, run.Namespace, metav1.ListOptions{LabelSelector: rolling.LabelVerifies + "=" + uid})
	if local := a.opts.Local; local != nil {
		found = append(found, slices.DeleteFunc(slices.Clone(local.Runs), func(r *v1alpha1.AnalysisRun) bool { return r.Labels[rolling.LabelVerifies] != uid })...)
	}
	slices.SortStableFunc(found, func(a, b *v1alpha1.AnalysisRun) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return found, err
}

// listRuns finds none without the CRD or the permission, which is optional.
func (a *Activities) listRuns(ctx context.Context, namespace string, options metav1.ListOptions) (found []*v1alpha1.AnalysisRun, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	list, err := a.cluster.Dynamic.Resource(v1alpha1.AnalysisRuns).Namespace(namespace).List(ctx, options)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing the earlier runs: %w", err)
	}
	for i := range list.Items {
		if other, _ := kube.DecodeRun(&list.Items[i]); other != nil { // a broken spec still gives the status
			found = append(found, other)
		}
	}
	return found, nil
}
