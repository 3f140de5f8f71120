package workloads

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/assay/assay/internal/verify/usage"
)

const (
	// metricsTimeout is short, since Prometheus may have had its time before.
	metricsTimeout = 3 * time.Second
	// A sample tells of a time if it is at most this much older or newer.
	oldestSample, newestSample = 3 * time.Minute, 20 * time.Second
)

// Usage implements usage.Source with the metrics API, which has only the latest sample, and no throttling.
func (r Reader) Usage(ctx context.Context, pods []*corev1.Pod, at time.Time) ([]usage.Sample, error) {
	if len(pods) == 0 {
		return nil, nil
	}
	shared := maps.Clone(pods[0].Labels)
	for _, pod := range pods {
		maps.DeleteFunc(shared, func(key, value string) bool { return pod.Labels[key] != value })
	}
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	object, err := r.Cluster.Dynamic.Resource(metrics.SchemeGroupVersion.WithResource("pods")).Namespace(r.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: labels.Set(shared).String()})
	var list metrics.PodMetricsList
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: assay may not list pods.metrics.k8s.io", usage.ErrAbsent)
	case apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err):
		return nil, fmt.Errorf("%w: no metrics API is running", usage.ErrAbsent)
	case err == nil:
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.UnstructuredContent(), &list)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the metrics API: %w", err)
	}
	var samples []usage.Sample
	for _, pod := range list.Items {
		if age := at.Sub(pod.Timestamp.Time); age > oldestSample || -age > newestSample {
			continue
		}
		for _, container := range pod.Containers {
			samples = append(samples, usage.Sample{
				Pod: pod.Name, Container: container.Name, Memory: amount(container.Usage, corev1.ResourceMemory), CPU: amount(container.Usage, corev1.ResourceCPU),
			})
		}
	}
	return samples, nil
}

func amount(list corev1.ResourceList, name corev1.ResourceName) *float64 {
	if quantity, found := list[name]; found {
		return new(quantity.AsApproximateFloat64())
	}
	return nil
}
