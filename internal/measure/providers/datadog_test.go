package providers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
)

var datadogSecret = secrets{"argo/datadog": {"api-key": "dd-api-key\n", "app-key": "dd-app-key", "address": "$URL"}}

func columns(list string) string {
	return `{"data":{"type":"scalar_response","attributes":{"columns":[` + list + `]}}}`
}

func TestDatadogV1Replies(t *testing.T) {
	checkOutcomes(t, `datadog: {query: q}`, datadogSecret, []outcome{
		{name: "last point", body: `{"status":"ok","series":[{"pointlist":[[1,5],[2,0.25]]}]}`, result: 0.25, value: "0.25"},
		{name: "last point is null", body: `{"series":[{"pointlist":[[1,5],[2,null]]}]}`, result: 5.0, value: "5"},
		{name: "two series", body: `{"series":[{"pointlist":[[1,1]]},{"pointlist":[[1,9]]}]}`, result: 1.0, value: "1", metadata: map[string]string{"droppedSeries": "1"}},
		{name: "only nulls", body: `{"series":[{"pointlist":[[1,null]]}]}`, value: `[{"pointlist":[]}]`, noData: true},
		{name: "no series", body: `{"status":"ok","series":[]}`, value: "[]", noData: true},
		{name: "series absent", body: `{"status":"ok"}`, value: "null", noData: true},
		{name: "failed query", body: `{"status":"error","error":"Error parsing query","series":[]}`, err: "the query failed: Error parsing query"},
		{name: "failed with no reason", body: `{"status":"error","series":[]}`, err: "the query failed"},
		{name: "not a pair", body: `{"series":[{"pointlist":[[1]]}]}`, err: "not a pair"},
		{name: "not 200", status: 202, body: "{}", err: "HTTP 202"},
		{name: "not JSON", body: "oops", err: "unexpected reply"},
	})
}

func TestDatadogV2Replies(t *testing.T) {
	const groups = `{"type":"group","values":[["a"],["b"],["c"]]},{"type":"group","values":[["x"],["y"],["z"]]},`
	checkOutcomes(t, `datadog: {apiVersion: v2, query: q}`, datadogSecret, []outcome{
		{name: "one number", body: columns(`{"type":"number","values":[0.5]},{"type":"number","values":[9]}`), result: 0.5, value: "0.5"},
		{name: "untyped, after a null", body: columns(`{"values":[null,2]}`), result: 2.0, value: "2"},
		{name: "groups", body: columns(groups + `{"type":"number","values":[1,null,2.5]}`), result: []float64{1, 2.5}, value: "[1,2.5]",
			metadata: map[string]string{"groups": `[{"name":"a,x","value":1},{"name":"c,z","value":2.5}]`}},
		{name: "one group is still a list", body: columns(`{"type":"group","values":[["a"]]},{"type":"number","values":[1]}`),
			result: []float64{1}, value: "[1]", metadata: map[string]string{"groups": `[{"name":"a","value":1}]`}},
		{name: "null groups", body: columns(groups + `{"type":"number","values":[null,null,null]}`), value: "[]", noData: true},
		{name: "no columns", body: columns(""), value: "[]", noData: true},
		{name: "errors at the top", body: `{"errors":"unknown metric",` + columns("")[1:], err: "unknown metric"},
		{name: "errors as a list", body: `{"errors":["unknown metric"]}`, err: "unknown metric"},
		{name: "errors under data", body: `{"data":{"errors":"unknown metric"}}`, err: "unknown metric"},
		{name: "null errors", body: `{"errors":null,` + columns(`{"values":[1]}`)[1:], result: 1.0, value: "1"},
		{name: "text for a number", body: columns(`{"type":"number","values":["a"]}`), err: "not a number"},
		{name: "label missing", body: columns(`{"type":"group","values":[["a"]]},{"values":[1,2]}`), err: "row 1 has no group label"},
		{name: "label empty", body: columns(`{"type":"group","values":[[]]},{"values":[1]}`), err: "row 0 has no group label"},
	})
}

func TestDatadogNamesOnlyTheExtremeGroups(t *testing.T) {
	var tags, values []string
	for i := 150; i > 0; i-- {
		tags, values = append(tags, fmt.Sprintf(`["g%d"]`, i)), append(values, fmt.Sprint(i))
	}
	body := columns(`{"type":"group","values":[` + strings.Join(tags, ",") + `]},{"values":[` + strings.Join(values, ",") + `]}`)
	reading := mustFetch(t, callOf(t, `datadog: {apiVersion: v2, query: q}`, serve(t, answer{body: body}).URL, datadogSecret))
	assert.Equal(t, "["+strings.Join(values, ",")+"]", reading.Value)
	var named []datadogGroup
	require.NoError(t, json.Unmarshal([]byte(reading.Metadata["groups"]), &named))
	require.Len(t, named, 100)
	assert.Equal(t, []datadogGroup{{"g50", 50}, {"g101", 101}}, named[49:51])
	assert.Equal(t, "true", reading.Metadata["groups_truncated"])
}

