package providers

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
)

func TestCheck(t *testing.T) {
	for provider, want := range map[string]string{
		`prometheus: {query: up}`: "",
		`prometheus: {address: "{{args.a}}", query: up, rangeQuery: {start: "{{args.s}}", end: now(), step: 1m}}`: "",
		`prometheus: {address: "prom:9090", query: up}`:                                                           `address "prom:9090" is not a URL`,
		`prometheus: {query: up, timeout: -1}`:                                                                    "timeout must not be negative",
		`prometheus: {query: up, rangeQuery: {start: "5", end: now(), step: 1m}}`:                                 "rangeQuery.start gives int, not a time",
		`prometheus: {query: up, rangeQuery: {start: now(), end: later, step: 1m}}`:                               "rangeQuery.end: unknown name later",
		`prometheus: {query: up, rangeQuery: {start: now(), end: now()}}`:                                         "rangeQuery.step is required",
		`prometheus: {query: up, authentication: {basicAuth: {username: u}}}`:                                     "needs both username and password",
		`web: {url: "http://a", authentication: {oauth2: {tokenUrl: "http://b"}}}`:                                "needs both clientId and clientSecret",
		`web: {url: "http://a", body: x}`:                                                                         "a GET request has no body",
		`web: {url: "http://a", method: PUT, body: x, jsonBody: {a: 1}}`:                                          "cannot both be set",
		`web: {url: "http://a", jsonPath: "{$.a"}`:                                                                "unclosed action",
		`web: {url: "http://user:pass word@a"}`:                                                                   `url "*****@a" is not a URL`,
		`web: {url: "http://{{args.host}}/x", jsonPath: "{$.{{args.key}}}"}`:                                      "",
		`datadog: {query: q, interval: "{{args.window}}"}`:                                                        "",
		`datadog: {}`: "exactly one of query and queries",
		`datadog: {apiVersion: v2, query: q, queries: {a: q}}`:                 "exactly one of query and queries",
		`datadog: {apiVersion: v3, query: q}`:                                  "not v1 or v2",
		`datadog: {apiVersion: v2, query: q, formula: a}`:                      "formula needs queries",
		`datadog: {apiVersion: v2, queries: {a: q, b: q}}`:                     "need a formula",
		`datadog: {queries: {a: q}}`:                                           "need apiVersion: v2",
		`datadog: {query: q, aggregator: avg}`:                                 "need apiVersion: v2",
		`datadog: {apiVersion: v2, query: q, aggregator: median}`:              `"median" is not one of avg`,
		`datadog: {query: q, requestTimeout: 0s}`:                              "requestTimeout must be above 0",
		`datadog: {query: q, interval: "5"}`:                                   `interval "5" has no unit`,
		`datadog: {query: q, secretRef: {namespaced: true}}`:                   "needs secretRef.name",
		`newRelic: {query: q, timeout: -5}`:                                    "timeout must not be negative",
		`cloudWatch: {metricDataQueries: []}`:                                  "metricDataQueries is required",
		`cloudWatch: {metricDataQueries: [{id: a, metricStat: {period: 1m}}]}`: `[0]: period "1m" is not a whole number`,
		`cloudWatch: {metricDataQueries: [{id: a, period: "{{args.p}}"}]}`:     "",
		`graphite: {address: "http://a", query: "sumSeries(a.*)"}`:             "query has no target",
		`influxdb: {}`: "query is required",
		`wavefront: {address: "https://a", query: q}`:                                     "must be a bare host",
		`skywalking: {address: "http://a", query: q}`:                                     "interval is required",
		`kayenta: {address: "http://a", canaryConfigName: c, scopes: [{name: s}]}`:        "scopes[0] has no start",
		`kayenta: {address: "http://a", scopes: [{name: s, controlScope: {end: later}}]}`: "on both sides or on neither",
		`plugin: {nameless: {}}`:                                                          "is not a plugin's name",
		`plugin: {assay/approval: {}}`:                                                    "",
	} {
		t.Run(provider, func(t *testing.T) {
			call := callOf(t, provider, "", nil)
			if err := Check(kindOf(t, call), call.Metric); want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, want)
			}
		})
	}
}

// plainProviders are those that a plain HTTP server can stand in for.
var plainProviders = []string{
	`prometheus: {address: $URL, query: up}`, `web: {url: $URL}`, `datadog: {query: q}`, `newRelic: {query: q}`,
	`graphite: {address: $URL, query: target=a}`, `influxdb: {query: q}`, `skywalking: {address: $URL, query: q, interval: 1m}`,
}

var allSecrets = secrets{
	"argo/datadog": datadogSecret["argo/datadog"], "argo/newrelic": newRelicSecret["argo/newrelic"], "argo/influxdb": influxdbSecret["argo/influxdb"],
}

func TestEveryProviderSharesTheRules(t *testing.T) {
	for _, provider := range plainProviders {
		t.Run(provider, func(t *testing.T) {
			client := newClient(t, config.Providers{})
			throttling := serve(t, answer{status: 429, header: map[string]string{"Retry-After": "7"}, body: "slow down"})
			_, err := fetch(t, client, callOf(t, provider, throttling.URL, allSecrets))
			assert.Equal(t, &RetryAfterError{After: seconds(7), Cause: "HTTP 429 Too Many Requests: slow down"}, retryOf(t, err))

			call := callOf(t, provider, serve(t, answer{status: 502, body: "upstream is down\n"}).URL, allSecrets)
			_, err = fetch(t, client, call)
			assert.EqualError(t, err, string(kindOf(t, call))+": HTTP 502 Bad Gateway: upstream is down")

			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			_, err = client.Fetch(cancelled, kindOf(t, call), call)
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
}

func TestCheckCredentialsSendsNothing(t *testing.T) {
	client, backend := newClient(t, config.Providers{}), serve(t, answer{})
	for _, provider := range []string{`datadog: {query: q}`, `newRelic: {query: q}`, `influxdb: {query: q}`} {
		call := callOf(t, provider, backend.URL, allSecrets)
		require.NoError(t, client.CheckCredentials(t.Context(), kindOf(t, call), call))
		call = callOf(t, provider, backend.URL, nil)
		require.ErrorIs(t, client.CheckCredentials(t.Context(), kindOf(t, call), call), errNoSecret)
	}
	assert.Empty(t, backend.seen())
}

func TestMetadataHoldsTheQueryWithoutSecrets(t *testing.T) {
	for provider, key := range map[string]string{"prometheus": "ResolvedPrometheusQuery", "newRelic": "ResolvedNewRelicQuery"} {
		call := callOf(t, provider+`: {query: "q(hunter2)"}`, "", nil)
		call.Scrubber.Add("hunter2")
		assert.Equal(t, map[string]string{key: "q(*****)"}, newClient(t, config.Providers{}).Metadata(t.Context(), kindOf(t, call), call))
	}
}
