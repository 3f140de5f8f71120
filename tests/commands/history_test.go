package commands_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

func TestEveryMeasurementShowsOnceAcrossContinueAsNew(t *testing.T) {
	t.Parallel()
	const metrics, count = 30, 45
	var specs []string
	for i := range metrics {
		specs = append(specs, counting(t, fmt.Sprint("m", i), fmt.Sprintf("interval: 100ms, count: %d", count)))
	}
	run := start(t, "run", template(t, "long", specs...))
	require.Zero(t, run.Wait())

	record := get(t, "long")
	first, err := dev.Client.GetWorkflowHistory(t.Context(), record.WorkflowID, "", false, 0).Next()
	require.NoError(t, err)
	require.NotEmpty(t, first.GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId(), "the run must have rolled over")
	require.Len(t, record.Metrics, metrics)
	for _, metric := range record.Metrics {
		require.Len(t, metric.Measurements, count)
		shown := regexp.MustCompile(`(?m)  `+metric.Name+` +#(\d+) +✔ Successful +(\d+)$`).FindAllStringSubmatch(run.Log(), -1)
		require.Len(t, shown, count)
		for i, m := range metric.Measurements {
			assert.Equal(t, i+1, m.Number)
			assert.Equal(t, []string{strconv.Itoa(m.Number), m.Value}, shown[i][1:])
		}
	}
	reader := history.Reader{Client: dev.Client, Namespace: "default", Converter: dev.Connection.Converter, Failures: dev.Connection.Failures, Executions: 1}
	present, err := reader.Read(t.Context(), record.WorkflowID)
	require.NoError(t, err)
	assert.True(t, present.Recent)
	for _, metric := range present.Metrics {
		assert.EqualValues(t, count, metric.Count)
		assert.Less(t, len(metric.Measurements), count, "the last execution alone was read")
		for _, m := range metric.Measurements {
			assert.Equal(t, strconv.Itoa(m.Number), m.Value)
		}
	}
	testenv.Eventually(t, "one row for the run", func() bool {
		list := assay(t, "list")
		return strings.Count(list, "\nlong ") == 1 && regexp.MustCompile(`\nlong +Successful`).MatchString(list)
	})
}

func TestARunIsReadWithNoWorker(t *testing.T) {
	t.Parallel()
	run := start(t, "run", template(t, "orphan", approval, counting(t, "up", "interval: 100ms, failureLimit: 1000000, successCondition: result != 2")))
	run.AwaitLog("#12")
	run.Kill()

	record := get(t, "orphan")
	up := record.Metric("up")
	assert.True(t, record.Unattended)
	assert.Equal(t, v1alpha1.PhaseRunning, record.Phase)
	assert.GreaterOrEqual(t, len(up.Measurements), 12)
	assert.EqualValues(t, len(up.Measurements), up.Count)
	assert.Len(t, record.Approvals(), 1)

	require.NoError(t, dev.Client.TerminateWorkflow(t.Context(), record.WorkflowID, "", "its worker is gone"))
	record = get(t, record.WorkflowID)
	assert.Equal(t, v1alpha1.PhaseInconclusive, record.Phase)
	assert.Equal(t, "The workflow was terminated in Temporal: its worker is gone", record.Message)
	assert.Len(t, record.Metric("up").Measurements, len(up.Measurements))
	assert.Empty(t, record.Approvals())
}

func TestAnInterruptCancelsTheRunAndNeverExitsZero(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"int": syscall.SIGINT, "hup": syscall.SIGHUP} {
		run := start(t, "run", template(t, name, counting(t, name, "interval: 200ms")))
		run.AwaitLog("#1")
		run.Signal(signal)
		assert.Equal(t, 3, run.Wait())
		assert.Contains(t, run.Log(), "? Inconclusive  default/"+name)
		assert.Equal(t, v1alpha1.PhaseInconclusive, get(t, name).Phase)
	}
}