func TestDatadogRequests(t *testing.T) {
	backend := serve(t, answer{body: "{}"})
	call := callOf(t, `datadog: {query: "avg:a{b:c}"}`, backend.URL, datadogSecret)
	assert.Equal(t, v1alpha1.PhaseSuccessful, judged(t, call, mustFetch(t, call), "default(result, 0) == 0").Phase)
	assertScrubbed(t, call, "dd-api-key", "dd-app-key")
	mustFetch(t, callOf(t, `datadog: {apiVersion: v2, query: q}`, backend.URL, datadogSecret))
	mustFetch(t, callOf(t, `datadog: {apiVersion: v2, interval: 1m, queries: {b: qb, a: qa}, formula: a/b, aggregator: sum}`, backend.URL, datadogSecret))

	seen := backend.seen()
	assert.Equal(t, "GET /api/v1/query?from=1772366100&query=avg%3Aa%7Bb%3Ac%7D&to=1772366400", seen[0].Method+" "+seen[0].RequestURI)
	assert.Equal(t, "POST /api/v2/query/scalar", seen[1].Method+" "+seen[1].RequestURI)
	assert.JSONEq(t, `{"data":{"type":"scalar_request","attributes":{"from":1772366100000,"to":1772366400000,"formulas":[],
		"queries":[{"name":"query","query":"q","aggregator":"last","data_source":"metrics"}]}}}`, seen[1].body)
	assert.JSONEq(t, `{"data":{"type":"scalar_request","attributes":{"from":1772366340000,"to":1772366400000,"formulas":[{"formula":"a/b"}],"queries":[
		{"name":"a","query":"qa","aggregator":"sum","data_source":"metrics"},{"name":"b","query":"qb","aggregator":"sum","data_source":"metrics"}]}}}`, seen[2].body)
	for _, got := range seen {
		assert.Equal(t, "dd-api-key dd-app-key application/json",
			got.Header.Get("DD-API-KEY")+" "+got.Header.Get("DD-APPLICATION-KEY")+" "+got.Header.Get("Content-Type"))
	}
}

func TestDatadogCredentials(t *testing.T) {
	stored := secrets{
		"argo/datadog": {"api-key": "default", "app-key": "x"}, "argo/named": {"api-key": "named", "app-key": "x"},
		"team/named": {"api-key": "team", "app-key": "x"}, "argo/half": {"api-key": "half"},
	}
	find := func(ref string) string {
		user, err := newClient(t, config.Providers{}).datadogAccount(t.Context(), callOf(t, "datadog: {query: q, secretRef: {"+ref+"}}", "", stored))
		if err != nil {
			return err.Error()
		}
		return user.key + " at " + user.address.Host
	}
	t.Setenv("DD_API_KEY", "variable")
	t.Setenv("DD_APP_KEY", "x")
	assert.Equal(t, "default at api.datadoghq.com", find(""), "the variables count only if all three exist")
	t.Setenv("DD_ADDRESS", "")
	for ref, want := range map[string]string{
		"":                              "variable at api.datadoghq.com",
		"name: named":                   "named at api.datadoghq.com",
		"name: named, namespaced: true": "team at api.datadoghq.com",
		"name: absent":                  "reading Secret argo/absent: no such Secret",
		"name: half":                    `the Secret argo/half has no value under the key "app-key"`,
	} {
		assert.Equal(t, want, find(ref))
	}
}

func TestDatadogIsNotAskedWhileItsQuotaIsSpent(t *testing.T) {
	remaining := func(count string) answer {
		return answer{body: "{}", header: map[string]string{"X-RateLimit-Remaining": count, "X-RateLimit-Reset": "3000"}}
	}
	client, backend := newClient(t, config.Providers{}), serve(t, remaining("1"), remaining("0"))
	call := callOf(t, `datadog: {query: q}`, backend.URL, datadogSecret)
	for range 2 {
		_, err := fetch(t, client, call)
		require.NoError(t, err)
	}
	_, err := fetch(t, client, call)
	assert.Greater(t, retryOf(t, err).After, 45*time.Minute)
	assert.Len(t, backend.seen(), 2)
	_, err = fetch(t, client, callOf(t, `datadog: {apiVersion: v2, query: q}`, backend.URL, datadogSecret))
	assert.NoError(t, err, "each endpoint has its own quota")
}
