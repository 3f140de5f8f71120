package dev

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

func freePort(t *testing.T) string { return strconv.Itoa(testenv.FreePort(t)) }

func TestRunGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *testenv.DevServer){
		"SIGTERM": func(t *testing.T, dev *testenv.DevServer) { require.Zero(t, dev.Stop()) },
		"SIGKILL": func(_ *testing.T, dev *testenv.DevServer) { dev.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, service := testenv.Dev(t), newBackend(t, false)
			startRun(t, first.Client, "assay", "check", service.spec())
			before := awaitMetric(t, first.Client, "check", failedTwice)
			end(t, first)

			service.healthy.Store(true)
			after := verdict(t, testenv.Dev(t, "--data-dir", first.DataDir).Client, "check")
			require.Equal(t, v1alpha1.PhaseSuccessful, after.Phase)
			require.Equal(t, before.StartedAt, after.StartedAt)
			require.GreaterOrEqual(t, after.MetricResults[0].Failed, before.MetricResults[0].Failed)
			require.Equal(t, after.MetricResults[0].Failed+1, after.MetricResults[0].Count)
		})
	}
}

func TestAssayRunOutlastsARestartOfItsServer(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testenv.DevServer){
		"SIGTERM": func(dev *testenv.DevServer) { dev.Stop() },
		"SIGKILL": func(dev *testenv.DevServer) { dev.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dev, file := testenv.Dev(t, "--ui-port", "0"), filepath.Join(t.TempDir(), "run.yaml")
			require.NoError(t, os.WriteFile(file, []byte(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun, metadata: {name: check},
  spec: {metrics: [{name: gate, provider: {plugin: {assay/approval: {}}}}]}}`), 0o600))
			run := testenv.Start(t, testenv.Binary(t), "run", file, "--temporal-address", dev.Address)
			run.AwaitLog("waits for a decision")

			end(dev)
			dev.Start()
			output, code := assay(t, nil, "approve", "check", "--temporal-address", dev.Address)
			require.Zero(t, code, output)
			require.Zero(t, run.Wait(), run.Log())
		})
	}
}

func TestDevNeedsNothingButItsBinary(t *testing.T) {
	t.Parallel()
	home, port, uiPort := t.TempDir(), freePort(t), freePort(t)
	command := testenv.Command(testenv.Binary(t), "dev", "--port", port, "--ui-port", uiPort)
	// What is set for another server must not reach the embedded one.
	command.Dir, command.Env = home, []string{"HOME=" + home, "TEMPORAL_API_KEY=for-another", "TEMPORAL_NAMESPACE=another"}
	dev := testenv.StartCommand(t, command)
	dev.AwaitLog("worker started")

	page, err := testenv.Get("http://127.0.0.1:" + uiPort)
	require.NoError(t, err)
	require.Contains(t, page, "<html")
	data := filepath.Join(home, ".local", "share", "assay")
	require.FileExists(t, filepath.Join(data, "history.db"))

	for want, args := range map[string][]string{
		"port " + port + " is in use":     {"--data-dir", t.TempDir(), "--port", port},
		"another 'assay dev' is using it": {"--data-dir", data, "--port", freePort(t)},
		"need --watch":                    {"--data-dir", t.TempDir(), "--port", freePort(t), "--create-runs"},
		"no Kubernetes cluster":           {"--data-dir", t.TempDir(), "--port", freePort(t), "--watch"},
	} {
		output, code := assay(t, nil, append([]string{"dev", "--ui-port", "0"}, args...)...)
		require.Contains(t, output, want)
		require.Equal(t, 2, code)
	}
	require.Zero(t, dev.Stop())
}

func TestEncryptedRunSurvivesRotationAndShowsInTheUI(t *testing.T) {
	t.Parallel()
	oldKey, newKey := filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "new")
	require.NoError(t, os.WriteFile(oldKey, []byte(strings.Repeat("old ", 10)), 0o600))
	require.NoError(t, os.WriteFile(newKey, []byte(strings.Repeat("new ", 10)), 0o600))
	first, service := testenv.Dev(t, "--temporal-key-files", oldKey), newBackend(t, false)
	startRun(t, first.Client, "assay", "check", service.spec())
	awaitMetric(t, first.Client, "check", failedTwice)
	require.Zero(t, first.Stop())

	service.healthy.Store(true)
	dev := testenv.Dev(t, "--data-dir", first.DataDir, "--temporal-key-files", newKey+","+oldKey)
	require.Equal(t, v1alpha1.PhaseSuccessful, verdict(t, dev.Client, "check").Phase)

	var input []*commonpb.Payload
	events := dev.Client.GetWorkflowHistory(t.Context(), runs.WorkflowID(named("check")), "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		require.NoError(t, err)
		require.NotContains(t, event.String(), service.url)
		input = append(input, event.GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()...)
	}

	var settings struct{ Codec struct{ Endpoint string } }
	page, err := testenv.Get(dev.UIURL + "/api/v1/settings")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(page), &settings))
	address := testenv.FreeAddress(t)
	testenv.Start(t, testenv.Binary(t), "codec", "--listen", address, "--temporal-key-files", oldKey).AwaitLog("codec endpoint started")
	for _, endpoint := range []string{settings.Codec.Endpoint, "http://" + address} {
		decoded, err := converter.NewRemotePayloadCodec(converter.RemotePayloadCodecOptions{Endpoint: endpoint}).Decode(input)
		require.NoError(t, err)
		require.Contains(t, string(decoded[0].GetData()), service.url)
	}
}

func TestDemoShowsAPassAndAnExplainedFailure(t *testing.T) {
	t.Parallel()
	testenv.Build(t, "./examples/service")
	uiPort := freePort(t)
	demo := testenv.Command(filepath.Join(testenv.Root(t), "examples", "demo", "run"))
	demo.Env = append(demo.Env, "ASSAY_TEST_BINARY="+testenv.Binary(t), "DEMO_PORT="+freePort(t), "DEMO_UI_PORT="+uiPort, "DEMO_DIR="+t.TempDir())
	output, err := demo.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, want := range []string{"Successful", `Metric "error-rate" assessed Failed`, "result < 0.05", "http://127.0.0.1:" + uiPort + "/namespaces/default/workflows/"} {
		require.Contains(t, string(output), want)
	}
}
