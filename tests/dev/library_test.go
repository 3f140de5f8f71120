package dev

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/codec"
	"github.com/assay/assay/config"
	"github.com/assay/assay/starter"
	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/worker"
	"github.com/assay/assay/workflows"
)

// The team's side of this test uses only exported packages.
func TestATeamsOwnWorkerAndClientUseAssaysKeys(t *testing.T) {
	t.Parallel()
	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(strings.Repeat("k", 40)+"\n"), 0o600))
	dev := testenv.Dev(t, "--ui-port", "0", "--temporal-key-files", keyFile, "--worker-child-task-queues", "team")

	options := client.Options{HostPort: dev.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
	require.NoError(t, codec.Configure(&options, keyFile))
	temporal, err := client.NewLazyClient(options)
	require.NoError(t, err)
	t.Cleanup(temporal.Close)
	analysisID := make(chan string, 1)
	team := sdkworker.New(temporal, "team", sdkworker.Options{DeadlockDetectionTimeout: testenv.WaitLimit})
	team.RegisterWorkflowWithOptions(workflows.Analyze, workflow.RegisterOptions{Name: "Release"})
	team.RegisterWorkflowWithOptions(func(ctx workflow.Context, users int) (int, error) {
		select {
		case analysisID <- workflow.GetInfo(ctx).ParentWorkflowExecution.ID:
		default:
		}
		return 2 * users, nil
	}, workflow.RegisterOptions{Name: "LoadTest"})
	require.NoError(t, team.Start())
	t.Cleanup(team.Stop)

	analysis := workflows.Analysis{Name: "cart"}
	require.NoError(t, yaml.UnmarshalStrict([]byte(`metrics: [{name: sign-off, provider: {plugin: {assay/approval: {}}}},
  {name: load, successCondition: result == 42, provider: {plugin: {assay/workflow: {type: LoadTest, taskQueue: team, input: 21}}}}]`), &analysis.Spec))
	release, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "team"}, "Release", analysis)
	require.NoError(t, err)
	testenv.Eventually(t, "the team's workflow to be called", func() bool { return len(analysisID) > 0 })
	id := <-analysisID

	var status v1alpha1.AnalysisRunStatus
	testenv.Eventually(t, "the load test to pass", func() bool {
		answer, err := temporal.QueryWorkflow(t.Context(), id, "", workflows.QueryStatus)
		return err == nil && answer.Get(&status) == nil && status.RunSummary.Successful == 1
	})
	rejection := workflows.Approval{Metric: "sign-off", By: "release-bot", Reason: "the window is closed"}
	require.NoError(t, temporal.SignalWorkflow(t.Context(), id, "", workflows.SignalReject, rejection))
	require.NoError(t, release.Get(t.Context(), &status))
	assert.Equal(t, v1alpha1.PhaseFailed, status.Phase)
	assert.Contains(t, status.Message, rejection.By)
	assert.Contains(t, status.Message, rejection.Reason)

	// The bare codec reads what assay stored.
	payloads, err := codec.New(keyFile)
	require.NoError(t, err)
	first, err := temporal.GetWorkflowHistory(t.Context(), id, "", false, 0).Next()
	require.NoError(t, err)
	stored := first.GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()
	assert.NotContains(t, string(stored[0].Data), "sign-off")
	opened, err := payloads.Decode(stored)
	require.NoError(t, err)
	assert.Contains(t, string(opened[0].Data), "sign-off")
}

func TestAWorkerStartsWithAConfigWrittenByHand(t *testing.T) {
	t.Parallel()
	server := testenv.Dev(t, elsewhere...)
	running, err := worker.Start(t.Context(), worker.Options{
		Client: server.Client, Logger: slog.New(slog.DiscardHandler),
		Config: config.Config{Kubeconfig: os.DevNull, Temporal: config.Temporal{TaskQueue: "by-hand"}},
	})
	require.NoError(t, err)
	t.Cleanup(running.Stop)
	startRun(t, server.Client, "by-hand", "check", newBackend(t, true).spec())
	require.Equal(t, v1alpha1.PhaseSuccessful, verdict(t, server.Client, "check").Phase)
}

func TestTheLibraryRefusesAConfigurationAsTheCommandsDo(t *testing.T) {
	t.Parallel()
	for flag, spoil := range map[string]func(*config.Config){
		"--temporal-task-queue=": func(c *config.Config) { c.Temporal.TaskQueue = "" },
		"--kube-qps=-1":          func(c *config.Config) { c.KubeQPS = -1 },
		"--ui-url=temporal":      func(c *config.Config) { c.UIURL = "temporal" },
	} {
		cfg := config.Default()
		cfg.Kubeconfig = os.DevNull
		spoil(&cfg)
		output, _ := assay(t, nil, "worker", flag)
		want := strings.TrimSpace(strings.TrimPrefix(output, "assay: "))
		_, err := worker.Start(t.Context(), worker.Options{Config: cfg})
		assert.EqualError(t, err, want)
		assert.EqualError(t, starter.Run(t.Context(), starter.Options{Config: cfg}), want)
	}
}
