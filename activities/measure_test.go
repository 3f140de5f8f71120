package activities

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

// fixture is one server that plays both the metrics backend and a faulty API server.
type fixture struct {
	t          *testing.T
	url        string
	activities *Activities
	env        *testsuite.TestActivityEnvironment
}

func newFixture(t *testing.T, handler http.HandlerFunc) *fixture {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cfg := config.Default()
	cfg.Kubeconfig, cfg.Worker.StandaloneNamespaces = filepath.Join(t.TempDir(), "kubeconfig"), []string{"shop"}
	require.NoError(t, os.WriteFile(cfg.Kubeconfig, fmt.Appendf(nil,
		`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "%s"}}]}`, server.URL), 0o600))
	logger := slog.New(slog.DiscardHandler)
	lazy, err := client.NewLazyClient(client.Options{HostPort: server.Listener.Addr().String()})
	require.NoError(t, err)
	t.Cleanup(lazy.Close)
	activities, err := New(t.Context(), Options{Client: lazy, Config: cfg, Logger: logger})
	require.NoError(t, err)
	t.Cleanup(activities.Close)
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(logger))
	f := &fixture{t: t, url: server.URL, activities: activities, env: suite.NewTestActivityEnvironment()}
	activities.Register(f.env)
	return f
}

// request is the first task of a standalone run in the namespace.
func (f *fixture) request(namespace, provider, args string) contract.MeasurementRequest {
	var spec v1alpha1.AnalysisRunSpec
	require.NoError(f.t, yaml.UnmarshalStrict(fmt.Appendf(nil, `{metrics: [{name: m, provider: %s}], args: [%s]}`, provider, args), &spec))
	plan, _, err := plan.New(spec, plan.Options{})
	require.NoError(f.t, err)
	task := run.Resume(plan, v1alpha1.AnalysisRunStatus{}, time.Now()).Step(time.Now()).Tasks[0]
	return contract.MeasurementRequest{Run: contract.RunRef{Namespace: namespace, Name: "cart", UID: "1"}, Task: task, Secrets: plan.Secrets}
}

func (f *fixture) web() string { return `{web: {url: "` + f.url + `/metric"}}` }

func (f *fixture) execute(name string, request contract.MeasurementRequest) (outcome run.Outcome, err error) {
	answer, err := f.env.ExecuteActivity(name, request)
	if err == nil {
		err = answer.Get(&outcome)
	}
	return outcome, err
}

func TestALateQuickCallIsTakenOverAndNotRepeated(t *testing.T) {
	var requests atomic.Int32
	release := make(chan struct{})
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metric" {
			n := requests.Add(1)
			<-release
			fmt.Fprint(w, n)
		}
	})
	request := f.request("shop", f.web(), "")
	request.QuickWait = run.ShortestQuickWait
	outcome, err := f.execute(contract.ActivityMeasureQuickly, request)
	close(release)
	require.NoError(t, err)
	assert.Zero(t, outcome)

	outcome, err = f.execute(contract.ActivityMeasure, request)
	require.NoError(t, err)
	assert.Equal(t, "1", outcome.Measurement.Value)
	assert.EqualValues(t, 1, requests.Load())
}

func TestOnlyTheTemplatesOwnFaultsCountAgainstIt(t *testing.T) {
	for status, fatal := range map[int]bool{http.StatusNotFound: true, http.StatusForbidden: true, http.StatusServiceUnavailable: false, http.StatusUnauthorized: false} {
		f := newFixture(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		outcome, err := f.execute(contract.ActivityMeasure, f.request("shop", f.web(), `{name: token, valueFrom: {secretKeyRef: {name: api, key: token}}}`))
		assert.Equal(t, fatal, err == nil, "%d: %v", status, err)
		assert.Equal(t, fatal, outcome.Fatal != "", status)
		assert.Nil(t, outcome.Measurement, status)

		// The same holds for a Secret that a provider reads.
		outcome, err = f.execute(contract.ActivityMeasure, f.request("shop", `{datadog: {query: q, secretRef: {name: keys, namespaced: true}}}`, ""))
		assert.Equal(t, fatal, err == nil, "%d: %v", status, err)
		assert.Equal(t, fatal, outcome.Measurement != nil && outcome.Measurement.Phase == v1alpha1.PhaseError, status)
	}
}

func TestALastingFaultGoesToTheWorkflowUnlessItsRulesCannotTakeIt(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	request := f.request("shop", f.web(), `{name: token, valueFrom: {secretKeyRef: {name: api, key: token}}}`)
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	for rules, answered := range map[plan.Rules]bool{plan.Rules1: false, plan.Rules3: true} {
		request.Task.Metric.Rules = rules
		env := suite.NewTestWorkflowEnvironment()
		f.activities.Register(env)
		env.ExecuteWorkflow(func(ctx workflow.Context) (outcome run.Outcome, err error) {
			ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 5}})
			err = workflow.ExecuteActivity(ctx, contract.ActivityMeasure, request).Get(ctx, &outcome)
			return outcome, err
		})
		var outcome run.Outcome
		assert.Equal(t, answered, env.GetWorkflowResult(&outcome) == nil)
		assert.Equal(t, answered, strings.Contains(outcome.Delay, "reading Secret shop/api"))
		assert.Nil(t, outcome.Measurement)
	}
}

func TestACancelledCallYieldsNoMeasurement(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newFixture(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metric" {
			cancel()
			<-r.Context().Done()
		}
	})
	outcome, err := f.activities.take(ctx, f.request("shop", f.web(), ""), "id")
	require.ErrorIs(t, err, context.Canceled)
	assert.Zero(t, outcome)
}

func TestA429IsWaitedOutForABoundedTime(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metric" {
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	request := f.request("shop", f.web(), "")
	outcome, err := f.execute(contract.ActivityMeasure, request)
	require.NoError(t, err)
	assert.Equal(t, 90*time.Second, outcome.RetryAfter)
	assert.Nil(t, outcome.Measurement)

	request.Task.Throttled = 4 * time.Minute
	outcome, err = f.execute(contract.ActivityMeasure, request)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.PhaseError, outcome.Measurement.Phase)
	assert.Contains(t, outcome.Measurement.Message, "more than 5m0s")
}

func TestTheWorkersIdentityIsGuardedLikeASecret(t *testing.T) {
	f := newFixture(t, func(http.ResponseWriter, *http.Request) {})
	signed := `authentication: {sigv4: {region: eu-west-1}}`
	for _, provider := range []string{
		`{web: {url: "` + f.url + `", ` + signed + `}}`, `{prometheus: {address: "` + f.url + `", query: up, ` + signed + `}}`,
		`{cloudWatch: {metricDataQueries: []}}`, `{datadog: {}}`, `{plugin: {some/plugin: {}}}`, `{job: {spec: {template: {}}}}`,
	} {
		outcome, err := f.execute(contract.ActivityMeasure, f.request("unlisted", provider, ""))
		require.NoError(t, err)
		assert.Contains(t, outcome.Fatal, "worker.standalone-namespaces", provider)
	}
}
