//go:build e2e

package ui_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/pagelink"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/tests/ui"
)

// developer has a kubeconfig with the role view in one namespace, and the plugin kubectl-assay.
type developer struct {
	t               *testing.T
	kubeconfig, bin string
}

func newDeveloper(t *testing.T, cluster *kube.Cluster, namespace string) developer {
	roles, err := os.ReadFile(filepath.Join(testenv.ArgoSource(t), "manifests", "base", "argo-rollouts-aggregate-roles.yaml"))
	require.NoError(t, err)
	testenv.Apply(t, cluster, namespace, string(roles)+fmt.Sprintf(`
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: developer}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: developer},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: developer, namespace: %s}]}`, namespace))
	token, err := cluster.Core.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), "developer", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	config, err := clientcmd.LoadFromFile(testenv.Kubeconfig(t))
	require.NoError(t, err)
	context := config.Contexts[config.CurrentContext]
	context.Namespace, config.AuthInfos = namespace, map[string]*clientcmdapi.AuthInfo{context.AuthInfo: {Token: token.Status.Token}}
	d := developer{t: t, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), bin: t.TempDir()}
	require.NoError(t, clientcmd.WriteToFile(*config, d.kubeconfig))
	require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(d.bin, "kubectl-assay")))
	testenv.Await(t, func() error { _, err := d.try("assay", "list"); return err })
	return d
}

func (d developer) start(args ...string) *testenv.Process {
	command := testenv.Command(testenv.Need(d.t, "kubectl"), args...)
	command.Env = append(command.Env, "KUBECONFIG="+d.kubeconfig, "PATH="+d.bin)
	return testenv.StartCommand(d.t, command)
}

func (d developer) try(args ...string) (string, error) {
	process := d.start(args...)
	if code := process.Wait(); code != 0 {
		return process.Log(), fmt.Errorf("exit code %d: %s", code, process.Log())
	}
	return process.Log(), nil
}

func (d developer) kubectl(args ...string) string {
	d.t.Helper()
	output, err := d.try(args...)
	require.NoError(d.t, err)
	return output
}

// loginProxy is a company's proxy. It sends a browser to log in and back, serves the pages under
// /assay, and adds its user's token to each request.
func loginProxy(t *testing.T, pagesAddress string) string {
	pages := http.StripPrefix("/assay", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: pagesAddress}))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, err := r.Cookie("session"); {
		case r.URL.Path == "/login":
			http.SetCookie(w, &http.Cookie{Name: "session", Value: strings.Repeat("s", 4000), Path: "/"})
			http.Redirect(w, r, r.FormValue("back"), http.StatusFound)
		case err != nil:
			http.Redirect(w, r, "/login?back="+url.QueryEscape(r.RequestURI), http.StatusFound)
		default:
			r.Header.Set("Authorization", "Bearer "+strings.Repeat("t", 8000))
			pages.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/assay"
}

// jobMetric runs a script with the Secret "api" in $TOKEN.
func jobMetric(name, script string) string {
	quoted, _ := json.Marshal(script)
	return fmt.Sprintf(`{name: %s, provider: {job: {spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, terminationGracePeriodSeconds: 0,
		containers: [{name: main, image: "busybox:1", envFrom: [{secretRef: {name: api}}], command: [sh, -c, %s]}]}}}}}}`, name, quoted)
}

const (
	secretValue = "s3cr3t-t0ken"
	apiSecret   = "---\n{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {TOKEN: " + secretValue + "}}\n---\n"
	gate        = `{name: gate, provider: {plugin: {assay/approval: {}}}}`
)

