package dev

import (
	"archive/zip"
	"bytes"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	namespacepb "go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"
	_ "modernc.org/sqlite"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

var record = flag.String("record", "", "store a data directory as testdata/NAME.zip; see `make record-data`")

// recorder is the host name that histories are recorded under, so that they name no real machine.
const recorder = "recorder"

func TestStoredDataDirectoriesOpen(t *testing.T) {
	t.Parallel()
	if *record != "" {
		recordData(t, filepath.Join("testdata", *record+".zip"))
	}
	archives, err := filepath.Glob("testdata/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			require.NoError(t, err)
			defer archive.Close()
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, archive))
			temporal := testenv.Dev(t, "--data-dir", dir).Client

			finished := verdict(t, temporal, "finished")
			require.Equal(t, v1alpha1.PhaseFailed, finished.Phase)
			require.Contains(t, finished.Message, "result == 1")
			listed, err := temporal.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: contract.AttributeNamespace + " = 'shop'"})
			require.NoError(t, err)
			require.EqualValues(t, 2, listed.GetCount())

			require.NoError(t, temporal.SignalWorkflow(t.Context(), runs.WorkflowID(named("open")), "", contract.SignalApprove, nil))
			resumed := verdict(t, temporal, "open")
			require.Equal(t, v1alpha1.PhaseSuccessful, resumed.Phase, resumed.Message)
			successes := map[string]int32{}
			for _, result := range resumed.MetricResults {
				successes[result.Name] = result.Successful
			}
			require.Equal(t, map[string]int32{"health": 3, "sign-off": 1}, successes)
		})
	}
}

// recordData stores a finished run and an open one. The open one has measured and awaits an approval,
// so it needs no backend when it goes on.
func recordData(t *testing.T, path string) {
	host, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, recorder, host, "record with `make record-data`")
	// The server stores the path that it is given, so that is relative.
	const dir = "data"
	require.NoDirExists(t, dir)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	dev := testenv.Dev(t, "--data-dir", dir)
	// Otherwise the finished run would expire as soon as an old recording is opened.
	_, err = dev.Client.WorkflowService().UpdateNamespace(t.Context(), &workflowservice.UpdateNamespaceRequest{
		Namespace: dev.Connection.Namespace,
		Config:    &namespacepb.NamespaceConfig{WorkflowExecutionRetentionTtl: durationpb.New(50 * 365 * 24 * time.Hour)},
	})
	require.NoError(t, err)
	dev.Restart()

	const metric = `{name: health, count: 3, interval: 200ms, successCondition: result == 1, provider: {web: {url: %q}}}`
	const approval = `{name: sign-off, provider: {plugin: {assay/approval: {}}}}`
	startRun(t, dev.Client, "assay", "finished", fmt.Sprintf("metrics: ["+metric+"]", newBackend(t, false).url))
	startRun(t, dev.Client, "assay", "open", fmt.Sprintf("metrics: ["+metric+", "+approval+"]", newBackend(t, true).url))
	verdict(t, dev.Client, "finished")
	awaitMetric(t, dev.Client, "open", func(result v1alpha1.MetricResult) bool { return result.Phase.Final() })
	testenv.Eventually(t, "both runs are listed as they stand", func() bool {
		listed, err := dev.Client.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{
			Query: contract.AttributePhase + " = 'Failed' OR " + contract.AttributeRun + " = 'open'",
		})
		return err == nil && listed.GetCount() == 2
	})
	require.Zero(t, dev.Stop())

	for _, name := range []string{"history.db", "visibility.db"} {
		compact(t, filepath.Join(dir, name))
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func compact(t *testing.T, path string) {
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = db.Exec("VACUUM")
	require.NoError(t, err)
	require.NoError(t, db.Close())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, local := range []string{testenv.Root(t), os.TempDir() + "/"} {
		require.False(t, bytes.Contains(content, []byte(local)), "%s holds the path %s", path, local)
	}
}
