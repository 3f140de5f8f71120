//go:build e2e

package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/workflows"
)

func job(script string) string {
	return `{job: {spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, terminationGracePeriodSeconds: 1,
    containers: [{name: check, image: "busybox:1", command: [sh, -c, "` + script + `"]}]}}}}}`
}

func answerOne(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, 1) }

func TestARolloverLosesNoCounterAndNoJob(t *testing.T) {
	t.Parallel()
	var requests, jobsBegun atomic.Int32
	var released atomic.Bool
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/begun":
			jobsBegun.Add(1)
		case r.URL.Path == "/metric":
			fmt.Fprint(w, requests.Add(1))
		case !released.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	// The condition holds only if each measurement knows of the one before it.
	run := create(t, namespace, "rollover", url, `{metrics: [
  {name: fast, interval: 100ms, successCondition: "result == 1 || result > previous[-1]", provider: {web: {url: "$URL/metric"}}},
  {name: job, provider: `+job("wget -qO- $URL/begun; until wget -qO- $URL/gate; do sleep 1; done")+`}]}`)
	id := runs.WorkflowID(run)
	testenv.Eventually(t, "a rollover", func() bool {
		described, err := dev.Client.DescribeWorkflowExecution(t.Context(), id, "")
		return err == nil && described.WorkflowExecutionInfo.FirstRunId != described.WorkflowExecutionInfo.Execution.RunId
	})
	seen := requests.Load()
	released.Store(true)
	testenv.AwaitRun(t, cluster, namespace, run.Name, func(r *v1alpha1.AnalysisRun) bool { return metric(r, "job").Phase.Final() })
	// Nothing but routine progress can show these.
	later := requests.Load() + 3
	testenv.AwaitRun(t, cluster, namespace, run.Name, func(r *v1alpha1.AnalysisRun) bool { return metric(r, "fast").Count > later })
	patch(t, run, `{"spec": {"terminate": true}}`)

	final := testenv.AwaitRun(t, cluster, namespace, run.Name)
	assert.Equal(t, "Run Terminated", final.Status.Message)
	assert.Greater(t, seen, int32(50))
	assert.Equal(t, requests.Load(), metric(final, "fast").Successful)
	assert.EqualValues(t, 1, metric(final, "job").Successful)
	assert.EqualValues(t, 1, jobsBegun.Load())
	assert.GreaterOrEqual(t, replay(t, dev, run.Name, id), 2)
}

func TestAFailureAfterA429AndASlowAnswer(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch n := requests.Add(1); n {
		case 3:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case 5:
			time.Sleep(3 * run.ShortestQuickWait)
			fallthrough
		default:
			fmt.Fprint(w, n)
		}
	})
	analysisRun := create(t, namespace, "failure", url, `{metrics: [
  {name: m, interval: 200ms, failureLimit: 1, successCondition: "result < 5", provider: {web: {url: "$URL"}}},
  {name: job, provider: `+job("sleep 600")+`}]}`)
	final := testenv.AwaitRun(t, cluster, namespace, analysisRun.Name)
	assert.Equal(t, `Metric "m" assessed Failed due to failed (2) > failureLimit (1): measured 6, so successCondition (result < 5) is false`, final.Status.Message)
	assert.EqualValues(t, 5, metric(final, "m").Count)
	assert.Equal(t, run.MessageTerminated, metric(final, "job").Message)
	replay(t, dev, analysisRun.Name, runs.WorkflowID(analysisRun))
}

func TestApprovalAndDeadline(t *testing.T) {
	t.Parallel()
	run := create(t, namespace, "approval", serve(t, answerOne), `{metrics: [
  {name: warm, provider: {web: {url: "$URL"}}}, {name: ask, provider: {plugin: {assay/approval: {timeout: 1h}}}},
  {name: endless, interval: 1h, provider: {web: {url: "$URL"}}}], dryRun: [{metricName: endless}],
  args: [{name: assay.after.ask, value: warm}, {name: assay.deadline.endless, value: 2s}]}`)
	testenv.AwaitRun(t, cluster, namespace, run.Name, func(r *v1alpha1.AnalysisRun) bool { return metric(r, "ask").Phase == v1alpha1.PhaseRunning })
	require.NoError(t, dev.Client.SignalWorkflow(t.Context(), runs.WorkflowID(run), "", contract.SignalApprove, contract.Decision{By: "on-call"}))
	final := testenv.AwaitRun(t, cluster, namespace, run.Name)
	assert.Equal(t, v1alpha1.PhaseSuccessful, final.Status.Phase)
	assert.Contains(t, metric(final, "endless").Message, "assay.deadline (2s)")
	replay(t, dev, run.Name, runs.WorkflowID(run))
}

func TestCancellingStopsTheJob(t *testing.T) {
	t.Parallel()
	run := create(t, namespace, "cancelled", "", `{metrics: [{name: job, provider: `+job("sleep 600")+`}]}`)
	testenv.AwaitRun(t, cluster, namespace, run.Name, func(r *v1alpha1.AnalysisRun) bool { return metric(r, "job").Phase == v1alpha1.PhaseRunning })
	require.NoError(t, dev.Client.CancelWorkflow(t.Context(), runs.WorkflowID(run), ""))
	assert.Equal(t, v1alpha1.PhaseInconclusive, testenv.AwaitRun(t, cluster, namespace, run.Name).Status.Phase)
	testenv.Eventually(t, "the Job to go", func() bool {
		jobs, err := cluster.Core.BatchV1().Jobs(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "analysisrun.argoproj.io/uid=" + run.UID})
		return err == nil && len(jobs.Items) == 0
	})
	replay(t, dev, run.Name, runs.WorkflowID(run))
}

