//go:build e2e

package hold

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube/admission"
	"github.com/assay/assay/tests/hold/canary"
	"github.com/assay/assay/tests/testenv"
)

const (
	holdAfter = "--admission-hold-after=12s"
	missing   = admission.ReasonMissingEvidence
)

// newStage gives a namespace Argo and the output of `assay admission`.
func newStage(t testing.TB, args ...string) *canary.Stage {
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	testenv.InstallPolicy(t, namespace, testenv.Output(t, testenv.Command(testenv.Binary(t), append([]string{"admission", "--namespace", namespace}, args...)...)))
	return canary.NewStage(t, cluster, namespace, "")
}

// together runs subtests at once, whatever -parallel says, since they mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func awaitSeries(t testing.TB, daemon *testenv.Daemon, series string, present bool) {
	testenv.Eventually(t, fmt.Sprintf("%s to be present: %t", series, present), func() bool {
		metrics, err := testenv.Get(daemon.MetricsURL + "/metrics")
		return err == nil && strings.Contains(metrics, series) == present
	})
}

func TestReleasesWhileAssayIsUp(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	dev := testenv.Dev(t, "--watch", "--ui-port", "0", "--namespace", stage.Namespace, holdAfter)
	assay := func(t *testing.T, args ...string) string {
		return testenv.Output(t, testenv.Command(testenv.Binary(t), append(args, "--namespace", stage.Namespace, "--temporal-address", dev.Address)...))
	}
	together(t, map[string]func(*testing.T){
		"setWeight 100 before the end, and how a hold is shown": func(t *testing.T) {
			r := stage.Deploy(t, "weight", canary.Spec{Replicas: 1, Args: canary.DemandsEvidence, Steps: "{setWeight: 50}, {setWeight: 100}, {pause: {duration: 1s}}"})
			r.Release(canary.NoTraffic)
			r.AwaitDenial(missing, 0)
			const why = `metric "errors" has 0 of 3 successful measurements`
			series := fmt.Sprintf(`assay_rollout_held{name="weight",namespace=%q,reason="MissingEvidence"} 1`, stage.Namespace)
			r.AwaitEvent("ReleaseHeld", why)
			awaitSeries(t, dev.Daemon, series, true)
			assert.Contains(t, strings.Join(strings.Fields(assay(t, "get", r.AwaitRun())), " "), why)
			// On a busy machine, the short lease can lapse and give another reason for a moment.
			testenv.Eventually(t, "the refusal to name the evidence", func() bool {
				err := r.PatchStatus(`{"currentStepIndex": 2}`)
				require.Error(t, err, "skipping steps by hand")
				return strings.Contains(err.Error(), why)
			})
			r.Set(canary.Good)
			r.AwaitPromotion()
			r.AwaitEvent("HoldLifted", "")
			awaitSeries(t, dev.Daemon, series, false)
		},
		"no steps": func(t *testing.T) {
			r := stage.Deploy(t, "stepless", canary.Spec{Replicas: 1, Args: canary.DemandsEvidence})
			r.Release(canary.NoTraffic)
			r.AwaitDenial(missing, 0)
			r.Set(canary.Bad)
			r.AwaitAbort()
		},
		"startingStep at the end, where one update names the run and promotes": func(t *testing.T) {
			r := stage.Deploy(t, "late", canary.Spec{Args: canary.DemandsEvidence, Steps: "{setWeight: 100}", Analysis: "startingStep: 1"})
			r.Release(canary.NoTraffic)
			r.AwaitDenial(missing, 1)
			r.AwaitRun()
			r.Set(canary.Bad)
			r.AwaitAbort()
		},
		"a run that ends as soon as it starts": func(t *testing.T) {
			r := stage.Deploy(t, "brief", canary.Spec{Args: `{name: assay.minSuccesses, value: "1"}`, Schedule: "count: 1", Steps: "{setWeight: 50}"})
			r.Release(canary.Good)
			r.AwaitPromotion()
			// The first run judged. Argo may have created a spare from a stale cache.
			first := kubectl(t, stage.Namespace, "get", "analysisrun", "brief-"+r.Status().StableRS+"-2", "--output=jsonpath={.status.phase}:{.status.message}")
			assert.Equal(t, "Successful:", testenv.Output(t, first), "a verdict with no message removes the earlier one")
		},
		"a run that fails as soon as it starts is not replaced": func(t *testing.T) {
			// Whether a run ends before Argo tries again is a race, so several releases run it.
			for i := range 5 {
				r := stage.Deploy(t, fmt.Sprint("hasty-", i), canary.Spec{Schedule: "count: 1", Steps: "{setWeight: 50}"})
				r.Release(canary.BadOnce)
				r.AwaitAbort()
			}
		},
		"assay.deadline pauses, and promote measures again": func(t *testing.T) {
			r := stage.Deploy(t, "deadline", canary.Spec{Args: canary.DemandsEvidence + ", {name: assay.deadline, value: 20s}", Steps: "{pause: {duration: 1s}}"})
			r.Release(canary.NoTraffic)
			for range 2 {
				r.AwaitInconclusive()
				r.AwaitDenial(admission.ReasonNotPassed, 0)
				r.Promote()
			}
			r.Set(canary.Good)
			r.AwaitPromotion()
		},
		"abort and retry": func(t *testing.T) {
			r := stage.Deploy(t, "retried", canary.Spec{Args: canary.DemandsEvidence, Steps: "{setWeight: 50}"})
			r.Release(canary.NoTraffic)
			r.AwaitDenial(missing, 0)
			require.NoError(t, r.PatchStatus(`{"abort": true}`))
			r.AwaitAbort()
			require.NoError(t, r.PatchStatus(`{"abort": false}`))
			r.AwaitRun()
			r.AwaitDenial(missing, 0)
			r.Set(canary.Good)
			r.AwaitPromotion()
		},
		"a traffic router, and promote --full": func(t *testing.T) {
			testenv.Apply(t, stage.Cluster, stage.Namespace, nginxObjects)
			r := stage.Deploy(t, "routed", canary.Spec{Replicas: 1, Args: canary.DemandsEvidence, Steps: "{setWeight: 20}, {pause: {}}",
				Canary: "stableService: stable, canaryService: canary, trafficRouting: {nginx: {stableIngress: web}}"})
			r.Release(canary.NoTraffic)
			r.AwaitPause(1)
			r.Promote()
			r.AwaitDenial(missing, 1)
			ingress, err := stage.Cluster.Core.NetworkingV1().Ingresses(stage.Namespace).Get(t.Context(), "routed-web-canary", metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, "20", ingress.Annotations["nginx.ingress.kubernetes.io/canary-weight"])
			require.NoError(t, r.PatchStatus(`{"promoteFull": true}`))
			r.AwaitPromotion()
		},
		"an approval": func(t *testing.T) {
			r := stage.Deploy(t, "approved", canary.Spec{Steps: "{setWeight: 50}", Metrics: "{name: sign-off, provider: {plugin: {assay/approval: {}}}}"})
			r.Release(canary.Good)
			r.AwaitDenial(missing, 0)
			r.AwaitEvent("ReleaseHeld", "needs an approval")
			assay(t, "approve", r.AwaitRun())
			r.AwaitPromotion()
		},
		"one run stalls while assay works": func(t *testing.T) {
			r := stage.Deploy(t, "stalled", canary.Spec{Steps: "{pause: {}}"})
			r.Release(canary.RateLimited)
			r.AwaitPause(0)
			testenv.Eventually(t, "the heartbeat to list the Rollout", func() bool {
				object, err := stage.Cluster.Core.CoreV1().ServiceAccounts(stage.Namespace).Get(t.Context(), "assay-hold", metav1.GetOptions{})
				require.NoError(t, err)
				uid := testenv.Output(t, kubectl(t, stage.Namespace, "get", "rollout/stalled", "--output=jsonpath={.metadata.uid}"))
				return slices.Contains(admission.HeartbeatOf(object).Stalled, uid)
			})
			r.Promote()
			r.AwaitDenial(admission.ReasonStalled, 0)
			r.Set(canary.Good)
			r.AwaitPromotion()
		},
		"what demands nothing is not held": func(t *testing.T) {
			for name, spec := range map[string]canary.Spec{
				"as-argo":   {Args: `{name: assay.minSuccesses, value: "0"}`},
				"dry":       {Args: canary.DemandsEvidence, Analysis: "dryRun: [{metricName: errors}]"},
				"opted-out": {Args: canary.DemandsEvidence, Labels: `assay/hold: "false"`},
			} {
				spec.Steps = "{setWeight: 50}"
				r := stage.Deploy(t, name, spec)
				r.Release(canary.NoTraffic)
				r.AwaitPromotion()
			}
		},
	})
}

