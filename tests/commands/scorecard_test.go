package commands_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/inspect/scorecard"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

// BenchmarkScorecard reads a month of forty services with ten releases a day each. Storing those takes minutes.
func BenchmarkScorecard(b *testing.B) {
	const services, releases = 40, 300
	var group errgroup.Group
	group.SetLimit(16)
	for i := range services * releases {
		group.Go(func() error {
			ref := contract.RunRef{Origin: contract.Cluster, Namespace: "fleet", Name: fmt.Sprint(i), Rollout: fmt.Sprint("service-", i%services), Revision: fmt.Sprint(i / services)}
			audit := contract.Audit{Departure: rollout.Departure{Stable: fmt.Sprint(i - services), Canary: fmt.Sprint(i)}, Score: run.Score{Judged: verifyspec.AllSignals}}
			started, err := dev.Client.ExecuteWorkflow(b.Context(), client.StartWorkflowOptions{
				ID: runs.WorkflowID(ref), TaskQueue: "nobody", StartDelay: time.Hour, Memo: map[string]any{contract.MemoRun: ref, contract.MemoAudit: audit},
			}, contract.WorkflowAnalysis)
			if err != nil {
				return err
			}
			return dev.Client.TerminateWorkflow(b.Context(), started.GetID(), "", "")
		})
	}
	require.NoError(b, group.Wait())
	judged := func() (count int) {
		var card scorecard.Scorecard
		output := testenv.Output(b, testenv.Command(testenv.Binary(b), "scorecard", "-n", "fleet", "-o", "json", "--temporal-address", dev.Address))
		require.NoError(b, json.Unmarshal([]byte(output), &card))
		for _, service := range card.Services {
			count += service.Judged
		}
		return count
	}
	require.Eventually(b, func() bool { return judged() == services*releases }, 10*time.Minute, 10*time.Second)
	for b.Loop() {
		require.Equal(b, services*releases, judged())
	}
}
