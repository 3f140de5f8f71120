package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/ownership"
	"github.com/assay/assay/internal/temporal/runs"
)

// identifyTimeout bounds the wait for the API server, since a worker must start without it too.
const identifyTimeout = 3 * time.Second

// home is the Kubernetes cluster whose runs a worker serves. Its checker is nil if there is none.
type home struct{ checker *ownership.Checker }

func findHome(c client.Client, cfg config.Config, local bool) home {
	if local {
		return home{}
	}
	cluster, err := kube.Connect(cfg)
	if err != nil {
		return home{} // activities.New has already refused a bad kubeconfig
	}
	return home{&ownership.Checker{Cluster: cluster, Namespace: cfg.Namespace, Client: c, TaskQueue: runs.TaskQueue(cfg.Temporal.TaskQueue, cfg.Shadow)}}
}

// configure makes the worker say which rules and cluster it serves, and refuse other clusters' runs.
func (h home) configure(ctx context.Context, options *worker.Options) {
	host, _ := os.Hostname() // the identity is of use without it
	identity := runs.WorkerIdentity{Process: fmt.Sprintf("%d@%s@", os.Getpid(), host), Rules: plan.LatestRules}
	if h.checker != nil {
		ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
		defer cancel()
		identity.ClusterID, _ = h.checker.ID(ctx) // the guard asks again for each run
		options.Interceptors = append([]interceptor.WorkerInterceptor{ownership.NewGuard(h.checker)}, options.Interceptors...)
	}
	options.Identity = identity.String()
}

// reaches answers a probe. It asks the API server each time, because a worker that has lost it
// could not write a verdict.
func (h home) reaches(ctx context.Context, clusterID string) error {
	if h.checker == nil {
		return errors.New("the worker has no kubeconfig, so it cannot write verdicts")
	}
	match, err := h.checker.Cluster.MatchID(ctx, clusterID)
	if match == kube.OtherCluster {
		return errors.New("the worker serves another Kubernetes cluster; give each cluster its own task queue")
	}
	return err
}
