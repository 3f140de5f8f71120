package activities

import (
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube/workloads"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/verify/workload"
)

// verify is the measure.Work of assay/pods, assay/logs and assay/traffic. Pods and their logs are
// as private as Secrets, so it needs the same right, and only the run's own namespace is read.
func (x *access) verify(ctx context.Context, attempt *measure.Attempt) (v1alpha1.Measurement, error) {
	run := x.request.Run
	if err := x.permit(ctx, run.Namespace); err != nil {
		return v1alpha1.Measurement{}, err
	}
	reader := workloads.Reader{Cluster: x.cluster, Namespace: run.Namespace, Rollout: run.Rollout}
	if x.live != nil {
		reader.CanaryHash = x.live.Labels[v1alpha1.LabelPodTemplateHash]
		reader.Experiment = workloads.ExperimentOf(x.live)
		settings := &attempt.Task.Metric.Settings
		settings.HideLogLines = settings.HideLogLines || x.liveMetric.Settings.HideLogLines
	}
	return attempt.Verify(ctx, measure.Sources{Workloads: clusterWorkloads{reader, x}})
}

// clusterWorkloads tells a failure of the API server from one of the template or of a node.
type clusterWorkloads struct {
	workloads.Reader
	x *access
}

func (c clusterWorkloads) fatal(cause error) error {
	metric := c.x.request.Task.Metric
	return measure.Fatal(fmt.Sprintf("Metric %q (%s) cannot find its pods: %v", metric.Name(), metric.Kind, cause))
}

func (c clusterWorkloads) Release(ctx context.Context) (workload.Release, error) {
	if c.Cluster == nil && c.Rollout != "" {
		return workload.Release{}, c.fatal(c.x.noCluster)
	}
	release, err := c.Reader.Release(ctx)
	switch {
	case err == nil:
		return release, nil
	case errors.Is(err, workloads.ErrNoRollout) || errors.Is(err, workloads.ErrNoCanary) || errors.Is(err, workloads.ErrNoSides):
		return release, c.fatal(err)
	default:
		return release, c.x.blame(err)
	}
}

func (c clusterWorkloads) Weight(ctx context.Context) (float64, error) {
	weight, err := c.Reader.Weight(ctx)
	if err != nil {
		return 0, c.x.blame(err)
	}
	return weight, nil
}

func (c clusterWorkloads) Pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	if c.Cluster == nil {
		return nil, c.fatal(c.x.noCluster)
	}
	pods, err := c.Reader.Pods(ctx, selector)
	if err != nil {
		return nil, c.x.blame(err)
	}
	return pods, nil
}

// OpenLog does not use blame: the API server passes on a kubelet's failure as an error of its own,
// and a node that is down must not delay the measurement of the other pods without end.
func (c clusterWorkloads) OpenLog(ctx context.Context, pod string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	stream, err := c.Reader.OpenLog(ctx, pod, options)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	if err != nil && ctx.Err() == nil && (!answered || apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err)) {
		err = c.x.blame(err)
	}
	return stream, err
}
