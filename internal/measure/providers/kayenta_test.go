package providers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

var canaryConfigs = answer{body: `[{"id":"other","name":"x"},{"id":"id 1","name":"checkout"},{"id":"later","name":"checkout"}]`}

func kayentaCall(t *testing.T, address string) Call {
	call := callOf(t, `kayenta: {address: $URL, application: a&b, canaryConfigName: checkout, threshold: {pass: 90, marginal: 75},
  metricsAccountName: m, configurationAccountName: c, storageAccountName: s,
  scopes: [{name: default, controlScope: {scope: 'v="1"', region: r, step: 60}, experimentScope: {scope: 'v="2"', region: r, step: 60}}]}`, address, nil)
	call.Metric.Interval = "10m"
	return call
}

func inFlight() v1alpha1.Measurement {
	return v1alpha1.Measurement{Phase: v1alpha1.PhaseRunning, ResumeAt: &metav1.Time{Time: noon}, Metadata: map[string]string{"canaryExecutionId": "E1"}}
}

func scored(score string) answer {
	return answer{body: `{"complete":true,"status":"succeeded","result":{"judgeResult":{"score":{"score":` + score + `}}}}`}
}

func TestKayentaFromStartToVerdict(t *testing.T) {
	backend := serve(t, canaryConfigs, answer{body: `{"canaryExecutionId":"E1"}`}, answer{body: `{"complete":false}`}, answer{status: 503}, scored("90.9"))
	call := kayentaCall(t, backend.URL)
	m, err := newClient(t, config.Providers{}).Start(t.Context(), plan.KindKayenta, call)
	for range 3 {
		require.NoError(t, err)
		require.Equal(t, v1alpha1.PhaseRunning, m.Phase)
		assert.True(t, m.ResumeAt.After(time.Now().Add(-time.Minute)))
		// Each poll has a new client, as after a worker's restart.
		m, err = newClient(t, config.Providers{}).Resume(t.Context(), plan.KindKayenta, call, m)
	}
	require.NoError(t, err)
	require.NotNil(t, m.FinishedAt)
	assert.Equal(t, v1alpha1.Measurement{
		Phase: v1alpha1.PhaseSuccessful, Value: "90", Metadata: inFlight().Metadata, StartedAt: &metav1.Time{Time: noon}, FinishedAt: m.FinishedAt,
	}, m)

	seen := backend.seen()
	assert.Equal(t, "/canaryConfig?application=a%26b&configurationAccountName=c", seen[0].RequestURI)
	assert.Equal(t, "POST /canary/id%201?application=a%26b&configurationAccountName=c&metricsAccountName=m&storageAccountName=s", seen[1].Method+" "+seen[1].RequestURI)
	const window = `"location":"r","step":60,"start":"2026-03-01T11:50:00Z","end":"2026-03-01T12:00:00Z"`
	assert.JSONEq(t, `{"thresholds":{"pass":90,"marginal":75},"scopes":{"default":{
		"controlScope":{"scope":"v=\"1\"",`+window+`},"experimentScope":{"scope":"v=\"2\"",`+window+`}}}}`, seen[1].body)
	assert.Equal(t, "/canary/E1?storageAccountName=s", seen[2].RequestURI)
}

func TestKayentaWindow(t *testing.T) {
	call := kayentaCall(t, "http://kayenta.test")
	spec := call.Metric.Provider.Kayenta
	spec.Lookback, call.Run.Status.StartedAt = true, &metav1.Time{Time: noon.Add(-time.Hour)}
	scopes, err := kayentaScopes(call)
	require.NoError(t, err)
	assert.Equal(t, "2026-03-01T11:00:00Z", scopes["default"]["experimentScope"].Start)

	spec.Scopes[0].ControlScope.Start, spec.Scopes[0].ExperimentScope.Start = "yesterday", "today"
	scopes, err = kayentaScopes(call)
	require.NoError(t, err)
	assert.Equal(t, "yesterday today", scopes["default"]["controlScope"].Start+" "+scopes["default"]["experimentScope"].Start)
}

func TestKayentaCannotStart(t *testing.T) {
	for want, answers := range map[string][]answer{
		`has no canary config "checkout"; it has x`: {{body: `[{"id":"1","name":"x"}]`}},
		"it has no canaryExecutionId":               {canaryConfigs, {body: "{}"}},
		"HTTP 400 Bad Request: unknown account":     {canaryConfigs, {status: 400, body: "unknown account"}},
	} {
		_, err := newClient(t, config.Providers{}).Start(t.Context(), plan.KindKayenta, kayentaCall(t, serve(t, answers...).URL))
		assert.ErrorContains(t, err, want)
	}
}

func TestKayentaPolls(t *testing.T) {
	const exception = `{"complete":true,"status":"terminal","exception":{"details":{"stackTrace":"long","error":"Fetch failed","errors":["no such metric"]}}}`
	for want, polled := range map[string]answer{
		"Successful 90 ": scored("90"),
		"Inconclusive 89 scored 89, below threshold.pass (90)":                                     scored("89.99"),
		"Inconclusive 75 scored 75, below threshold.pass (90)":                                     scored("75"),
		"Failed 0 scored 0, below threshold.marginal (75): too slow":                               scored(`0,"classificationReason":"too slow"`),
		"kayenta: execution E1 ended with no score: status terminal, Fetch failed: no such metric": {body: exception},
		"kayenta: unexpected reply (it has no complete field): {}":                                 {body: "{}"},
		"kayenta: rate limited: HTTP 429 Too Many Requests":                                        {status: 429},
	} {
		m, err := newClient(t, config.Providers{}).Resume(t.Context(), plan.KindKayenta, kayentaCall(t, serve(t, polled).URL), inFlight())
		if err != nil {
			assert.EqualError(t, err, want)
		} else {
			assert.Equal(t, want, string(m.Phase)+" "+m.Value+" "+m.Message)
		}
	}
}

func TestKayentaGivesUpAfterTwentyFailedPolls(t *testing.T) {
	client, call := newClient(t, config.Providers{}), kayentaCall(t, serve(t, answer{status: 500, body: "down"}).URL)
	m := inFlight()
	var err error
	for range 19 {
		m, err = client.Resume(t.Context(), plan.KindKayenta, call, m)
		require.NoError(t, err)
		require.Contains(t, m.Message, "down")
	}
	_, err = client.Resume(t.Context(), plan.KindKayenta, call, m)
	assert.ErrorContains(t, err, "20 polls in a row failed: HTTP 500")

	m, err = client.Stop(t.Context(), plan.KindKayenta, call, m)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.PhaseInconclusive, m.Phase)
	assert.NotNil(t, m.FinishedAt)
	assert.Contains(t, m.Metadata[plan.KeyWarning], "could not be cancelled, and is left to finish: HTTP 500")
}

func TestStoppingCancelsTheKayentaExecution(t *testing.T) {
	backend, client := serve(t, answer{status: 202}), newClient(t, config.Providers{RateLimit: 0.001})
	for i := range 2 { // the second is over the rate limit
		m, err := client.Stop(t.Context(), plan.KindKayenta, kayentaCall(t, backend.URL), v1alpha1.Measurement{Metadata: map[string]string{keyExecution: "e 1"}})
		require.NoError(t, err)
		assert.Equal(t, v1alpha1.PhaseInconclusive, m.Phase)
		assert.NotContains(t, m.Metadata, plan.KeyWarning)
		assert.Equal(t, "PUT /pipelines/e%201/cancel", backend.seen()[i].Method+" "+backend.seen()[i].RequestURI)
	}
}
