//go:build e2e

package dev

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/tests/testenv"
)

func analysisRun(name, spec string) string {
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: AnalysisRun\nmetadata: {name: %s}\nspec: %s", name, spec)
}

func TestWorkerAndWatchJudgeAServiceThroughPrometheus(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	service := testenv.ExampleService(t, "--error-rate", "healthy=0,faulty=0.5")
	prometheus := testenv.Prometheus(t, service.Address)
	temporal := testenv.TemporalOnPostgres(t, "--attributes=false")
	countFailed := func() (int64, error) {
		found, err := temporal.Client.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: contract.AttributePhase + " = 'Failed'"})
		return found.GetCount(), err
	}
	for _, want := range []string{"now has AssayNamespace, AssayPhase, AssayRollout, AssayRun", "already has"} {
		output, code := assay(t, nil, "register", "--temporal-address", temporal.Address)
		require.Contains(t, output, want)
		require.Zero(t, code)
	}
	testenv.Await(t, func() error { // Temporal takes a moment to use a new attribute
		_, err := countFailed()
		return err
	})
	worker := testenv.Serve(t, "worker", "--temporal-address", temporal.Address, "--namespace", namespace)
	watch := testenv.Serve(t, "watch", "--temporal-address", temporal.Address, "--namespace", namespace)

	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "examples", "demo", "prometheus.yaml"))
	require.NoError(t, err)
	var template v1alpha1.AnalysisTemplate
	require.NoError(t, yaml.UnmarshalStrict(text, &template))
	metrics, err := json.Marshal(template.Spec.Metrics)
	require.NoError(t, err)
	for _, track := range []string{"healthy", "faulty"} {
		testenv.Apply(t, cluster, namespace, analysisRun(track, fmt.Sprintf(
			"{metrics: %s, args: [{name: prometheus, value: %q}, {name: track, value: %s}]}", metrics, prometheus.URL, track)))
	}

	healthy := testenv.AwaitRun(t, cluster, namespace, "healthy").Status
	require.Equal(t, v1alpha1.PhaseSuccessful, healthy.Phase, healthy.Message)
	require.EqualValues(t, 3, healthy.MetricResults[0].Successful)
	faulty := testenv.AwaitRun(t, cluster, namespace, "faulty").Status
	require.Equal(t, v1alpha1.PhaseFailed, faulty.Phase, faulty.Message)
	require.Contains(t, faulty.Message, "result[0] < 0.05")
	testenv.Eventually(t, "the failed run is found by its attributes", func() bool {
		count, err := countFailed()
		return err == nil && count == 1
	})
	require.Zero(t, watch.Stop())
	require.Zero(t, worker.Stop())
}

func TestClusterRunGoesOnAfterDevIsKilled(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	dev, service := testenv.Dev(t, "--watch", "--namespace", namespace), newBackend(t, false)
	testenv.Apply(t, cluster, namespace, analysisRun("check", service.spec()))
	before := testenv.AwaitRun(t, cluster, namespace, "check", func(run *v1alpha1.AnalysisRun) bool {
		return slices.ContainsFunc(run.Status.MetricResults, failedTwice)
	})
	dev.Kill()

	service.healthy.Store(true)
	dev.Start()
	after := testenv.AwaitRun(t, cluster, namespace, "check")
	require.Equal(t, v1alpha1.PhaseSuccessful, after.Status.Phase, after.Status.Message)
	require.Equal(t, before.Status.StartedAt, after.Status.StartedAt)
	require.GreaterOrEqual(t, after.Status.MetricResults[0].Failed, before.Status.MetricResults[0].Failed)
	require.Contains(t, after.Annotations[contract.AnnotationWorkflowURL], dev.UIURL)
}
