//go:build e2e

package engine_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/worker"
)

// awaitRoutineProgress waits for measurements that nothing but a routine write can show.
func awaitRoutineProgress(t *testing.T, in string) {
	run := create(t, in, "routine", serve(t, answerOne), `{metrics: [{name: m, interval: 2s, provider: {web: {url: "$URL"}}}]}`)
	testenv.AwaitRun(t, cluster, in, run.Name, func(r *v1alpha1.AnalysisRun) bool { return metric(r, "m").Count >= 3 })
}

func TestRoutineProgressCostsNoSignal(t *testing.T) {
	t.Parallel()
	own := testenv.Namespace(t, cluster)
	server := testenv.Dev(t, "--watch", "--namespace", own, "--ui-port", "0")
	awaitRoutineProgress(t, own)
	metrics, err := testenv.Get(server.MetricsURL + "/metrics")
	require.NoError(t, err)
	assert.Contains(t, metrics, `assay_status_writes_total{kind="routine"}`)
	assert.Contains(t, metrics, `operation="RespondWorkflowTaskCompleted"`)
	assert.NotContains(t, metrics, `operation="SignalWorkflowExecution"`)
}

func TestAWorkerWithATeamsOwnClientWritesRoutineProgress(t *testing.T) {
	t.Parallel()
	cfg := config.Default()
	cfg.Kubeconfig, cfg.Namespace, cfg.Temporal.TaskQueue = os.Getenv("KUBECONFIG"), testenv.Namespace(t, cluster), "own-client"
	plain, err := client.Dial(client.Options{HostPort: dev.Address})
	require.NoError(t, err)
	defer plain.Close()
	w, err := worker.Start(t.Context(), worker.Options{Client: plain, Config: cfg})
	require.NoError(t, err)
	defer w.Stop()
	testenv.Serve(t, "watch", "--temporal-address", dev.Address, "--temporal-task-queue", cfg.Temporal.TaskQueue, "--namespace", cfg.Namespace)
	awaitRoutineProgress(t, cfg.Namespace)
}
