package backtest

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/cli/backtest/past"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/workload"
)

var errPodsGone = errors.New("a backtest cannot list the pods of the past; pass --rollout, or give patterns for their names in canaryPods " +
	"and stablePods (the args verify-canary-pods and verify-stable-pods of the chart's templates)")

// probeTraffic takes one look. A live run waits for a Prometheus that does not answer, but a backtest cannot.
func (p *player) probeTraffic(ctx context.Context, attempt *measure.Attempt) (v1alpha1.Measurement, error) {
	measurement, err := p.measurer.CallProvider(ctx, attempt)
	for _, report := range verify.ReportsIn(measurement.Metadata) {
		if report.Outcome == verify.Unreadable {
			return v1alpha1.Measurement{}, errors.New(report.Summary)
		}
	}
	return measurement, err
}

// pastPods stands in for the cluster. assay/traffic calls only these two of its methods.
type pastPods struct {
	measure.Workloads
	release past.Release
}

func (p pastPods) Release(context.Context) (workload.Release, error) {
	if p.release.Rollout == "" {
		return workload.Release{}, errPodsGone
	}
	release := workload.Release{Name: p.release.Rollout, CanarySet: p.release.Rollout + "-" + p.release.Hash}
	if p.release.StableHash != "" {
		release.StableSet = p.release.Rollout + "-" + p.release.StableHash
	}
	return release, nil
}

func (pastPods) Pods(context.Context, string) ([]corev1.Pod, error) { return nil, errPodsGone }
