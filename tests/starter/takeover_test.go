//go:build e2e

package starter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/tests/testenv"
)

const noAnalysis = "--analysis-threads=0"

func TestTakeOver(t *testing.T) {
	w := newWorld(t)
	w.gateTemplate("gate")
	testenv.Argo(t, w.namespace, noAnalysis)
	w.watch()
	w.watch()

	// One Rollout meets all three verdicts in turn, which spares the lab's node two thirds of the pods.
	for _, kind := range rollout.Kinds() {
		w.scene(strings.ToLower(string(kind)), func(w world, name string) {
			w.set(name, fail)
			w.release(name, strategy(kind, name, gated(name)))
			w.awaitAborted(name, `analysis phase error/failed: Metric "gate" assessed Failed`)
			failures := w.awaitEvents(name, "AnalysisWorkflowFailed", `assessed Failed`)
			require.Len(w, failures, 1, "two starters record one Event")
			assert.Contains(w, failures[0].Message, "http://ui.test/namespaces/default/workflows/"+w.namespace)
			assert.Len(w, w.awaitEvents(name, "AnalysisWorkflowStarted", "http://ui.test/"), 1)

			w.set(name, inconclusive)
			w.update(name, 3)
			w.awaitInconclusive(name)

			w.set(name, pass)
			w.update(name, 4)
			if kind == rollout.Background {
				w.awaitRecord(name, kind, v1alpha1.PhaseSuccessful)
				w.awaitPhase(name, "Paused")
				w.kubectl("promote", name)
			}
			w.awaitPromoted(name)
			w.awaitEvents(name, "AnalysisWorkflowSuccessful", "revision 4")
		})
	}
	w.scene("by-hand", func(w world, name string) {
		w.release(name, strategy(rollout.Step, name, gated(name)))
		first := w.awaitRecord(name, rollout.Step, v1alpha1.PhaseRunning)
		assert.Contains(w, w.kubectl("get", "rollout", name, "--no-color"), first)
		w.kubectl("abort", name)
		assert.True(w, w.awaitRun(first).Spec.Terminate)
		w.awaitAborted(name, "aborted update to revision 2")
		w.kubectl("retry", "rollout", name)
		w.kubectl("terminate", "analysisrun", w.awaitRecord(name, rollout.Step, v1alpha1.PhaseRunning, first))
		w.awaitPromoted(name)
	})
	w.scene("experiment", func(w world, name string) {
		w.set(name, pass)
		w.apply(`{apiVersion: argoproj.io/v1alpha1, kind: Experiment, metadata: {name: %[1]s}, spec: {templates: [{name: canary, %[2]s}],
			analyses: [{name: gate, templateName: gate, requiredForCompletion: true, args: [{name: gate, value: %[1]s}]}]}}`, name, podTemplate(name))
		assert.NotEmpty(w, w.awaitVerdict(name+"-gate", v1alpha1.PhaseSuccessful).Annotations[contract.AnnotationWorkflowID])
		testenv.Eventually(w, "the Experiment's success", func() bool {
			experiment, err := cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("experiments")).Namespace(w.namespace).Get(ctx, name, metav1.GetOptions{})
			require.NoError(w, err)
			phase, _, _ := unstructured.NestedString(experiment.Object, "status", "phase")
			return phase == "Successful"
		})
	})
	playExamples(w)
}

