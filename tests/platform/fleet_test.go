//go:build e2e

package platform_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/scorecard"
	"github.com/assay/assay/tests/testenv"
)

// installTemplates applies the chart's templates, with defaults for the fleet that make them quick.
func (w team) installTemplates() {
	w.Helper()
	w.apply("%s", testenv.Output(w, testenv.Command(testenv.Need(w, "helm"), "template", "assay", "../../deploy/chart", "--namespace", w.namespace,
		"--set", "namespaced=true,verify.args.verify-interval=4s,verify.args.verify-count=5", "--show-only", "templates/verify.yaml")))
}

// deployLogger applies a Rollout whose one pod logs a routine line each second, and then runs a command.
func (w team) deployLogger(name, analysis, pause string, revision int, command string) {
	w.Helper()
	w.apply(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %[1]s}, spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}},
		strategy: {canary: {%[2]s steps: [{setWeight: 50}, {pause: {%[3]s}}]}}, template: {metadata: {labels: {app: %[1]s, revision: "%[4]d"}},
		spec: {terminationGracePeriodSeconds: 0, automountServiceAccountToken: false,
			containers: [{name: app, image: "busybox:1", command: [sh, -c, %[5]q]}]}}}}`,
		name, analysis, pause, revision, "while sleep 1; do echo INFO served; "+command+"\ndone")
}

// awaitStable waits until a revision other than the given one is stable, and returns its hash.
func (w team) awaitStable(name, before string) string {
	w.Helper()
	return w.awaitRollout(name, "a new stable revision", func(s v1alpha1.RolloutStatus) bool { return s.Phase == "Healthy" && s.StableRS != before }).StableRS
}

// fromTemporal decodes what a command prints as JSON.
func (w team) fromTemporal(into any, args ...string) {
	w.Helper()
	output := testenv.Output(w, testenv.Command(testenv.Binary(w), append(args, "-o", "json", "--namespace", w.namespace, "--temporal-address", temporal.Address)...))
	require.NoError(w, json.Unmarshal([]byte(output), into))
}

const newError = "echo ERROR the coupon service is gone"

func TestTenUneditedRolloutsAreObservedAndScored(t *testing.T) {
	t.Parallel()
	in := newInbox(t)
	w := newTeam(t, fmt.Sprintf("instance-id: assay\nobserve: ['*']\nwebhooks: [{name: team, url: '%s/team'}]", in.url))
	w.installTemplates()
	testenv.Argo(t, w.namespace, "--loglevel=warn") // with its own analysis
	w.serve("worker")
	starter := w.serve("watch")

	// The first three are bad, and go out all the same. People take back the first of those, and the last good one.
	const services, bad = 10, 3
	name := func(i int) string { return fmt.Sprint("service-", i) }
	each := func(do func(i int)) {
		for i := range services {
			do(i)
		}
	}
	first, second := make([]string, services), make([]string, services)
	each(func(i int) { w.deployLogger(name(i), "", "", 1, "") })
	each(func(i int) { first[i] = w.awaitStable(name(i), "") })
	each(func(i int) { w.deployLogger(name(i), "", "", 2, map[bool]string{true: newError}[i < bad]) })
	each(func(i int) {
		paused := w.awaitRollout(name(i), "the pause", func(s v1alpha1.RolloutStatus) bool { return s.Phase == "Paused" })
		observation := fmt.Sprintf("%s-%s-2-observed", name(i), paused.CurrentPodHash)
		w.awaitRun(observation, func(run *v1alpha1.AnalysisRun) bool {
			judged := 0
			for _, result := range run.Status.MetricResults {
				if result.Phase == v1alpha1.PhaseFailed || (result.Successful >= 5 && (i >= bad || result.Name == "pods")) {
					judged++
				}
			}
			return judged == 2
		})
		w.patch(v1alpha1.Rollouts, name(i), `{"status": {"pauseConditions": null}}`, "status")
	})
	each(func(i int) { second[i] = w.awaitStable(name(i), first[i]) })
	require.Equal(t, "Failed", in.awaitNotice(w, "team", name(0), "would have stopped it", "assay accept "+name(0)).WouldBe)
	require.Empty(t, in.matching("team", name(bad)))

	for _, i := range []int{0, services - 1} {
		w.deployLogger(name(i), "", "", 1, "")
		w.awaitRollout(name(i), "the pause", func(s v1alpha1.RolloutStatus) bool { return s.Phase == "Paused" && s.CurrentPodHash == first[i] })
		w.awaitRun(fmt.Sprintf("%s-%s-3-observed", name(i), first[i]), func(run *v1alpha1.AnalysisRun) bool { return run.Status.Phase != "" })
		w.patch(v1alpha1.Rollouts, name(i), `{"status": {"pauseConditions": null}}`, "status")
		w.awaitStable(name(i), second[i])
	}
	var list struct{ Items []history.Overview }
	testenv.Eventually(t, "the end of every observation", func() bool {
		w.fromTemporal(&list, "list", "--phase", "Successful")
		return len(list.Items) == services+2
	})
	var card scorecard.Scorecard
	w.fromTemporal(&card, "scorecard")
	require.Len(t, card.Services, services)
	each(func(i int) {
		want := scorecard.Counts{Judged: 1}
		switch {
		case i == 0:
			want.WouldHaveStopped = 1
		case i < bad:
			want.WouldHaveStopped, want.Kept = 1, 1
		case i == services-1:
			want.Undone = 1
		}
		require.Equal(t, want, card.Services[i].Counts, name(i))
		require.True(t, card.Services[i].Observed)
	})
	require.Contains(t, w.admin().must("assay", "list", "--rollout", name(1)), "Would abort")
	t.Log(w.admin().must("assay", "get", name(1)), w.admin().must("assay", "scorecard", "--temporal-address", temporal.Address))

	testenv.Eventually(t, "the scorecard's metrics", func() bool {
		response, err := http.Get(starter.MetricsURL + "/metrics")
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		return err == nil && strings.Contains(string(text), fmt.Sprintf(`outcome="kept",rollout=%q,signal="log-errors"} 1`, name(1)))
	})
}

func TestADeveloperGetsPastAFalseAlarm(t *testing.T) {
	t.Parallel()
	for name, configuration := range map[string]string{"anyone": "", "approvers": "enforced: [{name: production, settings: {accept: approvers}}]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newTeam(t, configuration)
			w.installTemplates()
			w.installRoles()
			w.install(w.admin().must("assay", append([]string{"admission"}, w.flags...)...))
			testenv.Argo(t, w.namespace, "--analysis-threads=0", "--loglevel=warn")
			w.serve("worker")
			w.serve("watch")
			w.admin().must("kubectl", "create", "role", "editor", "--verb", "get,list,patch", "--resource", "rollouts.argoproj.io,rollouts.argoproj.io/status")
			w.admin().must("kubectl", "create", "rolebinding", "editor", "--role", "editor", "--user", "developer")
			developer := w.user("developer", w.namespace+"-aggregate-to-view", "list")

			deploy := func(revision int, command string) {
				w.deployLogger("cart", "analysis: {templates: [{templateName: assay-verify}]},", "duration: 1s", revision, command)
			}
			aborted := func() string {
				return w.awaitRollout("cart", "an abort", func(s v1alpha1.RolloutStatus) bool { return s.Abort && s.Phase == "Degraded" }).Message
			}
			deploy(1, "")
			stable := w.awaitStable("cart", "")
			deploy(2, newError)
			require.Contains(t, aborted(), "assay accept cart -n "+w.namespace+" --reason TEXT")

			if configuration != "" {
				developer.refused("only an approver", "assay", "accept", "cart", "--reason", "expected")
				w.admin().must("kubectl", "create", "rolebinding", "approver", "--clusterrole", w.namespace+"-approver", "--user", "developer")
			}
			testenv.Await(t, func() error {
				output, err := developer.try("assay", "accept", "cart", "--reason", "coupons are retired")
				t.Log(output)
				return err
			})
			require.Regexp(t, `log-errors-\w+ +developer \(verified\) +coupons are retired`, developer.must("assay", "accept", "cart", "--list"))

			// Nobody can put another's name on it.
			object, err := cluster.Metadata.Resource(v1alpha1.Rollouts).Namespace(w.namespace).Get(ctx, "cart", metav1.GetOptions{})
			require.NoError(t, err)
			for key, value := range object.Annotations {
				if strings.HasPrefix(key, "accept.assay/") {
					developer.refused("must carry the name of its sender", "kubectl", "annotate", "--overwrite", "rollout", "cart", key+"="+strings.Replace(value, "developer", "cto", 1))
				}
			}

			deploy(2, newError) // as a sync would
			w.patch(v1alpha1.Rollouts, "cart", `{"status": {"abort": false}}`, "status")
			w.awaitStable("cart", stable)
			var card scorecard.Scorecard
			testenv.Eventually(t, "the scorecard to show it", func() bool {
				w.fromTemporal(&card, "scorecard")
				return len(card.Services) == 1 && card.Services[0].Counts == scorecard.Counts{Judged: 1, Stopped: 1, Overruled: 1}
			})
			var list struct{ Items []history.Overview }
			w.fromTemporal(&list, "list", "--phase", "Successful")
			accepted := list.Items[0].Accepted[0]
			require.Equal(t, [3]any{verifyspec.LogErrors, "developer", true}, [3]any{accepted.Signal, accepted.By, accepted.Verified})

			deploy(3, newError+"; echo ERROR cannot charge any card")
			require.Contains(t, aborted(), "cannot charge")
			require.Contains(t, developer.must("assay", "accept", "cart", "--withdraw"), "Withdrew log-errors-")
			developer.refused("has no accepted finding", "assay", "accept", "cart", "--withdraw")
		})
	}
}