const nginxObjects = `
apiVersion: v1
kind: Service
metadata: {name: stable}
spec: {selector: {app: routed}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: canary}
spec: {selector: {app: routed}, ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: stable, port: {number: 80}}}}]}}]
`

// The starter and Temporal stay up here, so only the lack of measurements can stop the heartbeat.
func TestReleasesWhileTheWorkerIsLost(t *testing.T) {
	t.Parallel()
	stage := newStage(t)
	args := []string{"--temporal-address", testenv.Dev(t, "--ui-port", "0").Address, "--temporal-task-queue", "own", "--namespace", stage.Namespace}
	worker, starter := testenv.Serve(t, "worker", args...), testenv.Launch(t, "watch", append(args, holdAfter)...)
	const down = admission.ReasonAssayDown

	underWay := func(name string, spec canary.Spec) *canary.Rollout {
		r := stage.Deploy(t, name, spec)
		// Argo knows a rollback by the age of ReplicaSets, in whole seconds.
		stable, err := stage.Cluster.Core.AppsV1().ReplicaSets(stage.Namespace).Get(t.Context(), name+"-"+r.Status().StableRS, metav1.GetOptions{})
		require.NoError(t, err)
		testenv.Eventually(t, "a later second than the stable ReplicaSet's", func() bool { return time.Now().Unix() > stable.CreationTimestamp.Unix() })
		r.Release(canary.Good)
		r.AwaitPause(0)
		r.AwaitMessage(vouches)
		return r
	}
	good := underWay("good", canary.Spec{Steps: "{pause: {}}, {pause: {}}"})
	bad := underWay("bad", canary.Spec{Steps: "{pause: {}}"})
	undone := underWay("undone", canary.Spec{Steps: "{pause: {}}"})
	windowed := underWay("windowed", canary.Spec{Steps: "{pause: {}}", Rollout: "rollbackWindow: {revisions: 3}"})
	first := windowed.Status().StableRS
	windowed.Promote()
	windowed.AwaitPromotion()

	worker.Kill()
	awaitSeries(t, starter, "assay_hold_heartbeat_fresh 0", true)
	bad.Set(canary.Bad)
	for _, r := range []*canary.Rollout{good, bad} {
		r.Promote()
		r.AwaitDenial(down, 0)
	}
	good.AwaitEvent("ReleaseHeld", "assay has not been able to measure since")

	// None of these needs a judge.
	stage.Deploy(t, "new", canary.Spec{Steps: "{pause: {}}"})
	undone.Apply("v1")
	undone.Await("the return to stable", func(s v1alpha1.RolloutStatus) bool { return s.CurrentPodHash == s.StableRS && s.Phase == "Healthy" })
	windowed.Apply("v1")
	windowed.Await("the rollback", func(s v1alpha1.RolloutStatus) bool { return s.StableRS == first })

	// The bad canary lacks no evidence and has no step left, so it must be measured before it is let go.
	worker.Start()
	bad.AwaitAbort()
	good.AwaitPause(1)

	accounts := stage.Cluster.Core.CoreV1().ServiceAccounts(stage.Namespace)
	starter.Kill()
	require.NoError(t, accounts.Delete(t.Context(), "assay-hold", metav1.DeleteOptions{}))
	good.Promote()
	good.AwaitPromotion()
	starter.Start()
	testenv.Await(t, func() error {
		_, err := accounts.Get(t.Context(), "assay-hold", metav1.GetOptions{})
		return err
	})
}
