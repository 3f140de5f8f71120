package releases

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/verify/alerts"
	"github.com/assay/assay/internal/verify/usage"
)

type cAdvisor struct{ *World }

func (c cAdvisor) Usage(_ context.Context, objects []*corev1.Pod, at time.Time) (samples []usage.Sample, err error) {
	if err := c.PrometheusErr(); err != nil {
		return nil, err
	}
	for _, pod := range c.Pods() {
		used, sampled := pod.Usage(at)
		if sampled && slices.ContainsFunc(objects, func(object *corev1.Pod) bool { return object.Name == pod.Name }) {
			samples = append(samples, usage.Sample{Pod: pod.Name, Container: Container, Memory: &used.Memory, CPU: &used.CPU, Throttled: &used.Throttled})
		}
	}
	return samples, nil
}

type alertRules struct{ *World }

func (r alertRules) Active(_ context.Context, _ alerts.Subject, at time.Time) (active []alerts.Alert, err error) {
	for _, alert := range r.Alerts {
		if !at.Before(alert.PendingAt) {
			active = append(active, alerts.Alert{Labels: alert.Labels, Firing: !at.Before(alert.FiringAt)})
		}
	}
	return active, r.PrometheusErr()
}

// Recurring finds none, since an alert of the world never ends.
func (r alertRules) Recurring(context.Context, alerts.Subject, time.Time) ([]alerts.Alert, error) {
	return nil, r.PrometheusErr()
}
