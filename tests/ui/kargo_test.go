//go:build e2e

package ui_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/pagelink"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/tests/ui"
)

// kargoRun is an AnalysisRun as Kargo 1.11 creates one. It is named after its Stage, owned by its
// Freight with no controller, and has only the args that its template declares.
const kargoRun = `
apiVersion: argoproj.io/v1alpha1
kind: AnalysisRun
metadata:
  name: ` + kargoRunName + `
  labels: {kargo.akuity.io/stage: staging, kargo.akuity.io/freight-collection: 5d41402abc4b2a76b9719d911017c592ae4f7f1c}
  annotations: {kargo.akuity.io/promotion: staging.01k7z8j2m3n4p5q6r7s8t9v0wx.f00ba12}
  ownerReferences:
  - {apiVersion: kargo.akuity.io/v1alpha1, kind: Freight, name: f00ba12e4c1d9a7b3e5f60718293a4b5c6d7e8f9, uid: 7b1f0c0e-54a1-4c0e-9d55-0d8f6f1c2a3b, blockOwnerDeletion: true}
spec:
  args: [{name: assay.jobResult, value: "true"}, {name: assay.jobLogs.quiet, value: "false"}]
  metrics: [%s]
status: {phase: "", runSummary: {}}`

const kargoRunName = "staging.01k7z8j5a6b7c8d9e0f1g2h3jk.5d41402"

func TestARunThatKargoCreatedDisplaysThereAndGivesItsLogs(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace, address, token := testenv.Namespace(t, cluster), testenv.FreeAddress(t), strings.Repeat("t", 32)
	own := testenv.Dev(t, "--watch", "-n", namespace, "--pages-address", address, "--pages-logs-token-file", secretFile(t, token))
	results := map[string]string{"object": `{"p99":250}`, "text": "all good", "nothing": "null", "quiet": "0.5"}
	var metrics []string
	for name, result := range results {
		metrics = append(metrics, jobMetric(fmt.Sprintf("%q", name), fmt.Sprintf(`echo "output of %s, $TOKEN"; echo '%s' > /dev/termination-log`, name, result)))
	}
	testenv.Apply(t, cluster, namespace, apiSecret+fmt.Sprintf(kargoRun, strings.Join(metrics, ","))+lackingLogs)
	run := testenv.AwaitRun(t, cluster, namespace, kargoRunName)
	require.Equal(t, v1alpha1.PhaseSuccessful, run.Status.Phase, run.Status.Message)

	stored, err := cluster.Dynamic.Resource(v1alpha1.AnalysisRuns).Namespace(namespace).Get(t.Context(), kargoRunName, metav1.GetOptions{})
	require.NoError(t, err)
	encoded, err := stored.MarshalJSON()
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "output of text, *****", "a whole log stays out of the status")
	// Both UIs put each value through JSON.parse, and print what comes out.
	assert.ElementsMatch(t, []string{`{"p99":250}`, "all good", "null", "0.5"}, ui.Eval[[]string](ui.NewBrowser(t),
		`(`+string(encoded)+`).status.metricResults.map(result => JSON.parse(result.measurements[0].value).toString())`))

	for _, source := range [][]string{{"--temporal-address", own.Address}, {"--temporal-address", testenv.FreeAddress(t)}} {
		output, err := testenv.Command(testenv.Binary(t), append([]string{"get", kargoRunName, "-n", namespace, "-o", "json"}, source...)...).Output()
		require.NoError(t, err)
		var record history.Record
		require.NoError(t, json.Unmarshal(output, &record))
		assert.Equal(t, run.Annotations[pagelink.Annotation], record.Page)
		for name, result := range results {
			assert.Equal(t, result, record.Metric(name).Last().Value, "from the history and from the object, the value is the Job's own")
		}
	}

	assertAStoppedJobKeepsItsLog(t, cluster, namespace)
	assertALogSaysWhatItLacks(t, cluster, namespace)

	own.Restart()
	require.NoError(t, testenv.Answers(run.Annotations[pagelink.Annotation])(), "a link outlasts a restart")
	for _, result := range run.Status.MetricResults {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
			fmt.Sprintf("http://%s/logs/%s/%s/%s", address, namespace, kargoRunName, result.Measurements[0].Metadata["job-name"]), nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		reply, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		log, err := io.ReadAll(reply.Body)
		require.NoError(t, errors.Join(err, reply.Body.Close()))
		if result.Name == "quiet" {
			assert.Contains(t, string(log), "No log was kept")
		} else {
			assert.Equal(t, "output of "+result.Name+", *****\n", string(log))
		}
	}
}

func assertAStoppedJobKeepsItsLog(t *testing.T, cluster *kube.Cluster, namespace string) {
	const hanging = "---\n{apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun, metadata: {name: hanging}, spec: {terminate: %t, metrics: [%s]}}"
	metric := strings.Replace(jobMetric("hang", "echo waiting for the database; sleep 600"),
		"containers:", `initContainers: [{name: seed, image: "busybox:1", command: [echo, seeded]}], containers:`, 1)
	testenv.Apply(t, cluster, namespace, fmt.Sprintf(hanging, false, metric))
	testenv.Eventually(t, "the Job to run", func() bool {
		pods, err := cluster.Core.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
		return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return len(pod.Spec.InitContainers) > 0 })
	})
	testenv.Apply(t, cluster, namespace, fmt.Sprintf(hanging, true, metric))
	run := testenv.AwaitRun(t, cluster, namespace, "hanging")
	log, err := testenv.Get(run.Annotations[pagelink.Annotation] + "?log=" + run.Status.MetricResults[0].Measurements[0].Metadata["job-name"])
	require.NoError(t, err)
	assert.Regexp(t, `(?s)==> container seed .*seeded.*==> container main .*waiting for the database`, log)
}

// lackingLogs has a Job that writes nothing, and one that writes past the 10 MiB at which the kubelet
// rotates a log. The kubelet looks at the size every 10 s.
var lackingLogs = "\n---\n{apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun, metadata: {name: lacking}, spec: {metrics: [" + jobMetric("silent", "true") + "," +
	jobMetric("rotated", `echo first; head -c 12000000 /dev/zero | tr '\0' x; echo; sleep 25; echo last; `+testenv.DrainLog) + "]}}"

func assertALogSaysWhatItLacks(t *testing.T, cluster *kube.Cluster, namespace string) {
	run, browser := testenv.AwaitRun(t, cluster, namespace, "lacking"), ui.NewBrowser(t)
	browser.Open(run.Annotations[pagelink.Annotation])
	assertReadable(t, browser)
	browser.AwaitText("[the container wrote nothing", "lost to the node's log rotation]\nlast")
}
