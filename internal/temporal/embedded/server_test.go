package embedded_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.temporal.io/server/common/testing/freeport"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/connect"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/embedded"
	"github.com/assay/assay/internal/temporal/runs"
)

func start(t *testing.T, options embedded.Options) (*embedded.Server, *connect.Connection) {
	t.Helper()
	options.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := embedded.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	connection, err := connect.Dial(t.Context(), config.Default(), connect.Options{Embedded: server.Address})
	require.NoError(t, err)
	t.Cleanup(connection.Client.Close)
	return server, connection
}

func nap(ctx workflow.Context) (string, error) {
	return "rested", workflow.Sleep(ctx, 10*time.Millisecond)
}

func startNap(t *testing.T, c client.Client) {
	t.Helper()
	options := client.StartWorkflowOptions{ID: "nap", TaskQueue: "naps", TypedSearchAttributes: runs.Attributes(contract.RunRef{Namespace: "shop", Name: "nap", Rollout: "cart"})}
	_, err := c.ExecuteWorkflow(t.Context(), options, nap)
	require.NoError(t, err)
}

func finishNap(t *testing.T, c client.Client) {
	t.Helper()
	w := worker.New(c, "naps", worker.Options{})
	w.RegisterWorkflow(nap)
	require.NoError(t, w.Start())
	defer w.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var result string
	require.NoError(t, c.GetWorkflow(ctx, "nap", "").Get(ctx, &result))
	require.Equal(t, "rested", result)
	require.Eventually(t, func() bool {
		found, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: "AssayRollout = 'cart' AND ExecutionStatus = 'Completed'"})
		return err == nil && found.GetCount() == 1
	}, time.Minute, 20*time.Millisecond)
}

func TestInMemoryServerRunsAndIndexesWorkflows(t *testing.T) {
	_, connection := start(t, embedded.Options{})
	startNap(t, connection.Client)
	finishNap(t, connection.Client)

	added, err := connection.Register(t.Context())
	require.NoError(t, err)
	require.Empty(t, added)
}

func TestWorkflowGoesOnAfterARestartOnOtherPorts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my data? 100% #1")
	first, connection := start(t, embedded.Options{DataDir: dir})
	startNap(t, connection.Client)

	_, err := embedded.Start(t.Context(), embedded.Options{DataDir: dir})
	require.ErrorContains(t, err, "another 'assay dev' is using it")

	first.Stop()
	second, connection := start(t, embedded.Options{DataDir: dir, UIPort: freeport.MustGetFreePort()})
	require.NotEqual(t, first.Address, second.Address)
	finishNap(t, connection.Client)

	reply, err := http.Get(second.UIURL + "/api/v1/namespaces/default/workflows")
	require.NoError(t, err)
	defer reply.Body.Close()
	list, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	require.Contains(t, string(list), `"nap"`)
}

func TestStartRefuses(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	port := busy.Addr().(*net.TCPAddr).Port
	holding := func(name, content string) string {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return dir
	}

	for name, test := range map[string]struct {
		options embedded.Options
		want    string
	}{
		"a busy port":           {embedded.Options{Port: port}, fmt.Sprintf("port %d is in use; stop what listens there, or choose another with --port", port)},
		"a busy UI port":        {embedded.Options{UIPort: port}, "choose another with --ui-port"},
		"one port for both":     {embedded.Options{Port: port, UIPort: port}, "are both"},
		"another format":        {embedded.Options{DataDir: holding("format", "assay 99\n")}, `its format is "assay 99"`},
		"a damaged database":    {embedded.Options{DataDir: holding("history.db", "these bytes are not those of a database")}, "not a database"},
		"a file as a directory": {embedded.Options{DataDir: filepath.Join(holding("file", ""), "file")}, "not a directory"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := embedded.Start(t.Context(), test.options)
			require.ErrorContains(t, err, test.want)
		})
	}
}
