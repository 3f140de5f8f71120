//go:build e2e

package platform_test

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/tests/testenv"
)

// inbox stands in for Slack. Its path /flaky refuses its first call, and /hangs never answers.
type inbox struct {
	url    string
	mu     sync.Mutex
	bodies map[string][]string
}

func newInbox(t *testing.T) *inbox {
	in, refused := &inbox{bodies: map[string][]string{}}, false
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		name, _, _ := strings.Cut(request.URL.Path[1:], "/")
		if name == "hangs" {
			<-request.Context().Done()
			return
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		if name == "flaky" && !refused {
			refused = true
			reply.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.bodies[name] = append(in.bodies[name], string(body))
	}))
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

// matching returns the bodies that a path has received and that hold every text.
func (in *inbox) matching(path string, texts ...string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.bodies[path]), func(body string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
	})
}

func (in *inbox) await(w team, path string, texts ...string) string {
	w.Helper()
	testenv.Eventually(w, fmt.Sprint("a call of ", path, " with ", texts), func() bool { return len(in.matching(path, texts...)) > 0 })
	return in.matching(path, texts...)[0]
}

// webhookNotice has the fields of a webhook's body that the tests read.
type webhookNotice struct{ Rollout, Cause, Link, WouldBe string }

func (in *inbox) awaitNotice(w team, path string, texts ...string) webhookNotice {
	w.Helper()
	var body struct{ Assay webhookNotice }
	require.NoError(w, json.Unmarshal([]byte(in.await(w, path, texts...)), &body))
	return body.Assay
}

// documented returns the YAML block of a page that holds the text.
func documented(t *testing.T, page, text string) string {
	content, err := os.ReadFile("../../docs/" + page)
	require.NoError(t, err)
	for _, block := range strings.Split(string(content), "```yaml\n")[1:] {
		if block, _, _ = strings.Cut(block, "```"); strings.Contains(block, text) {
			return block
		}
	}
	t.Fatalf("%s has no YAML with %q", page, text)
	return ""
}

func (w team) awaitRollout(name, what string, condition func(v1alpha1.RolloutStatus) bool) (status v1alpha1.RolloutStatus) {
	w.Helper()
	testenv.Eventually(w, what+" of "+name, func() bool {
		object, err := cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(w.namespace).Get(ctx, name, metav1.GetOptions{})
		require.NoError(w, err)
		decoded, err := rollout.Decode(object.Object)
		require.NoError(w, err)
		status = decoded.Status
		return condition(status)
	})
	return status
}

