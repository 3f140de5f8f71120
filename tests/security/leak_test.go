//go:build e2e

package security

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/tests/testenv"
)

// parrot is a careless backend. It repeats each request as text, as base64 and inside JSON:
// with status 200 under /ok, and as an error elsewhere.
type parrot struct {
	mu    sync.Mutex
	heard strings.Builder
}

func (p *parrot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var credentials []string
	for _, name := range []string{"Authorization", "Api-Key", "DD-API-KEY", "DD-APPLICATION-KEY", "X-Token"} {
		credentials = append(credentials, r.Header.Values(name)...)
	}
	request := fmt.Sprintf("%s %s %s", strings.Join(credentials, " "), r.URL, body)
	p.mu.Lock()
	p.heard.WriteString(request + "\n")
	p.mu.Unlock()
	if !strings.HasPrefix(r.URL.Path, "/ok") {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(map[string]string{
		"status": "error", "error": request, "header": base64.StdEncoding.EncodeToString([]byte(strings.Join(credentials, " "))),
	})
}

func (p *parrot) requests() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard.String()
}

// leakyMetrics each make a Secret come back, by the name of their run.
var leakyMetrics = map[string]string{
	"web-value":   `provider: {web: {url: "URL/ok", method: POST, jsonBody: {a: "{{args.token}}"}, headers: [{key: X-Token, value: "{{args.token}}"}]}}`,
	"web-error":   `provider: {web: {url: "URL/no", method: POST, body: "{{args.token}}"}}`,
	"web-refused": `provider: {web: {url: "http://CLOSED/{{args.token}}"}}`,
	"web-bad-url": `provider: {web: {url: "http://CLOSED{{args.token}}"}}`,
	"oauth2":      `provider: {web: {url: "URL/ok", authentication: {oauth2: {tokenUrl: "URL/no", clientId: me, clientSecret: "{{args.token}}"}}}}`,
	"condition":   `successCondition: 'asInt("{{args.token}}") > 0', provider: {web: {url: "URL/ok"}}`,
	"prometheus":  `provider: {prometheus: {address: "URL", query: "up{token='{{args.token}}'}"}}`,
	"graphite":    `provider: {graphite: {address: "URL", query: "target={{args.token}}"}}`,
	"datadog":     `provider: {datadog: {query: errors}}`,
	"new-relic":   `provider: {newRelic: {query: errors}}`,
	"influxdb":    `provider: {influxdb: {query: errors}}`,
	"job-log":     job(`echo "$OWN $ARG"; echo "$OWN" | base64 -w0; exit 1`),
	"job-result":  job(`echo "$OWN $ARG" >/dev/termination-log`),
}

func job(script string) string {
	return fmt.Sprintf(`provider: {job: {spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: "busybox:1",
    command: [sh, -c, %q], env: [{name: ARG, value: "{{args.token}}"}, {name: OWN, valueFrom: {secretKeyRef: {name: own, key: token}}}]}]}}}}}`, script)
}

func TestPlantedSecretsAreStoredNowhere(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	backend := &parrot{}
	server := httptest.NewServer(backend)
	defer server.Close()

	arg, own := plant("arg"), plant("own")
	sent := []planted{arg, plant("ddapi"), plant("ddapp"), plant("relic"), plant("influx")}
	for name, data := range map[string]string{
		"api":      fmt.Sprintf("{token: %q}", arg),
		"own":      fmt.Sprintf("{token: %q}", own),
		"datadog":  fmt.Sprintf("{api-key: %q, app-key: %q, address: %q}", sent[1], sent[2], server.URL),
		"newrelic": fmt.Sprintf("{personal-api-key: %q, account-id: '1', base-url-nerdgraph: %q}", sent[3], server.URL),
		"influxdb": fmt.Sprintf("{authToken: %q, org: shop, address: %q}", sent[4], server.URL),
	} {
		testenv.Apply(t, cluster, namespace, fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: %s", name, data))
	}
	keyFile, keys := newKey(t)
	dev := testenv.Dev(t, "--watch", "--namespace", namespace, "--argo-namespace", namespace, "--ui-port", "0",
		"--log-level", "debug", "--temporal-key-files", keyFile)

	addresses := strings.NewReplacer("URL", server.URL, "CLOSED", testenv.FreeAddress(t))
	for name, metric := range leakyMetrics {
		settings := ""
		if name == "job-result" {
			settings = `{name: assay.jobResult, value: "true"}`
		}
		testenv.Apply(t, cluster, namespace, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: AnalysisRun
metadata: {name: %s}
spec:
  args: [{name: token, valueFrom: {secretKeyRef: {name: api, key: token}}}, %s]
  metrics: [{name: leaky, consecutiveErrorLimit: 0, %s}]
`, name, settings, addresses.Replace(metric)))
	}

	places := map[string]string{}
	for name := range leakyMetrics {
		run := testenv.AwaitRun(t, cluster, namespace, name)
		places["the run "+name] = asJSON(t, run)
		assert.Contains(t, asJSON(t, run.Status), judge.Redacted, "%s did not bring a Secret back, so it tests nothing", name)
	}
	testenv.Eventually(t, "each verdict's Event", func() bool {
		events, err := cluster.Core.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		places["an Event"] = asJSON(t, events)
		return strings.Count(places["an Event"], `"reason": "`+v1alpha1.KindAnalysisRun) >= len(leakyMetrics)
	})
	var closed *workflowservice.ListWorkflowExecutionsResponse
	testenv.Eventually(t, "the end of each workflow", func() bool {
		var err error
		closed, err = dev.Client.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{
			Query: "ExecutionStatus != 'Running' AND WorkflowType = '" + contract.WorkflowAnalysis + "'", // probes are workflows too
		})
		return err == nil && len(closed.GetExecutions()) >= len(leakyMetrics)
	})
	for _, workflow := range closed.GetExecutions() {
		id := workflow.GetExecution()
		decoded := history(t, dev.Client, keys, id.GetWorkflowId(), id.GetRunId())
		require.Contains(t, decoded, `"secretKeyRef"`, "the history was not decoded")
		places["the history of "+id.GetWorkflowId()] = decoded
	}
	var err error
	places["/metrics"], err = testenv.Get(dev.MetricsURL + "/metrics")
	require.NoError(t, err)
	dev.Stop()
	places["the log"] = dev.Log()

	for _, secret := range sent {
		assert.True(t, secret.in(backend.requests()), "the backend never got %s", secret.head)
	}
	for place, text := range places {
		for _, secret := range append(sent, own) {
			secret.assertAbsent(t, place, text)
		}
	}
}

func asJSON(t *testing.T, value any) string {
	text, err := json.MarshalIndent(value, "", " ")
	require.NoError(t, err)
	return string(text)
}
