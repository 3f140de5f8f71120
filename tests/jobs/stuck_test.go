//go:build e2e

package jobs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube/jobs"
	"github.com/assay/assay/tests/jobs/rig"
	"github.com/assay/assay/tests/testenv"
)

func saying(text string) func(*v1alpha1.AnalysisRun) bool {
	return func(run *v1alpha1.AnalysisRun) bool { return strings.Contains(latest(run).Message, text) }
}

func unschedulable(job *batchv1.JobSpec) {
	job.Template.Spec.NodeSelector = map[string]string{"pool": "none"}
}

func TestStuckJobs(t *testing.T) {
	t.Parallel()
	full, strict := rig.NewCensus(t, lab), rig.NewCensus(t, lab)
	limit(t, full.Namespace, "pods", 0)
	_, err := lab.Core.CoreV1().Namespaces().Patch(t.Context(), strict.Namespace, "application/merge-patch+json",
		[]byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	in := install(t, `job: {targets: [{name: full, namespace: `+full.Namespace+`, run-namespaces: ["*"]},
  {name: strict, namespace: `+strict.Namespace+`, run-namespaces: ["*"]}]}`)
	places := map[string]*rig.Census{"": in.Census, "full": full, "strict": strict}
	mounting := func(source corev1.VolumeSource) func(*batchv1.JobSpec) {
		return func(job *batchv1.JobSpec) {
			job.Template.Spec.Volumes = []corev1.Volume{{Name: "files", VolumeSource: source}}
			job.Template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "files", MountPath: "/files"}}
		}
	}

	for _, tc := range []struct {
		name, target, cause string
		metrics             []v1alpha1.Metric
	}{
		{name: "no node fits", metrics: check("true", unschedulable), cause: "node affinity/selector"},
		{name: "a ConfigMap for the environment", metrics: check("true", needsConfigMap("absent")), cause: "not found"},
		{name: "a Secret for the environment", metrics: check("true", secretInEnv("absent")), cause: "not found"},
		{name: "a ConfigMap for a volume", cause: "MountVolume",
			metrics: check("true", mounting(corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("absent")}}))},
		{name: "a Secret for a volume", cause: "MountVolume",
			metrics: check("true", mounting(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}))},
		{name: "a service account", cause: "error looking up service account",
			metrics: check("true", func(job *batchv1.JobSpec) { job.Template.Spec.ServiceAccountName = "absent" })},
		{name: "a quota", target: "full", metrics: check("true"), cause: "exceeded quota"},
		{name: "admission", target: "strict", metrics: check("true"), cause: "violates PodSecurity"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			analysisRun := in.run(t, tc.metrics, "assay.target="+tc.target)
			require.Equal(t, v1alpha1.PhaseRunning, latest(analysisRun.Await(t, saying(tc.cause))).Phase)
			awaitEvent(t, analysisRun, jobs.ReasonStuck, tc.cause)
			analysisRun.Terminate(t)
			require.Equal(t, run.MessageTerminated, latest(verdict(t, analysisRun, v1alpha1.PhaseInconclusive)).Message)
			places[tc.target].Expect(t, analysisRun.UID, 1, 0)
		})
	}
	t.Run("it goes on once the cause is gone", func(t *testing.T) {
		t.Parallel()
		analysisRun := in.run(t, check("true", needsConfigMap("late")))
		analysisRun.Await(t, saying(`configmap "late" not found`))
		testenv.Apply(t, lab, in.Namespace, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: late}")
		measurement := latest(verdict(t, analysisRun, v1alpha1.PhaseSuccessful))
		require.Empty(t, measurement.Message)
		require.NotContains(t, measurement.Metadata, plan.KeyJobStuck)
		in.Expect(t, analysisRun.UID, 1, 1)
	})
	t.Run("the start timeout ends it with the cause", func(t *testing.T) {
		t.Parallel()
		analysisRun := in.run(t, check("true", suspended), "assay.jobStartTimeout=2s")
		require.Equal(t, "the Job did not start within 2s (assay.jobStartTimeout): the Job is suspended",
			latest(verdict(t, analysisRun, v1alpha1.PhaseInconclusive)).Message)
		in.Expect(t, analysisRun.UID, 1, 0)
	})
	t.Run("an image that cannot be pulled is Inconclusive, and its Job stays", func(t *testing.T) {
		t.Parallel()
		analysisRun := in.run(t, check("true", func(job *batchv1.JobSpec) { job.Template.Spec.Containers[0].Image = "No_Such:Image:1" }))
		measurement := latest(verdict(t, analysisRun, v1alpha1.PhaseInconclusive))
		require.Contains(t, measurement.Message, "container check of pod")
		require.Contains(t, measurement.Message, "InvalidImageName")
		require.NoError(t, manager(t, lab, config.Config{Namespace: in.Namespace, Temporal: config.Temporal{TaskQueue: in.Namespace}}).Sweep(t.Context()))
		require.Nil(t, jobOf(t, lab, measurement).DeletionTimestamp)
		in.Expect(t, analysisRun.UID, 1, 1)
	})
}

func TestAPlainSidecar(t *testing.T) {
	t.Parallel()
	in := install(t, "")
	beside := func(job *batchv1.JobSpec) {
		pod := &job.Template.Spec
		job.BackoffLimit, pod.TerminationGracePeriodSeconds = nil, new(int64(1))
		pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Image: "busybox:1", Command: []string{"sleep", "600"}})
	}
	failing, passing := in.run(t, check("echo checkout got 500; exit 3", beside)), in.run(t, check("true", beside))

	measurement := latest(verdict(t, failing, v1alpha1.PhaseFailed))
	require.Contains(t, measurement.Message, "exited with code 3, but the Job cannot end while container proxy keeps running")
	require.Contains(t, measurement.Metadata[plan.KeyJobLog], "checkout got 500")
	in.Expect(t, failing.UID, 1, 0)

	const cure = "move it to initContainers with restartPolicy: Always"
	require.Equal(t, v1alpha1.PhaseRunning, passing.Await(t, saying(cure)).Status.Phase)
	awaitEvent(t, passing, jobs.ReasonStuck, cure)
	passing.Delete(t)
}