// release has Argo deploy busybox:1 and begin to release busybox:2, and returns the name of its run.
// The canary's pods never become ready, so a forced promotion stays in view.
func (w team) release(name, canary string) string {
	w.Helper()
	w.apply(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %[1]s, annotations: {
			notifications.argoproj.io/subscribe.on-analysis-run-failed.inbox: ""}},
		spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}}, strategy: {canary: {%[2]s}}, template: {metadata: {labels: {app: %[1]s}},
			spec: {terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, containers: [{name: app, image: "busybox:1"}]}}}}`, name, canary)
	w.awaitRollout(name, "the first revision", func(s v1alpha1.RolloutStatus) bool { return s.Phase == "Healthy" })
	w.patch(v1alpha1.Rollouts, name, `{"spec": {"template": {"spec": {"readinessGates": [{"conditionType": "never"}], "containers": [{"name": "app", "image": "busybox:2"}]}}}}`)
	current := func(s v1alpha1.RolloutStatus) *v1alpha1.RolloutRunStatus {
		return cmp.Or(s.Canary.CurrentStepAnalysisRunStatus, s.Canary.CurrentBackgroundAnalysisRunStatus)
	}
	return current(w.awaitRollout(name, "a run", func(s v1alpha1.RolloutStatus) bool { return current(s) != nil })).Name
}

// audit returns the rows of `assay list -o csv`, by Rollout.
func (p person) audit(args ...string) map[string]map[string]string {
	p.Helper()
	output := testenv.Output(p, testenv.Command(testenv.Binary(p), append([]string{"list", "-o", "csv", "--kubeconfig", p.kubeconfig, "-n", p.namespace}, args...)...))
	rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	require.NoError(p, err, output)
	byRollout := map[string]map[string]string{}
	for _, row := range rows[1:] {
		cells := map[string]string{}
		for i, column := range rows[0] {
			cells[column] = row[i]
		}
		byRollout[cells["rollout"]] = cells
	}
	return byRollout
}

func TestReleasesAreAnnouncedOnceAndAudited(t *testing.T) {
	t.Parallel()
	in := newInbox(t)
	w := newTeam(t, fmt.Sprintf(`webhooks: [{name: hangs, url: "%[1]s/hangs/s3cr3t"}, {name: team, url: "%[1]s/flaky/s3cr3t"},
		{name: failures, url: "%[1]s/failures", events: [run-not-passed]}, {name: others, url: "%[1]s/others", namespaces: [other]}]`, in.url))
	w.serve("worker")
	starters := []*testenv.Daemon{w.serve("watch"), w.serve("watch")}
	w.install(w.admin().must("assay", append([]string{"admission", "hold"}, w.flags...)...))
	w.guard("assay")
	// Argo's webhook service sends the template's message as the body.
	argosTemplates, err := os.ReadFile("../../examples/notifications/argo.yaml")
	require.NoError(t, err)
	w.apply("%s  service.webhook.inbox: 'url: %s/argo'", argosTemplates, in.url)
	argoMetrics := testenv.FreePort(t)
	testenv.Argo(t, w.namespace, "--analysis-threads=0", "--self-service-notification-enabled", "--metricsPort", strconv.Itoa(argoMetrics))
	w.apply(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: sign-off}, spec: {metrics: [%s]}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: standard}, spec: {templates: [{templateName: sign-off}]}}`, gate)

	const step = "steps: [{analysis: {templates: [{templateName: standard}]}}, {pause: {}}]"
	want := map[string][]string{} // phase, ended_by and termination_cause
	w.Run("releases", func(t *testing.T) {
		w := team{t, w.namespace, w.flags}
		releasing := func(name, canary string, outcome []string, act func(w team, run string)) {
			want[name] = outcome
			w.scene(name, func(w team, name string) {
				run := w.release(name, canary)
				notice := in.awaitNotice(w, "flaky", `"approval-waiting"`, `"`+run+`"`)
				assert.Equal(w, []string{name, "Ship it?"}, []string{notice.Rollout, notice.Cause})
				assert.Contains(w, notice.Link, "http://ui.test/")
				act(w, run)
				w.awaitRun(run)
			})
		}
		releasing("approved", step, []string{"Successful", "limits", ""}, func(w team, run string) { w.admin().must("assay", "approve", run) })
		releasing("rejected", step, []string{"Failed", "limits", ""}, func(w team, run string) {
			w.admin().must("assay", "reject", run, "--reason", "<!channel> freeze")
			notice := in.awaitNotice(w, "failures", `"`+run+`"`)
			assert.Contains(w, notice.Cause, "<!channel> freeze")
			assert.Contains(w, in.await(w, "argo", run), run+" ended Failed: "+strings.NewReplacer("<", "&lt;", ">", "&gt;").Replace(notice.Cause)+"\n"+notice.Link)
		})
		releasing("skipped", step, []string{"Inconclusive", "termination", "skipped"}, func(w team, _ string) {
			w.patch(v1alpha1.Rollouts, "skipped", `{"status": {"currentStepIndex": 1}}`, "status")
		})
		releasing("overridden", step, []string{"Successful", "override", ""}, func(w team, run string) {
			w.patch(v1alpha1.AnalysisRuns, run, `{"status": {"phase": "Successful", "metricResults": [{"name": "gate", "phase": "Successful", "measurements": [
				{"phase": "Successful", "finishedAt": "2026-01-01T00:00:00Z", "metadata": {"assay/decided-by": "cto", "assay/verified": "true"}}]}]}}`)
		})
		releasing("forced", "analysis: {templates: [{templateName: sign-off}]}, steps: [{setWeight: 0}]",
			[]string{"Inconclusive", "termination", "forced"}, func(w team, run string) {
				assert.Contains(w, in.awaitNotice(w, "flaky", `"release-held"`, `"`+run+`"`, "gate").Link, "http://ui.test/")
				w.patch(v1alpha1.Rollouts, "forced", `{"status": {"promoteFull": true}}`, "status")
			})
	})

	admin := w.admin()
	// Temporal's list lags behind its workflows.
	testenv.Eventually(t, "every ending", func() bool {
		rows := admin.audit(w.flags...)
		return len(rows) == len(want) && !slices.ContainsFunc(slices.Collect(maps.Values(rows)), func(row map[string]string) bool { return row["ended_by"] == "" })
	})
	for source, flags := range map[string][]string{"Temporal": w.flags, "the cluster": nil} {
		rows := admin.audit(flags...)
		for name, outcome := range want {
			assert.Equal(t, outcome, []string{rows[name]["phase"], rows[name]["ended_by"], rows[name]["termination_cause"]}, "%s from %s", name, source)
			assert.Equal(t, "busybox:2", rows[name]["images"])
		}
		assert.Equal(t, "standard sign-off", rows["approved"]["templates"])
		assert.Regexp(t, `^verified: ".+" for "gate"$`, rows["approved"]["approved_by"])
		assert.Equal(t, rows["approved"]["approved_by"], rows["rejected"]["rejected_by"])
		assert.Empty(t, rows["overridden"]["approved_by"], "a status that someone wrote is no approval")
		for filter, count := range map[string]int{
			"--template=standard": 4, "--template=sign-off": 5, "--template=none": 0, "--since=1d": 5, "--until=1d": 0, "--since=0s": 0,
			"--until=" + time.Now().AddDate(0, 0, 2).Format(time.DateOnly): 5,
		} {
			assert.Len(t, admin.audit(append([]string{filter}, flags...)...), count, "%s from %s", filter, source)
		}
	}

	testenv.Eventually(t, "three failures", func() bool { return len(in.matching("failures")) >= 3 })
	assert.Len(t, in.matching("failures"), 3)
	assert.Len(t, in.matching("flaky", `"approval-waiting"`), 5, "each is sent once, by one of two starters")
	assert.Empty(t, in.matching("others"))
	events := admin.must("kubectl", "get", "events", "--output", "yaml")
	assert.Contains(t, events, "NotificationSent")
	assert.NotContains(t, events+starters[0].Log()+starters[1].Log(), "s3cr3t")

	checkArgosSeries(w, "127.0.0.1:"+strconv.Itoa(argoMetrics), starters, len(want))
}

