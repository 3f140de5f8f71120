// Package ownership keeps apart two Kubernetes clusters that share a task queue by mistake.
// Each lacks the other's AnalysisRuns, and must not conclude that those were deleted.
package ownership

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

var (
	// ErrOtherCluster is for a workflow that is marked with another cluster's ID.
	ErrOtherCluster = errors.New("the run belongs to another Kubernetes cluster; give each cluster its own task queue")
	// ErrUnsure is for a workflow whose run may have been deleted here, or may live elsewhere.
	ErrUnsure = errors.New("this cluster has no such AnalysisRun, but another cluster on the same task queue may have it")
)

// pollerMemory is how long Temporal lists a worker after its last poll.
const pollerMemory = 5 * time.Minute

// Checker answers for one process. It is safe for concurrent use.
type Checker struct {
	Cluster *kube.Cluster
	// Namespace is the one that the process serves, or "" for all.
	Namespace string
	Client    client.Client
	TaskQueue string

	// ownIDs saves asking again, and so lets measurements go on while the API server is down.
	ownIDs sync.Map
}

// ID is kube.Cluster.ID.
func (c *Checker) ID(ctx context.Context) (string, error) {
	id, err := c.Cluster.ID(ctx, c.Namespace)
	if id != "" {
		c.ownIDs.Store(id, true)
	}
	return id, err
}

// Match is kube.Cluster.MatchID.
func (c *Checker) Match(ctx context.Context, id string) (kube.Match, error) {
	if _, own := c.ownIDs.Load(id); own {
		return kube.SameCluster, nil
	}
	match, err := c.Cluster.MatchID(ctx, id)
	if match == kube.SameCluster {
		c.ownIDs.Store(id, true)
	}
	return match, err
}

// ConfirmDeleted is for a run that this cluster lacks, and that the caller has never seen.
// It returns nil if the run was this cluster's, and so has been deleted.
func (c *Checker) ConfirmDeleted(ctx context.Context, run contract.RunRef) error {
	if run.ClusterID == "" {
		return c.confirmOnlyCluster(ctx)
	}
	switch match, err := c.Match(ctx, run.ClusterID); {
	case err != nil || match == kube.SameCluster:
		return err
	case match == kube.OtherCluster:
		return ErrOtherCluster
	default:
		return fmt.Errorf("%w (these credentials may not check the cluster ID %s)", ErrUnsure, run.ClusterID)
	}
}

// confirmOnlyCluster decides for a workflow with no mark, as release 0.1.0 started them. It is ours
// if every recent worker of the task queue is. A worker of 0.1.0 names no cluster, so after an
// upgrade the answer is ErrUnsure until Temporal has forgotten it.
func (c *Checker) confirmOnlyCluster(ctx context.Context) error {
	if own, err := c.ID(ctx); own == "" {
		return err // with no ID there is nothing to compare, so assume one cluster
	}
	workers, err := runs.Pollers(ctx, c.Client, c.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW, pollerMemory)
	if err != nil {
		return err
	}
	if len(workers) == 0 {
		return fmt.Errorf("%w (no worker has polled it lately)", ErrUnsure)
	}
	for _, worker := range workers {
		match, err := c.Match(ctx, worker.ClusterID)
		if err != nil {
			return err
		}
		if match != kube.SameCluster {
			return fmt.Errorf("%w (the worker %s is not known to be this cluster's)", ErrUnsure, worker.Process)
		}
	}
	return nil
}
