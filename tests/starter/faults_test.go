//go:build e2e

package starter_test

import (
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

func TestTwoStartersReconcileWithTemporal(t *testing.T) {
	w := newWorld(t)
	w.watch("--reconcile-interval", "1s")
	w.watch("--reconcile-interval", "1s")

	w.scene("terminated-in-temporal", func(w world, name string) {
		w.createRun(name, "", "metrics: ["+jobMetric("soak", "sleep 600")+"]")
		run := w.awaitRun(name, measured)
		require.Len(w, w.jobUIDs(run), 1)
		require.NoError(w, temporal.Client.TerminateWorkflow(ctx, workflowID(run), "", "wrong cluster"))
		run = w.awaitVerdict(name, v1alpha1.PhaseInconclusive)
		assert.Regexp(w, "terminated in Temporal.*: wrong cluster", run.Status.Message)
		testenv.Eventually(w, "the Job's removal", func() bool { return len(w.jobUIDs(run)) == 0 })
	})
	w.scene("cancelled-in-temporal", func(w world, name string) {
		w.gatedRun(name)
		require.NoError(w, temporal.Client.CancelWorkflow(ctx, workflowID(w.awaitRun(name, measured)), ""))
		assert.Contains(w, w.awaitVerdict(name, v1alpha1.PhaseInconclusive).Status.Message, "cancelled in Temporal")
	})
	w.scene("backed-up", func(w world, name string) {
		w.createRun(name, "", "metrics: ["+w.gateMetric("early", name+"-early")+", "+w.gateMetric("late", name)+"]")
		w.set(name+"-early", pass)
		before := w.awaitRun(name, func(run *v1alpha1.AnalysisRun) bool { return run.Status.RunSummary.Successful == 1 })
		w.set(name+"-early", fail)
		copied := name + "-restored"
		w.restore(before, copied)
		w.awaitEvents(copied, "WorkflowRestarted", "goes on from the run's status")
		w.set(name, pass)
		assert.Equal(w, before.Status.StartedAt, w.awaitVerdict(copied, v1alpha1.PhaseSuccessful).Status.StartedAt)
	})
	w.scene("verdict-not-landed", func(w world, name string) {
		w.set(name, fail)
		w.gatedRun(name)
		first := w.awaitVerdict(name, v1alpha1.PhaseFailed)
		w.awaitClosed(workflowID(first))
		w.patch(v1alpha1.AnalysisRuns, name, `{"status": {"phase": "Running", "message": null, "completedAt": null}}`)
		assert.Equal(w, first.Status, w.awaitRun(name).Status)
	})
}

// restore creates a copy of a run, as a backup does: it names a workflow that Temporal does not have.
func (w world) restore(run *v1alpha1.AnalysisRun, name string) {
	copied := v1alpha1.AnalysisRun{TypeMeta: run.TypeMeta, Spec: run.Spec, Status: run.Status}
	copied.Name, copied.Annotations = name, run.Annotations
	encoded, err := json.Marshal(copied)
	require.NoError(w, err)
	w.apply("%s", encoded)
}

func TestARestartedStarterCatchesUp(t *testing.T) {
	w := newWorld(t)
	starter := w.watch()
	// Too long for a workflow id, so only the memo has it.
	deleted := "deleted-" + strings.Repeat("x", 200)
	slow := "metrics: [" + strings.Replace(w.gateMetric("gate", "closed"), "interval: 1s", "interval: 1h", 1) + "]"
	w.createRun(deleted, "", slow)
	w.createRun("terminated", "", slow)
	w.gatedRun("forgotten")
	orphan, forgotten := w.awaitRun(deleted, measured), w.awaitRun("forgotten", measured)
	standalone, err := (&runs.Launcher{Client: temporal.Client, TaskQueue: "assay"}).Start(ctx, contract.Input{
		Run: contract.RunRef{Namespace: w.namespace, Name: "standalone", UID: runs.NewUID()}, Spec: w.awaitRun("terminated", measured).Spec,
	})
	require.NoError(t, err)

	starter.Kill()
	w.deleteRun(deleted)
	w.patch(v1alpha1.AnalysisRuns, "terminated", `{"spec": {"terminate": true}}`)
	_, err = temporal.Client.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: temporal.Connection.Namespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: workflowID(forgotten)},
	})
	require.NoError(t, err)
	testenv.Eventually(t, "the workflow's deletion", func() bool {
		_, err := temporal.Client.DescribeWorkflow(ctx, workflowID(forgotten), "")
		return err != nil
	})
	w.set("forgotten", pass)
	starter.Start()

	w.awaitClosed(workflowID(orphan))
	w.awaitVerdict("terminated", v1alpha1.PhaseSuccessful)
	assert.Positive(t, w.awaitVerdict("forgotten", v1alpha1.PhaseSuccessful).Status.MetricResults[0].Error)
	assert.True(t, w.workflowOpen(standalone.GetID()))
}

func TestARunWaitsForTemporalAndSaysSo(t *testing.T) {
	w := newWorld(t)
	address := testenv.FreeAddress(t)
	starter := testenv.Launch(t, "watch", w.flags("--temporal-address", address)...)
	w.set("patient", pass)
	w.gatedRun("patient")
	w.awaitEvents("patient", "TemporalUnreachable", "The run waits")
	w.awaitSeries(starter, "assay_starter_temporal_up 0", "assay_runs_waiting 1")
	assert.Empty(t, w.awaitRun("patient", exists).Status.Phase)

	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	defer listener.Close()
	go forward(listener, temporal.Address)
	w.awaitVerdict("patient", v1alpha1.PhaseSuccessful)
	w.awaitSeries(starter, "assay_starter_temporal_up 1", "assay_runs_waiting 0")
	assert.Zero(t, starter.Stop())
}

func forward(listener net.Listener, address string) {
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		if far, err := net.Dial("tcp", address); err == nil {
			go pipe(near, far)
			go pipe(far, near)
		}
	}
}