func TestThePrintedCommandDecidesAnApprovalOnThePrivateServer(t *testing.T) {
	t.Parallel()
	run := testenv.Start(t, testenv.Binary(t), "run", template(t, "private", approval))
	run.AwaitLog("assay reject")
	command := regexp.MustCompile(`assay (approve .* --temporal-address=127.0.0.1:\d+)`).FindStringSubmatch(run.Log())
	require.NotNil(t, command, run.Log())

	testenv.Output(t, testenv.Command(testenv.Binary(t), append(strings.Fields(command[1]), "--by", "release-team")...))
	assert.Zero(t, run.Wait())
	assert.Contains(t, run.Log(), "approved by release-team")
}

func TestCommandsNeedNoSearchAttributes(t *testing.T) {
	t.Parallel()
	_, err := dev.Client.WorkflowService().RegisterNamespace(t.Context(), &workflowservice.RegisterNamespaceRequest{
		Namespace: "bare", WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	})
	require.NoError(t, err)
	const bare = "--temporal-namespace=bare"
	rollout := filepath.Join(t.TempDir(), "rollout.yaml")
	require.NoError(t, os.WriteFile(rollout, []byte(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web},
		spec: {strategy: {blueGreen: {prePromotionAnalysis: {templates: [{templateName: bare}]}}}}}`), 0o600))
	assay(t, "list", bare)
	require.Equal(t, 1, start(t, "run", rollout, template(t, "bare", counting(t, "up", "successCondition: result < 0")), bare).Wait())

	testenv.Eventually(t, "the run in the list", func() bool {
		return strings.Contains(assay(t, "list", "--rollout", "web", "--phase", "Failed", bare), "web-pre")
	})
	assert.Empty(t, assay(t, "list", "--rollout", "other", bare))
	assert.Equal(t, "pre-promotion", get(t, "web-pre", "-A", bare).Stage)
}

func TestGetPrefersARunToItsShadowAndKeepsWhatCameBeforeTheWorkflow(t *testing.T) {
	t.Parallel()
	var input contract.Input
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{
		"run": {"namespace": "default", "name": "resumed", "uid": "1"},
		"spec": {"metrics": [{"name": "up", "interval": "100ms", "count": 4, "provider": {"web": {"url": "%s/values/resumed?v=7"}}}]},
		"status": {"phase": "Running", "startedAt": "2020-01-01T00:00:00Z", "metricResults": [{"name": "up", "phase": "Running", "count": 2, "successful": 2,
			"measurements": [{"phase": "Successful", "value": "5", "startedAt": "2020-01-01T00:00:01Z", "finishedAt": "2020-01-01T00:00:01Z"}]}]}}`, backend.URL), &input))
	launcher := runs.Launcher{Client: dev.Client, TaskQueue: "assay"}
	resumed, err := launcher.Start(t.Context(), input)
	require.NoError(t, err)
	require.NoError(t, resumed.Get(t.Context(), nil))
	input.Run.Origin, input.Status = contract.Shadow, v1alpha1.AnalysisRunStatus{}
	_, err = (&runs.Launcher{Client: dev.Client, TaskQueue: "unserved"}).Start(t.Context(), input)
	require.NoError(t, err)
	testenv.Eventually(t, "both in the list", func() bool {
		return regexp.MustCompile(`(?s)resumed \(shadow\).*resumed +Successful`).MatchString(assay(t, "list"))
	})

	record := get(t, "resumed")
	assert.Equal(t, contract.Standalone, record.Origin)
	var shown []string
	for _, m := range record.Metric("up").Measurements {
		shown = append(shown, fmt.Sprintf("#%d %s", m.Number, m.Value))
	}
	assert.Equal(t, []string{"#2 5", "#3 7", "#4 7"}, shown)
}

func TestNamesInAnyScriptRunAndAreFound(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("배포 ", 8) + "é"
	require.Zero(t, start(t, "run", template(t, name, counting(t, "오류", "count: 1"))).Wait())
	for _, run := range []string{name, "default/" + name} {
		record := get(t, run)
		assert.Equal(t, name, record.Name)
		assert.Equal(t, v1alpha1.PhaseSuccessful, record.Phase)
	}
}
