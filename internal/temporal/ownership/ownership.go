// Package ownership keeps apart two Kubernetes clusters that share a task queue by mistake.
// Each lacks the other's AnalysisRuns, and must not conclude that those were deleted.
package ownership

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
)

var (
	// ErrOtherCluster is for a workflow that is marked with another cluster's ID.
	ErrOtherCluster = errors.New("the run belongs to another Kubernetes cluster; give each cluster its own task queue")
	// ErrUnsure is for a workflow whose run may have been deleted here, or may live elsewhere.
	ErrUnsure = errors.New("this cluster has no such AnalysisRun, but another cluster on the same task queue may have it")
)

// Checker answers for one process. It is safe for concurrent use.
type Checker struct {
	Cluster *kube.Cluster
	// Namespace is the one that the process serves, or "" for all.
	Namespace string

	id atomic.Pointer[string]
	// ownIDs saves asking again, and so lets measurements go on while the API server is down.
	ownIDs sync.Map
}

// ID is kube.Cluster.ID. It asks again only while it has none, in case a permission was granted.
func (c *Checker) ID(ctx context.Context) (string, error) {
	if id := c.id.Load(); id != nil {
		return *id, nil
	}
	id, err := c.Cluster.ID(ctx, c.Namespace)
	if id != "" {
		c.ownIDs.Store(id, true)
		c.id.Store(&id)
	}
	return id, err
}

// Check returns nil if a run is this cluster's, or was until it was deleted. A run that is marked
// with no cluster counts as this one's.
func (c *Checker) Check(ctx context.Context, run contract.RunRef) error {
	if _, own := c.ownIDs.Load(run.ClusterID); own || run.ClusterID == "" {
		return nil
	}
	match, err := c.Cluster.MatchID(ctx, run.ClusterID)
	if err == nil && match != kube.SameCluster {
		// An object with the run's UID proves that the mark is ours after all.
		_, err = c.Cluster.GetRun(ctx, run)
	}
	gone, forbidden := errors.Is(err, kube.ErrGone), apierrors.IsForbidden(err)
	switch {
	case err == nil:
		c.ownIDs.Store(run.ClusterID, true)
	case match == kube.OtherCluster && (gone || forbidden):
		return ErrOtherCluster
	case gone:
		return fmt.Errorf("%w (these credentials may not check the cluster ID %s)", ErrUnsure, run.ClusterID)
	case forbidden:
		return nil // whatever needs the object fails by itself
	}
	return err
}
