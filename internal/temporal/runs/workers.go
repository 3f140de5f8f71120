package runs

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/internal/analysis/plan"
)

// WorkerIdentity is what a worker tells Temporal about itself. Temporal shows it with the pollers
// of a task queue, and in the event of each task that the worker took or failed.
type WorkerIdentity struct {
	// Process is Temporal's usual "pid@host@".
	Process string
	// Rules is the newest version that the worker knows.
	Rules plan.Rules
	// ClusterID is empty if the worker could not identify its cluster when it started.
	ClusterID string
}

// String returns the identity as in "7@worker-0@ rules=4 cluster=kube-system/5c2f…".
func (w WorkerIdentity) String() string {
	text := fmt.Sprintf("%s rules=%d", w.Process, w.Rules)
	if w.ClusterID != "" {
		text += " cluster=" + w.ClusterID
	}
	return text
}

// ParseWorkerIdentity reads what String wrote. Any other text is taken as a Process alone.
func ParseWorkerIdentity(text string) WorkerIdentity {
	text, clusterID, _ := strings.Cut(text, " cluster=")
	process, rules, _ := strings.Cut(text, " rules=")
	version, _ := strconv.Atoi(rules) // none is 0
	return WorkerIdentity{Process: process, Rules: plan.Rules(version), ClusterID: clusterID}
}

// Pollers returns the workers that polled a task queue within maxAge. An idle worker polls once a
// minute, and Temporal remembers a poll for five.
func Pollers(ctx context.Context, c client.Client, taskQueue string, kind enumspb.TaskQueueType, maxAge time.Duration) ([]WorkerIdentity, error) {
	described, err := c.DescribeTaskQueue(ctx, taskQueue, kind)
	if err != nil {
		return nil, fmt.Errorf("task queue %q: %w", taskQueue, err)
	}
	var workers []WorkerIdentity
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < maxAge {
			workers = append(workers, ParseWorkerIdentity(poller.GetIdentity()))
		}
	}
	return workers, nil
}
