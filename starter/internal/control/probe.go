package control

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/probe"
	"github.com/assay/assay/internal/temporal/runs"
)

// Probe returns nil if a worker could measure a run of this cluster now. It takes up to probe.Timeout.
func (p *Process) Probe(ctx context.Context) error {
	clusterID, err := p.Ownership.ID(ctx)
	if err != nil {
		return err
	}
	return probe.Check(ctx, p.Client, probe.Target{
		Namespace: p.TemporalNamespace,
		TaskQueue: runs.TaskQueue(p.Config.Temporal.TaskQueue, p.Config.Shadow), ClusterID: clusterID,
	})
}

// Identify describes a run for its workflow, and marks it with this cluster.
func (p *Process) Identify(ctx context.Context, object metav1.Object, origin contract.Origin) (run contract.RunRef, err error) {
	run = runs.Identify(object, origin)
	run.ClusterID, err = p.Ownership.ID(ctx)
	return run, err
}
