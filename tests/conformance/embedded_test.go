package conformance

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/worker"
)

// The worker is the kind that `assay run` has, because that one takes Secrets with no cluster.
func TestOnTheEmbeddedServer(t *testing.T) {
	const namespace = "conformance"
	cases := slices.DeleteFunc(loadCases(t), testCase.needsPods)
	dev := testenv.Dev(t, "--ui-port", "0")
	cfg := config.Default()
	cfg.Kubeconfig, cfg.Temporal.TaskQueue = os.DevNull, "conformance"
	local, err := worker.Start(t.Context(), worker.Options{
		Client:            dev.Client,
		Config:            cfg,
		Logger:            slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
		TemporalNamespace: dev.Connection.Namespace,
		Local:             &worker.Local{Secrets: secretsOf(cases, namespace)},
	})
	require.NoError(t, err)
	defer local.Stop()
	launcher := &runs.Launcher{Client: dev.Client, TaskQueue: cfg.Temporal.TaskQueue}

	play(t, cases, func(t *testing.T, c testCase, spec []byte) v1alpha1.AnalysisRunStatus {
		ctx, cancel := context.WithTimeout(t.Context(), testenv.WaitLimit)
		defer cancel()
		input := contract.Input{Run: contract.RunRef{Namespace: namespace, Name: c.Name, UID: "1"}}
		require.NoError(t, json.Unmarshal(spec, &input.Spec))
		workflow, err := launcher.Start(ctx, input)
		require.NoError(t, err)
		if c.TerminateAfter != nil {
			testenv.Eventually(t, "the measurements before termination", func() bool {
				var status v1alpha1.AnalysisRunStatus
				answer, err := dev.Client.QueryWorkflow(ctx, workflow.GetID(), "", contract.QueryStatus)
				return err == nil && answer.Get(&status) == nil && c.dueToTerminate(status)
			})
			require.NoError(t, dev.Client.SignalWorkflow(ctx, workflow.GetID(), "", contract.SignalTerminate, nil))
		}
		var result v1alpha1.AnalysisRunStatus
		err = workflow.Get(ctx, &result)
		status, err := runs.Verdict(result, err)
		require.NoError(t, err)
		return status
	})
}
