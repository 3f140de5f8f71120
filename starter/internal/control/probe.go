package control

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/probe"
	"github.com/assay/assay/internal/temporal/runs"
)

// Probe returns nil if a worker could measure a run of this cluster now. It takes up to probe.Timeout.
func (p *Process) Probe(ctx context.Context) error {
	clusterID, err := p.ClusterID(ctx)
	if err != nil {
		return err
	}
	return probe.Check(ctx, p.Client, probe.Target{
		Namespace: p.TemporalNamespace,
		TaskQueue: runs.TaskQueue(p.Config.Temporal.TaskQueue, p.Config.Shadow), ClusterID: clusterID,
	})
}

type cachedClusterID struct {
	mu     sync.Mutex
	value  string
	readAt time.Time
}

// ClusterID is kube.Cluster.ID. It is read again after a minute, in case a permission was granted.
func (p *Process) ClusterID(ctx context.Context) (string, error) {
	p.clusterID.mu.Lock()
	defer p.clusterID.mu.Unlock()
	if time.Since(p.clusterID.readAt) > time.Minute {
		id, err := p.Ownership.ID(ctx)
		if err != nil {
			return "", err
		}
		p.clusterID.value, p.clusterID.readAt = id, time.Now()
	}
	return p.clusterID.value, nil
}

// Identify describes a run for its workflow, and marks it with this cluster.
func (p *Process) Identify(ctx context.Context, object metav1.Object, origin contract.Origin) (run contract.RunRef, err error) {
	run = runs.Identify(object, origin)
	run.ClusterID, err = p.ClusterID(ctx)
	return run, err
}