func TestAnInvalidRun(t *testing.T) {
	t.Parallel()
	run := create(t, namespace, "invalid", "", `{metrics: [{name: m, count: three, provider: {web: {url: "http://metrics.test"}}}]}`)
	assert.Contains(t, testenv.AwaitRun(t, cluster, namespace, run.Name).Status.Message, `count "three"`)
	replay(t, dev, run.Name, runs.WorkflowID(run))
}

func TestARunThatAnotherEngineLeftIsTakenOver(t *testing.T) {
	t.Parallel()
	run := create(t, namespace, "contested", serve(t, answerOne), `{metrics: [{name: m, interval: 500ms, count: 1000, provider: {web: {url: "$URL"}}}]}`)
	testenv.AwaitRun(t, cluster, namespace, run.Name, func(r *v1alpha1.AnalysisRun) bool { return metric(r, "m").Count > 0 })
	// The other engine's last measurement is so old that it is overdue within seconds.
	at := time.Now().Add(-26 * time.Second).UTC().Format(time.RFC3339)
	patch(t, run, `{"status": {"metricResults": [{"name": "m", "phase": "Running", "count": 999, "successful": 999,
		"measurements": [{"phase": "Successful", "startedAt": "`+at+`", "finishedAt": "`+at+`"}]}]}}`)
	final := testenv.AwaitRun(t, cluster, namespace, run.Name)
	assert.EqualValues(t, 1000, metric(final, "m").Successful)
	assert.Len(t, metric(final, "m").Measurements, 2)
	assert.Equal(t, 3, replay(t, dev, run.Name, runs.WorkflowID(run)), "measuring, standing back, measuring")
}

func TestAStatusWriteNeverGoesBackwards(t *testing.T) {
	t.Parallel()
	unwatched := testenv.Namespace(t, cluster)
	analysisRun := create(t, unwatched, "writes", "", `{metrics: []}`)
	// Two writers, as two workers are, so that each works from a stale version.
	writers := []*kube.StatusWriter{kube.NewStatusWriter(cluster), kube.NewStatusWriter(cluster)}
	for i, step := range []struct {
		uid      string
		sequence int64
		phase    v1alpha1.Phase
		result   contract.WriteResult
		shown    string
	}{
		{analysisRun.UID, 1, "Running", contract.Landed, "1"},
		{analysisRun.UID, 3, "Running", contract.Landed, "3"},
		{analysisRun.UID, 2, "Running", contract.Landed, "3"},
		{"another", 4, "Failed", contract.Gone, "3"},
		{analysisRun.UID, 5, "Failed", contract.Landed, "5"},
		{analysisRun.UID, 6, "Successful", contract.Settled, "5"},
	} {
		p := contract.Publication{Run: analysisRun, Sequence: step.sequence, Base: run.Digest(v1alpha1.AnalysisRunStatus{}),
			Status: v1alpha1.AnalysisRunStatus{Phase: step.phase, Message: fmt.Sprint(step.sequence)}}
		p.Run.UID = step.uid
		receipt, _, err := writers[i%2].Write(t.Context(), p, nil)
		require.NoError(t, err)
		assert.Equal(t, step.result, receipt.Result, "step %d", i)
		live, err := cluster.GetRun(t.Context(), analysisRun)
		require.NoError(t, err)
		assert.Equal(t, step.shown, live.Status.Message, "step %d", i)
	}
}

func TestATeamsWorkflowRunsAnAnalysisThatRunsAnother(t *testing.T) {
	t.Parallel()
	team := worker.New(dev.Client, "team", worker.Options{})
	var analysisID atomic.Value
	team.RegisterWorkflowWithOptions(func(ctx workflow.Context, users int) (map[string]int, error) {
		analysisID.Store(workflow.GetInfo(ctx).ParentWorkflowExecution.ID)
		return map[string]int{"p95": 10 * users}, nil
	}, workflow.RegisterOptions{Name: "LoadTest"})
	team.RegisterWorkflowWithOptions(workflows.Analyze, workflow.RegisterOptions{Name: "Release"})
	require.NoError(t, team.Start())
	defer team.Stop()

	var spec v1alpha1.AnalysisRunSpec
	require.NoError(t, yaml.Unmarshal([]byte(`metrics: [{name: load, successCondition: "result.p95 < 500",
  provider: {plugin: {assay/workflow: {type: LoadTest, taskQueue: team, input: 84}}}}]`), &spec))
	release, err := dev.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "team"}, "Release", workflows.Analysis{Name: "child", Spec: spec})
	require.NoError(t, err)
	var status v1alpha1.AnalysisRunStatus
	require.NoError(t, release.Get(t.Context(), &status))
	assert.Equal(t, v1alpha1.PhaseFailed, status.Phase)
	assert.Contains(t, status.Message, "result.p95 was 840")
	replay(t, dev, "child", fmt.Sprint(analysisID.Load()))
}

func TestAShadowReportsADifferentVerdict(t *testing.T) {
	t.Parallel()
	shadowed := testenv.Namespace(t, cluster)
	shadow := testenv.Dev(t, "--watch", "--shadow", "--namespace", shadowed)
	var measured atomic.Bool
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { measured.Store(true); answerOne(w, r) })
	run := create(t, shadowed, "shadow", url, `{metrics: [{name: m, provider: {web: {url: "$URL"}}}]}`)
	testenv.Eventually(t, "the shadow's measurement", measured.Load)
	patch(t, run, `{"status": {"phase": "Failed", "message": "as Argo saw it"}}`)
	testenv.Eventually(t, "the shadow's report", func() bool { return strings.Contains(shadow.Log(), "as Argo saw it") })
	run.Origin = contract.Shadow
	replay(t, shadow, "shadow", runs.WorkflowID(run)+"/comparison")
}
