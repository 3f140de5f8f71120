//go:build e2e

// Package jobs_test runs measurement Jobs as real pods, and counts those that ran and those that remain.
package jobs_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/jobs/rig"
	"github.com/assay/assay/tests/testenv"
)

var (
	lab *kube.Cluster
	// temporal serves every installation, each on a task queue of its own.
	temporal func() *testenv.DevServer
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // they mostly wait for pods; the command line still wins
	os.Exit(testenv.Main(func(t testenv.T) int {
		lab = testenv.Cluster(t)
		temporal = sync.OnceValue(func() *testenv.DevServer { return testenv.Dev(t, "--ui-port", "0") })
		return m.Run()
	}))
}

// installation is a worker and a starter that serve one namespace, whose Jobs it counts.
type installation struct {
	*rig.Census
	worker, starter *testenv.Daemon
}

// install starts assay with further lines in its configuration file.
func install(t *testing.T, settings string) *installation {
	t.Helper()
	in := &installation{Census: rig.NewCensus(t, lab)}
	file := filepath.Join(t.TempDir(), "assay.yaml")
	settings = fmt.Sprintf("namespace: %[1]s\nargo-namespace: %[1]s\nreconcile-interval: 2s\ntemporal: {address: %q, task-queue: %[1]s}\n%[3]s\n",
		in.Namespace, temporal().Address, settings)
	require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))
	in.worker = testenv.Serve(t, "worker", "--config", file)
	in.starter = testenv.Serve(t, "watch", "--config", file, "--job-sweep-interval", "2s")
	return in
}

// run creates a run of the metrics, with args written as name=value.
func (in *installation) run(t *testing.T, metrics []v1alpha1.Metric, args ...string) rig.CreatedRun {
	t.Helper()
	spec := v1alpha1.AnalysisRunSpec{Metrics: metrics}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		spec.Args = append(spec.Args, v1alpha1.Argument{Name: name, Value: &value})
	}
	return rig.Create(t, lab, in.Namespace, "", spec)
}

func check(script string, changes ...func(*batchv1.JobSpec)) []v1alpha1.Metric {
	return []v1alpha1.Metric{{Name: "check", Provider: v1alpha1.MetricProvider{Job: rig.Shell(script, changes...)}}}
}

func identity(run rig.CreatedRun) contract.RunRef {
	return contract.RunRef{Origin: contract.Cluster, Namespace: run.Namespace, Name: run.Name, UID: string(run.UID)}
}

func workflowID(run rig.CreatedRun) string { return runs.WorkflowID(identity(run)) }

// latest is the first metric's latest measurement.
func latest(analysisRun *v1alpha1.AnalysisRun) v1alpha1.Measurement {
	if results := analysisRun.Status.MetricResults; len(results) > 0 && run.Last(&results[0]) != nil {
		return *run.Last(&results[0])
	}
	return v1alpha1.Measurement{}
}

func measuring(run *v1alpha1.AnalysisRun) bool { return latest(run).Metadata[plan.KeyJobName] != "" }

func verdict(t *testing.T, run rig.CreatedRun, want v1alpha1.Phase) *v1alpha1.AnalysisRun {
	t.Helper()
	finished := run.Await(t)
	require.Equal(t, want, finished.Status.Phase, asJSON(t, finished.Status))
	return finished
}

func asJSON(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

// needsConfigMap keeps a Job from starting until provide is called.
func needsConfigMap(name string) func(*batchv1.JobSpec) {
	return func(job *batchv1.JobSpec) {
		job.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named(name)}}}
	}
}

func named(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }

// suspended holds a Job back until resume is called.
func suspended(job *batchv1.JobSpec) { job.Suspend = new(true) }

func resume(t *testing.T, cluster *kube.Cluster, measurement v1alpha1.Measurement) {
	t.Helper()
	_, err := cluster.Core.BatchV1().Jobs(measurement.Metadata[plan.KeyJobNamespace]).Patch(t.Context(), measurement.Metadata[plan.KeyJobName],
		"application/merge-patch+json", []byte(`{"spec":{"suspend":false}}`), metav1.PatchOptions{})
	require.NoError(t, err)
}

func jobOf(t *testing.T, cluster *kube.Cluster, measurement v1alpha1.Measurement) *batchv1.Job {
	t.Helper()
	job, err := cluster.Core.BatchV1().Jobs(measurement.Metadata[plan.KeyJobNamespace]).Get(t.Context(), measurement.Metadata[plan.KeyJobName], metav1.GetOptions{})
	require.NoError(t, err)
	return job
}

// account returns the configuration of a new service account with just these rights in the namespace.
func account(t *testing.T, place *rig.Census, name string, rules []rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	testenv.Apply(t, place.Cluster, place.Namespace, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[1]s}, rules: %[2]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s}]
`, name, asJSON(t, rules)))
	return tokenOf(t, place, name)
}

func tokenOf(t *testing.T, place *rig.Census, serviceAccount string) *rest.Config {
	t.Helper()
	token, err := place.Cluster.Core.CoreV1().ServiceAccounts(place.Namespace).
		CreateToken(t.Context(), serviceAccount, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	restConfig := rest.CopyConfig(place.Cluster.REST)
	restConfig.BearerToken = token.Status.Token
	cluster, err := kube.NewCluster(restConfig, "", 50)
	require.NoError(t, err)
	testenv.Await(t, func() error {
		_, err := cluster.Core.BatchV1().Jobs(place.Namespace).List(context.Background(), metav1.ListOptions{})
		return err
	})
	return restConfig
}

func awaitEvent(t *testing.T, run rig.CreatedRun, reason, text string) {
	t.Helper()
	testenv.Eventually(t, "the Event "+reason+" with "+text, func() bool {
		events, err := lab.Core.CoreV1().Events(run.Namespace).List(t.Context(),
			metav1.ListOptions{FieldSelector: "reason=" + reason + ",involvedObject.uid=" + string(run.UID)})
		require.NoError(t, err)
		return strings.Contains(asJSON(t, events.Items), text)
	})
}
