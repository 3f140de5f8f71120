//go:build e2e

package engine_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

func TestAVerificationThatTurnsBad(t *testing.T) {
	t.Parallel()
	var corrupt atomic.Bool
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/canary" && corrupt.Load() {
			fmt.Fprintln(w, "data corruption")
			return
		}
		fmt.Fprintln(w, "request ended")
	})
	for _, track := range []string{"stable", "canary"} {
		testenv.Apply(t, cluster, namespace, fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: shop-%[1]s, labels: {track: %[1]s}}, spec: {terminationGracePeriodSeconds: 0,
  containers: [{name: app, image: "busybox:1", command: [sh, -c, "while sleep 1; do wget -qO- %[2]s/%[1]s; done"]}]}}`, track, url))
	}
	run := create(t, namespace, "verification", url, `{metrics: [
  {name: pods, interval: 2s, count: 200, provider: {plugin: {assay/pods: {canary: track=canary, stable: track=stable}}}},
  {name: logs, interval: 2s, count: 200, provider: {plugin: {assay/logs: {canary: track=canary, stable: track=stable, fatal: [data corruption]}}}}]}`)
	testenv.AwaitRun(t, cluster, namespace, run.Name, func(r *v1alpha1.AnalysisRun) bool { return metric(r, "logs").Successful >= 2 })
	corrupt.Store(true)

	final := testenv.AwaitRun(t, cluster, namespace, run.Name)
	assert.Equal(t, v1alpha1.PhaseFailed, final.Status.Phase)
	assert.Contains(t, final.Status.Message, "data corruption")
	replay(t, dev, run.Name, runs.WorkflowID(run))
}
