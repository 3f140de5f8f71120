//go:build e2e

package verify_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/tests/testenv"
)

func TestLogsOfARealKubelet(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	pods := cluster.Core.CoreV1().Pods(namespace)
	testenv.Apply(t, cluster, namespace, yamlOf(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: correct-horse}}`))
	testenv.Dev(t, "--watch", "--ui-port", "0", "--namespace", namespace)

	// watch starts a pod, and then a run that takes it for a canary. It returns the folder that is the pod's /shared.
	watch := func(t *testing.T, name, script, schedule string) string {
		shared := t.TempDir()
		testenv.Apply(t, cluster, namespace, yamlOf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {
			terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, volumes: [{name: shared, hostPath: {path: %[2]q}}],
			containers: [{name: app, image: "busybox:1", command: [sh, -c, %[3]q], volumeMounts: [{name: shared, mountPath: /shared}],
				env: [{name: DB, valueFrom: {secretKeyRef: {name: db, key: password}}}]}]}}`, name, shared, strings.ReplaceAll(script, "$(", "$$(")))
		testenv.Eventually(t, "the pod to run", func() bool {
			pod, err := pods.Get(ctx, name, metav1.GetOptions{})
			return err == nil && pod.Status.Phase == corev1.PodRunning
		})
		testenv.Apply(t, cluster, namespace, yamlOf(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun, metadata: {name: %[1]s}, spec: {metrics: [
			{name: logs, %[2]s, provider: {plugin: {assay/logs: {canary: app=%[1]s, fatal: [corruption]}}}}]}}`, name, schedule))
		return shared
	}
	finish := func(t *testing.T, name string) (v1alpha1.AnalysisRunStatus, string) {
		status := testenv.AwaitRun(t, cluster, namespace, name, testenv.Finished).Status
		stored, err := json.Marshal(status)
		require.NoError(t, err)
		require.NotContains(t, string(stored), "correct-horse")
		require.NotContains(t, string(stored), "unread")
		return status, string(stored)
	}

	// The fatal line is past the 8 MiB of one read, and in a file that the kubelet then stops serving.
	t.Run("rotation", func(t *testing.T) {
		t.Parallel()
		shared := watch(t, "rotation", `fill() { yes "INFO $(printf %08000d 0)" | head -n $1; }
			until [ -e /shared/go ]; do echo INFO served; sleep 1; done
			fill 1100; echo "INFO corruption in cart 4711 of $DB"; fill 400
			while sleep 1; do echo INFO served; done`, "interval: 45s, count: 4")
		testenv.AwaitRun(t, cluster, namespace, "rotation", func(a *v1alpha1.AnalysisRun) bool {
			return len(a.Status.MetricResults) > 0 && len(a.Status.MetricResults[0].Measurements) > 0
		})
		require.NoError(t, os.WriteFile(filepath.Join(shared, "go"), nil, 0o600))
		status, stored := finish(t, "rotation")
		require.Equal(t, v1alpha1.PhaseFailed, status.Phase, status.Message)
		require.Contains(t, status.Message, "INFO corruption in cart … of …")
		require.Contains(t, stored, "INFO corruption in cart 4711 of *****")
		served, err := pods.GetLogs("rotation", &corev1.PodLogOptions{}).DoRaw(ctx)
		require.NoError(t, err)
		require.False(t, strings.Contains(string(served), "corruption"), "the kubelet did not rotate the log")
	})

	t.Run("split lines", func(t *testing.T) {
		t.Parallel()
		watch(t, "split", `while true; do printf "INFO %017000d" 0; sleep 2; echo " $DB"; echo INFO served; sleep 1; done`, "interval: 1s, count: 15")
		status, stored := finish(t, "split")
		require.Equal(t, v1alpha1.PhaseSuccessful, status.Phase, status.Message)
		require.NotContains(t, stored, "cannot be read")
	})
}
