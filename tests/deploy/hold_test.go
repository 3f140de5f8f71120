//go:build e2e

package deploy

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/assay/assay/internal/kube/admission"
	"github.com/assay/assay/tests/hold/canary"
	"github.com/assay/assay/tests/testenv"
)

// admissionObjects returns the policies, bindings and heartbeats among manifests, without Helm's labels.
func admissionObjects(t *testing.T, manifests string) map[string]map[string]any {
	found := map[string]map[string]any{}
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ServiceAccount"} {
		for _, fields := range objects[map[string]any](t, manifests, kind) {
			object := unstructured.Unstructured{Object: fields}
			if kind == "ServiceAccount" && !strings.HasSuffix(object.GetName(), "-hold") {
				continue
			}
			labels := object.GetLabels()
			maps.DeleteFunc(labels, func(key, _ string) bool { return key != "app.kubernetes.io/component" })
			object.SetLabels(labels)
			found[kind+"/"+object.GetName()] = fields
		}
	}
	return found
}

func TestChartInstallsWhatTheCommandPrints(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"", `instanceID: "123"`, "{createRuns: true, fullnameOverride: judge}"} {
		manifests := render(t, "2024", values)
		config := file(t, "config.yaml", objects[corev1.ConfigMap](t, manifests, "ConfigMap")[0].Data["config.yaml"])
		printed := admissionObjects(t, testenv.Output(t, testenv.Command(testenv.Binary(t), "admission", "--config", config)))
		require.Contains(t, printed, "ServiceAccount/"+configOf(t, manifests).Admission.Name+"-hold")
		assert.Equal(t, printed, admissionObjects(t, manifests), values)
	}
}

func TestChartSaysWhatIsUnguarded(t *testing.T) {
	t.Parallel()
	for values, note := range map[string]string{
		"namespaced: true":         "a namespaced release cannot install the hold",
		"admission: {hold: false}": "admission.hold is off",
		"shadow: true":             "writes nothing",
	} {
		output := testenv.Output(t, helm(t, "install", "default", values, "--dry-run=client"))
		assert.Contains(t, output, note)
		assert.NotContains(t, output, "app.kubernetes.io/component: hold", values)
	}
	assert.Empty(t, admissionObjects(t, testenv.Output(t, helm(t, "template", "shop", "", "--kube-version", "1.29.5"))))
}

// The instance id keeps this installation's policy from the Rollouts of other tests.
func TestChartHoldsUnjudgedCanaries(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	in := installation{t: t, cluster: cluster, namespace: testenv.Namespace(t, cluster), worker: "embedded"}
	provideVolume(t, cluster, in.namespace)
	in.install(testenv.Binary(t), fmt.Sprintf("instanceID: %[1]s\ntemporal: {taskQueue: %[1]s}\nconfig: {admission: {hold-after: 15s}}", in.namespace))
	stage := canary.NewStage(t, cluster, in.namespace, in.namespace)
	timed := canary.Spec{Replicas: 1, Steps: "{setWeight: 50}, {pause: {duration: 2s}}", Args: canary.DemandsEvidence}
	manual := canary.Spec{Replicas: 1, Steps: "{setWeight: 50}, {pause: {}}"}
	badBefore, goodBefore, noTraffic := stage.Deploy(t, "bad-before", timed), stage.Deploy(t, "good-before", timed), stage.Deploy(t, "no-traffic", timed)
	badDuring, goodDuring := stage.Deploy(t, "bad-during", manual), stage.Deploy(t, "good-during", manual)

	noTraffic.Release(canary.NoTraffic)
	badDuring.Release(canary.Good)
	goodDuring.Release(canary.Good)
	badDuring.AwaitPause(1)
	goodDuring.AwaitPause(1)
	noTraffic.AwaitDenial(admission.ReasonMissingEvidence, 1)
	noTraffic.AwaitEvent("ReleaseHeld", "has 0 of 3 successful measurements")
	assert.Regexp(t, `(?m)^ok +Hold`, in.doctor())
	in.checkLog(in.pod("embedded"))

	kubectl(t, in.namespace, "scale", "statefulset/assay", "--replicas=0")
	kubectl(t, in.namespace, "delete", "pod", "assay-0", "--now", "--ignore-not-found")
	badBefore.Release(canary.Bad)
	goodBefore.Release(canary.Good)
	testenv.Eventually(t, "the heartbeat to expire", func() bool {
		object, err := cluster.Core.CoreV1().ServiceAccounts(in.namespace).Get(t.Context(), "assay-hold", metav1.GetOptions{})
		require.NoError(t, err)
		return !admission.HeartbeatOf(object).Fresh(time.Now().Add(-2 * time.Second))
	})
	badDuring.Set(canary.Bad)
	badDuring.Promote()
	goodDuring.Promote()
	badDuring.AwaitDenial(admission.ReasonAssayDown, 1)
	goodDuring.AwaitDenial(admission.ReasonAssayDown, 1)
	badBefore.AwaitDenial(admission.ReasonAssayDown, 0)

	kubectl(t, in.namespace, "scale", "statefulset/assay", "--replicas=1")
	badBefore.AwaitAbort()
	badDuring.AwaitAbort()
	goodBefore.AwaitPromotion()
	goodDuring.AwaitPromotion()
	noTraffic.AwaitDenial(admission.ReasonMissingEvidence, 1)

	testenv.Output(t, testenv.Command(testenv.Need(t, "helm"), "uninstall", "assay", "--namespace", in.namespace))
	noTraffic.AwaitPromotion()
}

func (in installation) doctor() string {
	report, _ := kubectlCommand(in.t, in.namespace, "exec", "assay-0", "--", "assay", "doctor").CombinedOutput() // other tests' templates may fail it
	return strings.TrimSpace(string(report))
}
