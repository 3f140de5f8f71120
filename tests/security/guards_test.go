//go:build e2e

package security

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

// guarded is a worker with no starter, so that the test starts every workflow itself, as someone
// with access to Temporal alone could. Only the namespace `open` takes standalone runs.
type guarded struct {
	cluster      *kube.Cluster
	dev          *testenv.DevServer
	closed, open string
	backend      *parrot
	url          string
}

var token, otherToken = plant("token"), plant("other")

func newGuarded(t *testing.T) *guarded {
	g := &guarded{cluster: testenv.Cluster(t), backend: &parrot{}}
	server := httptest.NewServer(g.backend)
	t.Cleanup(server.Close)
	g.url, g.closed, g.open = server.URL, testenv.Namespace(t, g.cluster), testenv.Namespace(t, g.cluster)
	for _, namespace := range []string{g.closed, g.open} {
		testenv.Apply(t, g.cluster, namespace, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: api}
stringData: {token: %q, other: %[2]q}
---
{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {token: %[2]q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: datadog}, stringData: {api-key: %[2]q, app-key: %[2]q, address: %[3]q}}
`, token, otherToken, server.URL))
	}
	g.dev = testenv.Dev(t, "--ui-port", "0", "--argo-namespace", g.closed, "--worker-standalone-namespaces", g.open)
	return g
}

// specOf has one metric, a Secret arg and a plain one.
func specOf(t *testing.T, key, path, metric string) v1alpha1.AnalysisRunSpec {
	return spec(t, fmt.Sprintf(`
args: [{name: token, valueFrom: {secretKeyRef: {name: api, key: %s}}}, {name: path, value: %s}]
metrics: [{name: check, consecutiveErrorLimit: 0, %s}]`, key, path, metric))
}

func (g *guarded) web() string {
	return fmt.Sprintf(`provider: {web: {url: "%s/ok/{{args.path}}", headers: [{key: X-Token, value: "{{args.token}}"}]}}`, g.url)
}

// create stores an AnalysisRun, and returns the input that a starter would give its workflow.
func (g *guarded) create(t *testing.T, name string, spec v1alpha1.AnalysisRunSpec) contract.Input {
	stored := testenv.Apply(t, g.cluster, g.closed, fmt.Sprintf(
		`{"apiVersion": "argoproj.io/v1alpha1", "kind": "AnalysisRun", "metadata": {"name": %q}, "spec": %s}`, name, asJSON(t, spec)))
	return contract.Input{Run: runs.Identify(stored[0], contract.Cluster), Spec: spec}
}

func (g *guarded) start(t *testing.T, input contract.Input) client.WorkflowRun {
	started, err := (&runs.Launcher{Client: g.dev.Client, TaskQueue: "assay"}).Start(t.Context(), input)
	require.NoError(t, err)
	return started
}

func verdict(t *testing.T, started client.WorkflowRun) (status v1alpha1.AnalysisRunStatus) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.WaitLimit)
	defer cancel()
	err := started.Get(ctx, &status)
	status, err = runs.Verdict(status, err)
	require.NoError(t, err)
	return status
}

// resumed skips the first activity, as a workflow that continues as new does.
func resumed(t *testing.T, input contract.Input) contract.Input {
	plan, _, err := plan.New(input.Spec, plan.Options{})
	require.NoError(t, err)
	return contract.Input{Run: input.Run, Checkpoint: &contract.Checkpoint{
		Plan: plan, State: run.Resume(plan, v1alpha1.AnalysisRunStatus{}, metav1.Now().Time).State(), Base: run.Digest(v1alpha1.AnalysisRunStatus{}),
	}}
}

func (g *guarded) jobs(t *testing.T, namespace string) int {
	list, err := g.cluster.Core.BatchV1().Jobs(namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return len(list.Items)
}

func TestWorkerActsOnlyForWhatTheClusterHolds(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	const datadog = `provider: {datadog: {query: errors}}`
	passing := job("true")

	t.Run("an input that differs from its object gets no Secret and no Job", func(t *testing.T) {
		started := map[string]client.WorkflowRun{}
		for name, test := range map[string]struct {
			live   string
			change func(*contract.Input)
		}{
			"uid":        {g.web(), func(in *contract.Input) { in.Run.UID += "0" }},
			"uid-job":    {passing, func(in *contract.Input) { in.Run.UID += "0" }},
			"url":        {g.web(), func(in *contract.Input) { in.Spec.Metrics[0].Provider.Web.URL += "/elsewhere" }},
			"condition":  {g.web(), func(in *contract.Input) { in.Spec.Metrics[0].SuccessCondition = "true" }},
			"plain-arg":  {g.web(), func(in *contract.Input) { in.Spec = specOf(t, "token", "elsewhere", g.web()) }},
			"secret-arg": {g.web(), func(in *contract.Input) { in.Spec = specOf(t, "other", "live", g.web()) }},
			"provider": {g.web(), func(in *contract.Input) {
				in.Spec.Args, in.Spec.Metrics = nil, specOf(t, "token", "live", datadog).Metrics
			}},
			"job": {passing, func(in *contract.Input) { in.Spec = specOf(t, "token", "live", job("echo another")) }},
			"shadow": {g.web(), func(in *contract.Input) {
				in.Run.Origin, in.Spec = contract.Shadow, specOf(t, "other", "live", g.web())
			}},
			"shadow-job":         {passing, func(in *contract.Input) { in.Run.Origin = contract.Shadow }},
			"standalone":         {g.web(), func(in *contract.Input) { in.Run.Origin = contract.Standalone }},
			"standalone-job":     {passing, func(in *contract.Input) { in.Run.Origin = contract.Standalone }},
			"standalone-datadog": {datadog, func(in *contract.Input) { in.Run.Origin, in.Spec.Args = contract.Standalone, nil }},
			"unknown-origin":     {g.web(), func(in *contract.Input) { in.Run.Origin, in.Spec = "other", specOf(t, "other", "live", g.web()) }},
		} {
			input := g.create(t, name+"-resumed", specOf(t, "token", "live", test.live))
			test.change(&input)
			started[name+", resumed"] = g.start(t, resumed(t, input))

			// A new workflow for the right object takes its spec from there, as the next test shows.
			input = g.create(t, name, specOf(t, "token", "live", test.live))
			honest := input.Run
			if test.change(&input); input.Run != honest {
				started[name] = g.start(t, input)
			}
		}
		for name, workflow := range started {
			status := verdict(t, workflow)
			assert.Regexp(t, "Refused: |AnalysisRun was deleted", status.Message, name)
			assert.NotEqual(t, v1alpha1.PhaseSuccessful, status.Phase, name)
		}
		assert.Empty(t, g.backend.requests())
		assert.Zero(t, g.jobs(t, g.closed))
	})

	t.Run("what the object or the configuration allows gets both", func(t *testing.T) {
		standalone := func(name, metric string) contract.Input {
			return contract.Input{Run: contract.RunRef{Namespace: g.open, Name: name, UID: name}, Spec: specOf(t, "token", "standalone", metric)}
		}
		overruled := g.create(t, "overruled", specOf(t, "token", "live", g.web()))
		overruled.Spec = specOf(t, "other", "elsewhere", g.web())
		for _, workflow := range []client.WorkflowRun{
			g.start(t, overruled),
			g.start(t, g.create(t, "web", specOf(t, "token", "new", g.web()))),
			g.start(t, resumed(t, g.create(t, "web-resumed", specOf(t, "token", "resumed", g.web())))),
			g.start(t, g.create(t, "job", specOf(t, "token", "live", passing))),
			g.start(t, standalone("web", g.web())),
			g.start(t, standalone("job", passing)),
		} {
			status := verdict(t, workflow)
			assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase, "%s: %s", workflow.GetID(), status.Message)
		}
		assert.Equal(t, 4, strings.Count(g.backend.requests(), token.String()))
		assert.NotContains(t, g.backend.requests(), "elsewhere")
		otherToken.assertAbsent(t, "a request", g.backend.requests())
		assert.Equal(t, 1, g.jobs(t, g.closed))
	})

	t.Run("a terminate signal counts only with spec.terminate", func(t *testing.T) {
		workflow := g.start(t, g.create(t, "endless", specOf(t, "token", "endless", "interval: 1s, "+g.web())))
		measured := func(count int32) *v1alpha1.AnalysisRun {
			return testenv.AwaitRun(t, g.cluster, g.closed, "endless", func(run *v1alpha1.AnalysisRun) bool {
				return testenv.Finished(run) || len(run.Status.MetricResults) > 0 && run.Status.MetricResults[0].Count >= count
			})
		}
		terminate := func() {
			require.NoError(t, g.dev.Client.SignalWorkflow(t.Context(), workflow.GetID(), "", contract.SignalTerminate, nil))
		}
		measured(1)
		terminate()
		g.dev.AwaitLog("terminate signal was ignored")
		require.Equal(t, v1alpha1.PhaseRunning, measured(measured(1).Status.MetricResults[0].Count+2).Status.Phase)

		_, err := g.cluster.Dynamic.Resource(v1alpha1.AnalysisRuns).Namespace(g.closed).
			Patch(t.Context(), "endless", types.MergePatchType, []byte(`{"spec": {"terminate": true}}`), metav1.PatchOptions{})
		require.NoError(t, err)
		terminate()
		require.Equal(t, v1alpha1.PhaseSuccessful, verdict(t, workflow).Phase)
	})
}
