//go:build e2e

package hold

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube/admission/holdtest"
	"github.com/assay/assay/tests/hold/canary"
	"github.com/assay/assay/tests/testenv"
)

// Argo does not watch a labelled run. With no pods, its first update both names the run and advances.
func TestSideBySide(t *testing.T) {
	t.Parallel()
	stage := newStage(t, "--instance-id=blue")
	testenv.Dev(t, "--watch", "--ui-port", "0", "--namespace", stage.Namespace, "--instance-id=blue", holdAfter)
	spec := canary.Spec{Args: canary.DemandsEvidence, Steps: "{setWeight: 50}", Analysis: holdtest.OptedIn}
	good, bad := stage.Deploy(t, "good", spec), stage.Deploy(t, "bad", spec)
	good.Release(canary.NoTraffic)
	bad.Release(canary.NoTraffic)
	good.AwaitDenial(missing, 0)
	bad.AwaitDenial(missing, 0)
	good.Set(canary.Good)
	bad.Set(canary.Bad)
	good.AwaitPromotion()
	bad.AwaitAbort()
}

// The test plays the controller of the pods. assay moves the first step, and that controller the second.
func TestCreatingRuns(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	testenv.InstallPolicy(t, namespace, testenv.Output(t, testenv.Command(testenv.Binary(t), "admission", "hold", "--create-runs", "--namespace", namespace)))
	dev := testenv.Dev(t, "--watch", "--ui-port", "0", "--namespace", namespace, "--create-runs", holdAfter)
	testenv.Apply(t, cluster, namespace, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: smoke}
spec: {metrics: [{name: smoke, provider: {web: {url: "%s/healthz"}}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: sign-off}
spec: {metrics: [{name: sign-off, provider: {plugin: {assay/approval: {}}}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web, annotations: {rollout.argoproj.io/revision: "2"}}
spec:
  selector: {matchLabels: {app: web}}
  strategy:
    canary:
      analysis: {templates: [{templateName: sign-off}]}
      steps: [{analysis: {templates: [{templateName: smoke}]}}, {setWeight: 100}]
`, dev.MetricsURL))
	patch := func(status string) string {
		output, _ := kubectl(t, namespace, "patch", "rollout/web", "--subresource=status", "--type=merge", "--patch", `{"status": `+status+`}`).CombinedOutput()
		return string(output)
	}
	await := func(field string) {
		testenv.Output(t, kubectl(t, namespace, "wait", "rollout/web", "--timeout", testenv.WaitLimit.String(), "--for", "jsonpath="+field))
	}
	patch(`{"observedGeneration": "1", "stableRS": "old", "currentPodHash": "new", "currentStepIndex": 0}`)
	await("{.status.canary.currentStepAnalysisRunStatus.status}=" + string(v1alpha1.PhaseSuccessful))
	awaitSeries(t, dev.Daemon, `reason="MissingEvidence"} 1`, true)
	await("{.status.currentStepIndex}=0")
	assert.Contains(t, patch(`{"currentStepIndex": 2}`), "assay holds this release")

	testenv.Output(t, testenv.Command(testenv.Binary(t), "approve", "web-new-2", "--namespace", namespace, "--temporal-address", dev.Address))
	await("{.status.currentStepIndex}=1")
	assert.Contains(t, patch(`{"currentStepIndex": 2}`), "patched")
}
