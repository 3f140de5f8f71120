//go:build e2e

package hold

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/tests/hold/canary"
	"github.com/assay/assay/tests/testenv"
)

func vouches(message string) bool { return !run.WaitsForEvidence(message) }

// inCanary runs kubectl on the pod of a Rollout's second version.
func inCanary(t *testing.T, r *canary.Rollout, verb string, args ...string) {
	pod := testenv.Output(t, kubectl(t, r.Namespace, "get", "pods", "--selector=version=v2,app="+r.Name, "--output=name"))
	testenv.Output(t, kubectl(t, r.Namespace, append([]string{verb, strings.TrimSpace(pod)}, args...)...))
}

func awaitCanary(t *testing.T, r *canary.Rollout, condition string) {
	inCanary(t, r, "wait", "--for="+condition, "--timeout="+testenv.WaitLimit.String())
}

// watchedRarely vouches after its first look, and takes no other within the test unless it is asked to.
var watchedRarely = canary.Spec{
	Replicas: 1, Steps: "{setWeight: 50}, {pause: {}}", Analysis: "startingStep: 1",
	Metrics: "{name: pods, interval: 1h, count: 1, provider: {plugin: {assay/pods: {}}}}",
	Container: `resources: {limits: {memory: 32Mi}},
		command: [sh, -c, "until test -e /tmp/leak; do sleep 1; done; exec dd if=/dev/zero of=/dev/null bs=200M count=1"]`,
}

// awaitOldLook waits until the canary's run vouches, and then until that look no longer counts.
func awaitOldLook(r *canary.Rollout) {
	r.AwaitMessage(func(message string) bool {
		until := run.VouchesUntil(message)
		return !until.IsZero() && time.Since(until) > time.Second
	})
}

func TestNothingShipsUnjudgedByDefault(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	testenv.Dev(t, "--watch", "--ui-port", "0", "--namespace", stage.Namespace, holdAfter)
	together(t, map[string]func(*testing.T){
		"one success is needed": func(t *testing.T) {
			r := stage.Deploy(t, "plain", canary.Spec{Steps: "{setWeight: 50}"})
			r.Release(canary.NoTraffic)
			r.AwaitDenial(missing, 0)
			r.AwaitEvent("ReleaseHeld", `set assay.minSuccesses.errors to "0"`)
			r.Set(canary.Good)
			r.AwaitPromotion()
		},
		"the hold closes again, and says what is wrong": func(t *testing.T) {
			r := stage.Deploy(t, "lapsed", canary.Spec{Steps: "{pause: {}}", Schedule: "interval: 1s, consecutiveErrorLimit: 100"})
			r.Release(canary.Good)
			r.AwaitPause(0)
			r.AwaitMessage(vouches)
			r.Set(canary.Garbled)
			r.AwaitMessage(run.WaitsForEvidence)
			r.Promote()
			r.AwaitDenial(missing, 0)
			r.AwaitEvent("ReleaseHeld", `Waiting for evidence: metric "errors" was last measured as Error: `)
			r.Set(canary.Good)
			r.AwaitPromotion()
		},
		"the last look finds a pod that was OOM-killed": func(t *testing.T) {
			r := stage.Deploy(t, "killed", watchedRarely)
			r.Release(canary.Good)
			r.AwaitPause(1)
			awaitOldLook(r)
			inCanary(t, r, "exec", "--", "touch", "/tmp/leak")
			awaitCanary(t, r, "jsonpath={.status.containerStatuses[0].restartCount}=1")
			r.Promote()
			r.AwaitAbort()
			assert.Contains(t, r.Status().Message, "OOM-killed")
		},
		"the last look lets a healthy release go": func(t *testing.T) {
			r := stage.Deploy(t, "healthy", watchedRarely)
			r.Release(canary.Good)
			r.AwaitPause(1)
			awaitOldLook(r)
			began := time.Now()
			r.Promote()
			r.AwaitPromotion()
			t.Log("from promote to stable:", time.Since(began))
		},
		"a long initialDelay pauses the release": func(t *testing.T) {
			r := stage.Deploy(t, "delayed", canary.Spec{Steps: "{setWeight: 50}", Schedule: "interval: 1s, initialDelay: 24h"})
			r.Release(canary.Good)
			r.AwaitInconclusive()
			assert.Contains(t, r.Status().Canary.CurrentBackgroundAnalysisRunStatus.Message, `set assay.minSuccesses.errors to "0"`)
		},
		"the only pod is full traffic": func(t *testing.T) {
			r := stage.Deploy(t, "single", canary.Spec{Replicas: 1, Canary: "maxSurge: 0, maxUnavailable: 1", Steps: "{setWeight: 10}, {setWeight: 60}, {pause: {}}"})
			r.Release(canary.NoTraffic)
			r.AwaitDenial(missing, 0)
			r.Set(canary.Good)
			r.AwaitPause(2)
			stable := kubectl(t, stage.Namespace, "get", "replicasets", "--selector=app=single,rollouts-pod-template-hash="+r.Status().StableRS, "--output=jsonpath={.items[*].spec.replicas}")
			assert.Equal(t, "0", testenv.Output(t, stable), "Argo gives the canary the only pod")
		},
		"held time does not count toward progressDeadlineSeconds": func(t *testing.T) {
			const deadline = 45 * time.Second
			r := stage.Deploy(t, "patient", canary.Spec{
				Replicas: 1, Steps: "{setWeight: 50}, {setWeight: 100}", Rollout: "progressDeadlineSeconds: 45, progressDeadlineAbort: true",
				Container: `readinessProbe: {exec: {command: [test, "!", -e, /tmp/unready]}, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 1}`,
			})
			r.Release(canary.NoTraffic)
			r.AwaitDenial(missing, 0)
			for held := time.Now(); time.Since(held) < deadline; {
				r.AwaitDenial(missing, 0)
			}
			inCanary(t, r, "exec", "--", "touch", "/tmp/unready")
			awaitCanary(t, r, "condition=Ready=false")
			inCanary(t, r, "exec", "--", "rm", "/tmp/unready")
			r.Set(canary.Good)
			r.AwaitPromotion()
		},
		"an Experiment waits for its analysis": func(t *testing.T) {
			r := stage.Deploy(t, "trial", canary.Spec{Replicas: 1, Analysis: "dryRun: [{metricName: errors}]", Steps: `{experiment: {duration: 15s,
				templates: [{name: canary, specRef: canary}], analyses: [{name: errors, templateName: trial}]}}`})
			r.Release(canary.NoTraffic)
			r.AwaitExperimentDenial(missing, 0)
			r.AwaitEvent("ReleaseHeld", "does not allow its Experiment to end yet")
			r.Set(canary.Good)
			r.AwaitPromotion()
		},
		"going back is not verified, and going forward again is": func(t *testing.T) {
			r := stage.Deploy(t, "undone", canary.Spec{Steps: "{setWeight: 50}", Metrics: "{name: pods, provider: {plugin: {assay/pods: {}}}}"})
			first := r.Status().StableRS
			r.Release(canary.Good)
			r.AwaitDenial(missing, 0) // it has no pods to verify
			require.NoError(t, r.PatchStatus(`{"promoteFull": true}`))
			r.AwaitPromotion()
			r.Apply("v1")
			r.Await("the return", func(s v1alpha1.RolloutStatus) bool { return s.StableRS == first })
			r.Apply("v2")
			r.Await("the second release", func(s v1alpha1.RolloutStatus) bool { return s.CurrentPodHash != first })
			r.AwaitDenial(missing, 0)
		},
	})
}
