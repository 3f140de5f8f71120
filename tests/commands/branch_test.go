package commands_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

// launch starts a run that the worker of `assay dev` executes. It lasts until its approval is decided.
func launch(t *testing.T, name string, metrics, count int) (contract.Input, string) {
	input := contract.Input{Run: contract.RunRef{Namespace: "default", Name: name, UID: "1"}}
	specs := []string{`{"name": "gate", "provider": {"plugin": {"assay/approval": {}}}}`}
	for i := range metrics {
		specs = append(specs, fmt.Sprintf(`{"name": "m%d", "interval": "100ms", "count": %d, "provider": {"web": {"url": "%s/counter/%s/%d"}}}`, i, count, backend.URL, name, i))
	}
	require.NoError(t, json.Unmarshal([]byte(`{"metrics": [`+strings.Join(specs, ",")+`]}`), &input.Spec))
	started, err := (&runs.Launcher{Client: dev.Client, TaskQueue: "assay"}).Start(t.Context(), input)
	require.NoError(t, err)
	return input, started.GetID()
}

func awaitCount(t *testing.T, count int32, args ...string) (record history.Record) {
	testenv.Eventually(t, "the measurements", func() bool {
		record = get(t, args...)
		for _, metric := range record.Metrics {
			if metric.Name != "gate" && metric.Count < count {
				return false
			}
		}
		return len(record.Metrics) > 0
	})
	return record
}

// reset does what the Temporal UI does: it goes back to the nth workflow task of the live execution.
func reset(t *testing.T, workflowID string, nth int) {
	var tasks []int64
	for events := dev.Client.GetWorkflowHistory(t.Context(), workflowID, "", false, 0); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.GetEventId())
		}
	}
	_, err := dev.Client.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: workflowID},
		WorkflowTaskFinishEventId: tasks[min(nth, len(tasks))-1], RequestId: runs.NewUID(), Reason: "a test",
	})
	require.NoError(t, err)
}

func assertEachOnce(t *testing.T, metric *history.Metric, count int) {
	t.Helper()
	require.Len(t, metric.Measurements, count, metric.Name)
	values := map[string]bool{}
	for i, m := range metric.Measurements {
		assert.Equal(t, i+1, m.Number)
		values[m.Value] = true
	}
	assert.Len(t, values, count, "no value of a counter comes twice")
}

func assertOneSuccessfulRow(t *testing.T, name string) {
	testenv.Eventually(t, "the verdict in the list", func() bool { return strings.Contains(assay(t, "list", "--phase", "Successful"), "\n"+name+" ") })
	assert.Equal(t, 1, strings.Count(assay(t, "list"), "\n"+name+" "))
	assert.NotContains(t, assay(t, "list", "--phase", "Inconclusive"), "\n"+name+" ")
}

func TestAfterAResetOnlyTheLiveBranchIsShown(t *testing.T) {
	t.Parallel()
	const metrics, count = 30, 45
	_, id := launch(t, "reset", metrics, count)
	watch := start(t, "get", id, "--watch")
	watch.AwaitLog(fmt.Sprint("#", count))
	awaitCount(t, count, id)
	first, err := dev.Client.GetWorkflowHistory(t.Context(), id, "", false, 0).Next()
	require.NoError(t, err)
	require.NotEmpty(t, first.GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId(), "the run must have rolled over")

	reset(t, id, 2)
	assert.Equal(t, v1alpha1.PhaseRunning, awaitCount(t, count, id).Phase)
	assay(t, "approve", id)
	assert.Zero(t, watch.Wait(), "a watch follows the reset")
	record := get(t, "reset")
	for i := range metrics {
		assertEachOnce(t, record.Metric(fmt.Sprint("m", i)), count)
	}
	assertOneSuccessfulRow(t, "reset")
}

func TestAReplacedWorkflowKeepsTheMeasurementsThatItsStatusCounted(t *testing.T) {
	t.Parallel()
	const count = 40
	input, id := launch(t, "replaced", 1, count)
	awaitCount(t, 15, id)
	answer, err := dev.Client.QueryWorkflow(t.Context(), id, "", contract.QueryStatus)
	require.NoError(t, err)
	require.NoError(t, answer.Get(&input.Status))
	awaitCount(t, count, id)

	_, err = dev.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{
		ID: id, TaskQueue: "assay", WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
	}, contract.WorkflowAnalysis, input)
	require.NoError(t, err)
	awaitCount(t, count, id)
	assay(t, "approve", id)
	assertOneSuccessfulRow(t, "replaced")
	record := get(t, "replaced")
	assertEachOnce(t, record.Metric("m0"), count)
	assert.Equal(t, "1", record.Metric("m0").Measurements[0].Value)
	assert.Len(t, record.Metric("gate").Measurements, 1)
}