func TestSwitchingOverAndBackInMidRun(t *testing.T) {
	w := newWorld(t)
	errorsAbove := func(floor int32) func(*v1alpha1.AnalysisRun) bool {
		return func(run *v1alpha1.AnalysisRun) bool {
			return len(run.Status.MetricResults) == 2 && gateErrors(run) > floor
		}
	}
	// The pod waits at a scheduling gate, so the Job is in flight through both switches.
	w.apply(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: both}, spec: {metrics: [%s,
		{name: job, provider: {job: {spec: {template: {spec: {restartPolicy: Never, terminationGracePeriodSeconds: 0,
		  containers: [{name: check, image: "busybox:1", command: ["true"]}], schedulingGates: [{name: test/wait}]}}}}}}]}}`,
		w.gateMetric("gate", "gate"))
	argo := testenv.Argo(t, w.namespace)
	w.release("app", strategy(rollout.Step, "app", "templates: [{templateName: both}]"))
	name := w.awaitRecord("app", rollout.Step, v1alpha1.PhaseRunning)
	w.awaitRun(name, errorsAbove(0))
	argo.Kill()
	byArgo := w.awaitRun(name, exists)
	job := w.jobUIDs(byArgo)
	require.Len(t, job, 1)

	// A task queue of its own, so that assay can be stopped whole.
	worker := testenv.Serve(t, "worker", w.flags("--temporal-task-queue", w.namespace)...)
	starter := w.watch("--temporal-task-queue", w.namespace)
	byAssay := w.awaitRun(name, errorsAbove(gateErrors(byArgo)))
	assert.NotEmpty(t, byAssay.Annotations[contract.AnnotationWorkflowID])

	// Argo comes back while assay still runs, which assay names and gives way to.
	argo.Start()
	w.awaitEvents(name, "AnalysisContested", noAnalysis)
	worker.Kill()
	starter.Kill()
	w.set("gate", pass)
	pods, err := cluster.Core.CoreV1().Pods(w.namespace).List(ctx, metav1.ListOptions{LabelSelector: "batch.kubernetes.io/controller-uid=" + string(job[0])})
	require.NoError(t, err)
	require.Len(t, pods.Items, 1)
	w.patch(corev1.SchemeGroupVersion.WithResource("pods"), pods.Items[0].Name, `{"spec": {"schedulingGates": null}}`)
	final := w.awaitVerdict(name, v1alpha1.PhaseSuccessful)
	assert.Equal(t, byArgo.Status.StartedAt, final.Status.StartedAt)
	assert.GreaterOrEqual(t, gateErrors(final), gateErrors(byAssay))
	assert.Equal(t, job, w.jobUIDs(final))
	w.awaitPromoted("app")
}

func gateErrors(run *v1alpha1.AnalysisRun) (count int32) {
	for _, result := range run.Status.MetricResults {
		count += result.Error
	}
	return count
}

func TestSideBySide(t *testing.T) {
	w := newWorld(t)
	w.gateTemplate("gate")
	testenv.Argo(t, w.namespace)
	w.watch("--instance-id", "assay")

	w.scene("left-to-argo", func(w world, name string) {
		w.set(name, pass)
		w.release(name, strategy(rollout.Step, name, gated(name)))
		w.awaitPromoted(name)
		assert.Empty(w, w.awaitRun(w.runNames(name)[0]).Annotations[contract.AnnotationWorkflowID])
		assert.NotContains(w, w.awaitPhase(name, "Healthy").Annotations, "assay/wake")
	})
	w.scene("opted-in", func(w world, name string) {
		w.release(name, strategy(rollout.Step, name, fmt.Sprintf("%s, analysisRunMetadata: {labels: {%s: assay}}", gated(name), v1alpha1.LabelInstanceID)))
		first := w.awaitRecord(name, rollout.Step, v1alpha1.PhaseRunning)
		w.update(name, 3)
		second := w.awaitRecord(name, rollout.Step, v1alpha1.PhaseRunning, first)
		assert.True(w, w.awaitRun(first).Spec.Terminate)
		assert.False(w, w.awaitRun(second, measured).Spec.Terminate)

		w.set(name, fail)
		w.awaitAborted(name, "revision 3")
		w.set(name, pass)
		w.kubectl("retry", "rollout", name)
		w.awaitPromoted(name)
		assert.Len(w, w.runNames(name), 3)

		w.patch(v1alpha1.Rollouts, name, `{"spec": {"analysis": {"successfulRunHistoryLimit": 1, "unsuccessfulRunHistoryLimit": 0}}}`)
		testenv.Eventually(w, "the history limits", func() bool { return len(w.runNames(name)) == 1 })
		assert.Equal(w, []string{second + ".1"}, w.runNames(name))
	})
}