func stopARelease(t *testing.T, cluster *kube.Cluster, namespace string) {
	testenv.Argo(t, namespace, "--analysis-threads=0")
	// Reports show the script too, so it must not hold the last line whole.
	smoke := jobMetric("smoke", `echo "first line, with $TOKEN"; echo "`+hostile+`"; seq 5000; printf 'the cart is %s\n' empty; `+testenv.DrainLog+`; exit 7`)
	testenv.Apply(t, cluster, namespace, apiSecret+`
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: health}
spec:
  args: [{name: assay.after.error-rate, value: latency}]
  metrics:
  - {name: latency, interval: 100ms, count: 25, successCondition: result < 1, provider: {web: {url: "`+backend.URL+`/steady"}}}
  - {name: error-rate, count: 9, interval: 1h, failureLimit: 5, successCondition: result < 0.005, provider: {web: {url: "`+backend.URL+`/steady"}}}
  - `+strings.Replace(smoke, "{name: smoke,", "{name: smoke, initialDelay: 15s,", 1)+`
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: checkout}
spec:
  replicas: 1
  selector: {matchLabels: {app: checkout}}
  template: {metadata: {labels: {app: checkout}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: app, image: "busybox:1"}]}}
  strategy: {canary: {steps: [{analysis: {templates: [{templateName: health}]}}]}}`)
	rollouts := cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(namespace)
	awaitPhase := func(phase string) {
		testenv.Eventually(t, "the Rollout to be "+phase, func() bool {
			rollout, err := rollouts.Get(t.Context(), "checkout", metav1.GetOptions{})
			require.NoError(t, err)
			status, _ := rollout.Object["status"].(map[string]any)
			return status["phase"] == phase
		})
	}
	awaitPhase("Healthy")
	_, err := rollouts.Patch(t.Context(), "checkout", types.JSONPatchType,
		[]byte(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "busybox:2"}]`), metav1.PatchOptions{})
	require.NoError(t, err)
	awaitPhase("Degraded")
}

func TestADeveloperWithViewFindsWhyAReleaseStopped(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	own, other, address := testenv.Namespace(t, cluster), testenv.Namespace(t, cluster), testenv.FreeAddress(t)
	base, key := loginProxy(t, address), secretFile(t, strings.Repeat("k", 32))
	for namespace, serving := range map[string][]string{own: {"--pages-address", address}, other: nil} {
		flags := []string{"-n", namespace, "--temporal-address", dev.Address, "--temporal-task-queue", namespace, "--ui-url", dev.UIURL,
			"--pages-url", base, "--pages-key-file", key}
		testenv.Serve(t, "worker", flags...)
		testenv.Serve(t, "watch", append(flags, serving...)...)
	}
	testenv.Apply(t, cluster, other, "---\n{apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun, metadata: {name: payroll}, spec: {metrics: ["+gate+"]}}")
	stopARelease(t, cluster, own)
	d := newDeveloper(t, cluster, own)

	// In the terminal.
	shown := d.kubectl("assay", "get", "checkout")
	for _, text := range []string{"✖ Failed", "measured 0.01, so successCondition (result < 0.005) is false", "exited with code 7", "│ the cart is empty", "Cut short", "Older measurements"} {
		assert.Contains(t, shown, text)
	}
	var record history.Record
	require.NoError(t, json.Unmarshal([]byte(d.kubectl("assay", "get", "checkout", "-o", "json")), &record))
	assert.Equal(t, 25, record.Metric("latency").Last().Number)
	assert.Contains(t, shown, record.Page)
	assert.Regexp(t, record.Name+" +Failed +checkout", d.kubectl("assay", "list"))
	assert.Contains(t, d.kubectl("assay", "report", "checkout", "-o", "markdown"), "the cart is empty")
	assert.Equal(t, 1, d.start("assay", "get", record.Name, "--watch").Wait())
	assert.Contains(t, d.kubectl("assay", "get", "--help"), "kubectl assay get RUN")
	testenv.Eventually(t, "the link in the Rollout's Event", func() bool {
		return regexp.MustCompile("ended Failed.*" + regexp.QuoteMeta(record.Page)).MatchString(d.kubectl("get", "events", "--field-selector", "involvedObject.kind=Rollout"))
	})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	assert.Contains(t, d.kubectl("assay", "get", "checkout", "--temporal-address", silent.Addr().String()), "the cart is empty", "a Temporal that does not answer")
	for _, args := range [][]string{{"list", "-n", other}, {"list", "-A"}, {"get", other + "/payroll"}, {"report", "payroll", "-A"}} {
		refusal, err := d.try(append([]string{"assay"}, args...)...)
		require.Error(t, err)
		assert.Contains(t, refusal, "forbidden")
	}

	// In a browser, once the AnalysisRun is gone and its pod with it.
	require.NoError(t, cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(own).Delete(t.Context(), "checkout", metav1.DeleteOptions{}))
	testenv.Eventually(t, "the run to be deleted", func() bool { return strings.Contains(d.kubectl("assay", "list"), "No runs found") })
	assert.Contains(t, testenv.Output(t, testenv.Command(testenv.Binary(t), "get", record.WorkflowID, "--temporal-address", dev.Address)), record.Page)
	browser := ui.NewBrowser(t)
	browser.Open(record.Page)
	ui.Eval[int](browser, `[...document.querySelectorAll("details")].map(d => d.open = true).length`)
	text := browser.AwaitText("measured 0.01, so successCondition", "first line, with *****", hostile, "\n2500\n", "the cart is empty", "Measurements: 25",
		"End of the log of #1, Failed", "Whole log of #1, Failed")
	for _, hidden := range []string{secretValue, other, "Temporal UI"} {
		assert.NotContains(t, text, hidden)
	}
	assert.Zero(t, ui.Eval[int](browser, `document.querySelectorAll("img, script, link, form, button, [src], [onerror], [http-equiv=refresh]").length`))
	ui.Do(browser, chromedp.EmulateViewport(360, 740))
	assert.LessOrEqual(t, ui.Eval[int](browser, `document.documentElement.scrollWidth`), 360, "it fits a phone")
	browser.Open(ui.Eval[string](browser, `document.querySelector(".whole-log a").href`))
	browser.AwaitText("first line, with *****", hostile)
	assert.Equal(t, "text/plain", ui.Eval[string](browser, `document.contentType`))

	// Knowing all about another run but its link opens nothing.
	payroll := testenv.AwaitRun(t, cluster, other, "payroll", func(run *v1alpha1.AnalysisRun) bool { return run.Annotations[pagelink.Annotation] != "" })
	for _, guess := range []string{base + "/", base + "/runs/" + other + "/", strings.Replace(record.Page, record.WorkflowID, payroll.Annotations["assay/workflow-id"], 1)} {
		browser.Open(guess)
		browser.AwaitText("no such page")
	}

	// Its own link shows it, and keeps up with it.
	browser.Open(payroll.Annotations[pagelink.Annotation])
	browser.AwaitText("Running", "kubectl assay approve payroll -n "+other)
	require.NoError(t, dev.Client.SignalWorkflow(t.Context(), payroll.Annotations["assay/workflow-id"], "", "approve", nil))
	browser.AwaitText("1 metric passed")
}
