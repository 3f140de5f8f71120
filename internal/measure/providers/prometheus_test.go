package providers

import (
	"math"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
)

const emptyVector = `{"status":"success","data":{"resultType":"vector","result":[]}}`

func promData(kind, result string) string {
	return `{"status":"success","data":{"resultType":"` + kind + `","result":` + result + `}}`
}

func TestPrometheusReplies(t *testing.T) {
	const histogram = `[1,{"count":"2","sum":"3","buckets":[[0,"1","2","2"]]}]`
	checkOutcomes(t, `prometheus: {address: $URL, query: up}`, nil, []outcome{
		{name: "scalar", body: promData("scalar", `[1,"0.0000001"]`), result: 1e-7, value: "0.0000001"},
		{name: "vector", body: promData("vector", `[{"metric":{},"value":[1,"0.5"]},{"metric":{},"value":[1,"+Inf"]}]`),
			result: []float64{0.5, math.Inf(1)}, value: "[0.5,+Inf]"},
		{name: "matrix", body: promData("matrix", `[{"metric":{},"values":[[1,"1"],[2,"2"]]},{"metric":{},"values":[[1,"3"]]}]`),
			result: []float64{1, 2, 3}, value: "[1,2,3]"},
		{name: "no series", body: emptyVector, result: []float64{}, value: "[]", noData: true},
		{name: "warnings and infos", body: `{"warnings":["a","b"],"infos":["c"],` + emptyVector[1:], result: []float64{}, value: "[]", noData: true,
			metadata: map[string]string{"warnings": `"a", "b"`, "infos": `"c"`}},
		{name: "histogram in a vector", body: promData("vector", `[{"metric":{},"histogram":`+histogram+`}]`), err: "native histogram"},
		{name: "histogram in a matrix", body: promData("matrix", `[{"metric":{},"histograms":[`+histogram+`]}]`), err: "native histogram"},
		{name: "string", body: promData("string", `[1,"a"]`), err: "string"},
		{name: "bad query", status: 400, body: `{"status":"error","errorType":"bad_data","error":"parse error"}`, err: "HTTP 400 Bad Request: bad_data: parse error"},
		{name: "timeout", status: 503, body: `{"status":"error","errorType":"timeout","error":"query timed out"}`, err: "timeout: query timed out"},
		{name: "error under 200", body: `{"status":"error","errorType":"execution","error":"too many samples"}`, err: "too many samples"},
		{name: "partial", body: `{"isPartial":true,` + emptyVector[1:], err: "partial"},
		{name: "a login page", body: "<html>Sign in", err: "<html>Sign in"},
		{name: "no data field", body: "{}", err: "no scalar, vector or matrix"},
	})
}

func TestPrometheusRequests(t *testing.T) {
	backend := serve(t, answer{status: 403}, answer{body: promData("vector", `[{"metric":{"pod":"a"},"value":[1,"2"]}]`)})
	reading := mustFetch(t, callOf(t, `prometheus: {address: "$URL/prom/?dedup=true", query: a + b, timeout: 9, headers: [{key: X-Scope-OrgID, value: t}]}`, backend.URL, nil))
	assert.Equal(t, []judge.Series{{Labels: map[string]string{"pod": "a"}, Value: 2, Values: []float64{2}}}, reading.Series)
	const form = "dedup=true&partial_response=false&query=a+%2B+b&time=1772366400&timeout=9s"
	post, get := backend.seen()[0], backend.seen()[1]
	assert.Equal(t, "POST /prom/api/v1/query?dedup=true&partial_response=false "+form, post.Method+" "+post.RequestURI+" "+post.body)
	assert.Equal(t, "GET /prom/api/v1/query?"+form, get.Method+" "+get.RequestURI)
	assert.Equal(t, "t", get.Header.Get("X-Scope-OrgID"))

	mustFetch(t, callOf(t, `prometheus: {address: $URL, query: up, rangeQuery: {start: now() - duration("5m"), end: now(), step: 90s}}`, backend.URL, nil))
	sent, err := url.ParseQuery(backend.seen()[2].body)
	require.NoError(t, err)
	assert.Equal(t, "/api/v1/query_range?partial_response=false", backend.seen()[2].RequestURI)
	assert.Equal(t, url.Values{"partial_response": {"false"}, "query": {"up"}, "start": {"1772366100"}, "end": {"1772366400"}, "step": {"90"}, "timeout": {"30s"}}, sent)

	client := newClient(t, config.Providers{})
	_, err = fetch(t, client, callOf(t, `prometheus: {address: $URL, query: up, timeout: 0}`, backend.URL, nil))
	assert.ErrorContains(t, err, "timed out after 0s")
	_, err = fetch(t, client, callOf(t, `prometheus: {query: up}`, "", nil))
	assert.ErrorContains(t, err, "address is required, unless the worker has ARGO_ROLLOUTS_PROMETHEUS_ADDRESS")
}

func TestPrometheusAsksForAWholeReply(t *testing.T) {
	asked := func(backend *server) (values []string) {
		for _, got := range backend.seen() {
			values = append(values, strings.Join(got.URL.Query()[partialResponse], ","))
		}
		return values
	}
	backend := serve(t, answer{body: emptyVector})
	mustFetch(t, callOf(t, `prometheus: {address: $URL, query: up}`, backend.URL, nil))
	mustFetch(t, callOf(t, `prometheus: {address: "$URL?partial_response=true", query: up}`, backend.URL, nil))
	earlier := callOf(t, `prometheus: {address: $URL, query: up}`, backend.URL, nil)
	earlier.Rules = plan.Rules1
	mustFetch(t, earlier)
	assert.Equal(t, []string{"false", "true", ""}, asked(backend))

	google := serve(t, answer{status: 400, body: `{"error":{"code":400,"message":"Unknown name \"partial_response\""}}`}, answer{body: emptyVector})
	mustFetch(t, callOf(t, `prometheus: {address: $URL, query: up}`, google.URL, nil))
	assert.Equal(t, []string{"false", ""}, asked(google))

	thanos := serve(t, answer{status: 422, body: `{"status":"error","errorType":"execution","error":"store 2 is down"}`})
	_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, `prometheus: {address: $URL, query: up}`, thanos.URL, nil))
	assert.ErrorContains(t, err, "store 2 is down")
	assert.Equal(t, []string{"false"}, asked(thanos))
}