// checkArgosSeries holds what docs/tasks/operate.md says about Argo's dashboards against a real Prometheus.
func checkArgosSeries(w team, argo string, starters []*testenv.Daemon, runs int) {
	targets := fmt.Sprintf("static_configs: [{targets: [%q, %q]}]", starters[0].MetricsURL[len("http://"):], starters[1].MetricsURL[len("http://"):])
	remedy := strings.ReplaceAll(documented(w.T, "tasks/operate.md", "metric_relabel_configs"), "\n", "\n  ")
	address := testenv.FreeAddress(w)
	testenv.Start(w, testenv.Need(w, "prometheus"), "--storage.tsdb.path", w.TempDir(), "--web.listen-address", address, "--config.file", w.file(fmt.Sprintf(`
global: {scrape_interval: 2s}
scrape_configs:
- {job_name: argo, static_configs: [{targets: [%q]}]}
- {job_name: plain, %s}
- job_name: remedied
  %[2]s
  %s`, argo, targets, remedy)))
	for query, want := range map[string]int{
		`count(analysis_run_info{job=~"argo|plain"})`:                                 3 * runs,
		`count(max by (namespace, name, phase) (analysis_run_info{job!="remedied"}))`: runs,
		`count(assay_analysis_run_info{job="remedied"})`:                              2 * runs,
		`count(analysis_run_info{job=~"argo|remedied"})`:                              runs,
		`workqueue_depth{name="AnalysisRuns"}`:                                        runs,
	} {
		testenv.Await(w, func() error {
			reply, err := testenv.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
			if err == nil && !strings.Contains(reply, fmt.Sprintf(`,"%d"]`, want)) {
				err = fmt.Errorf("%s is not %d: %s", query, want, reply)
			}
			return err
		})
	}
}
