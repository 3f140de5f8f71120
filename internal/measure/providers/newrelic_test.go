package providers

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
)

var newRelicSecret = secrets{"argo/newrelic": {"personal-api-key": "NRAK-key", "account-id": "42\n", "base-url-nerdgraph": "$URL/graphql"}}

func nrql(fields string) string { return `{"data":{"actor":{"account":{"nrql":{` + fields + `}}}}}` }

func nerdGraphError(class string) answer {
	return answer{body: `{"errors":[{"message":"it went wrong","extensions":{"errorClass":"` + class + `"}}]}`}
}

func TestNewRelicReplies(t *testing.T) {
	checkOutcomes(t, `newRelic: {query: q}`, newRelicSecret, []outcome{
		{name: "one row", body: nrql(`"results":[{"rate":0.9}],"metadata":{"messages":["window cut"]}`),
			result: map[string]any{"rate": 0.9}, value: `{"rate":0.9}`, metadata: map[string]string{"messages": `"window cut"`}},
		{name: "two rows", body: nrql(`"results":[{"a":1},{"a":null}]`), result: []map[string]any{{"a": 1.0}, {"a": nil}}, value: `[{"a":1},{"a":null}]`},
		{name: "null field", body: nrql(`"results":[{"a":null}]`), result: map[string]any{"a": nil}, value: `{"a":null}`, noData: true},
		{name: "no rows", body: nrql(`"results":[]`), err: "no rows", noData: true},
		{name: "empty row", body: nrql(`"results":[{}]`), err: "no rows", noData: true},
		{name: "no account", body: `{"data":{"actor":{"account":null}}}`, err: "no data.actor.account.nrql"},
		{name: "rows and errors", body: `{"errors":[{"message":"one"},{"message":"two"}],` + nrql(`"results":[{"a":1}]`)[1:], err: "one; two"},
	})
}

func TestNewRelicRequestAndRetries(t *testing.T) {
	t.Parallel()
	client, backend := newClient(t, config.Providers{}), serve(t, nerdGraphError("TIMEOUT"), answer{body: nrql(`"results":[{"a":1}]`)})
	call := callOf(t, `newRelic: {query: 'SELECT "a"'}`, backend.URL, newRelicSecret)
	assert.Equal(t, `{"a":1}`, mustFetch(t, call).Value)
	assertScrubbed(t, call, "NRAK-key")
	got := backend.seen()[1]
	assert.Equal(t, "POST /graphql NRAK-key", got.Method+" "+got.RequestURI+" "+got.Header.Get("Api-Key"))
	var sent struct{ Variables json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(got.body), &sent))
	assert.JSONEq(t, `{"account":42,"nrql":"SELECT \"a\"","timeout":5}`, string(sent.Variables))

	var calls sync.WaitGroup
	for _, test := range []struct {
		answer   answer
		requests int
	}{
		{nerdGraphError("SERVER_ERROR"), 4}, {nerdGraphError("INVALID_INPUT"), 1},
		{answer{status: 503, body: "it went wrong"}, 4}, {answer{status: 403, body: "it went wrong"}, 1},
	} {
		backend := serve(t, test.answer)
		call := callOf(t, `newRelic: {query: q}`, backend.URL, newRelicSecret)
		calls.Go(func() {
			_, err := fetch(t, client, call)
			assert.ErrorContains(t, err, "it went wrong")
			assert.Len(t, backend.seen(), test.requests, test.answer)
		})
	}
	calls.Wait()
	_, err := fetch(t, client, callOf(t, `newRelic: {query: q}`, serve(t, nerdGraphError("TOO_MANY_REQUESTS")).URL, newRelicSecret))
	assert.Equal(t, unstatedWait, retryOf(t, err).After)
}

func TestNewRelicEndpoint(t *testing.T) {
	find := func(key, value string) string {
		data := map[string]string{"personal-api-key": "k", "account-id": "1"}
		data[key] = value
		user, err := newClient(t, config.Providers{}).newRelicAccount(t.Context(), callOf(t, `newRelic: {query: q, profile: p}`, "", secrets{"argo/p": data}))
		if err != nil {
			return err.Error()
		}
		return user.address.String()
	}
	for region, host := range map[string]string{"": "api", "mars": "api", "EU": "api.eu", "jp": "api.jp", "gov": "gov-api", "FedRAMP": "gov-api"} {
		assert.Equal(t, "https://"+host+".newrelic.com/graphql", find("region", region))
	}
	t.Setenv("NEW_RELIC_NERDGRAPH_BASE_URL", "https://variable.test/g")
	assert.Equal(t, "https://variable.test/g", find("region", "eu"))
	assert.Equal(t, "https://secret.test/g", find("base-url-nerdgraph", "https://secret.test/g"))
	assert.Equal(t, "account-id in Secret argo/p is not a whole number", find("account-id", "acme"))
}

func TestNewRelicRetriesABrokenConnection(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	address := handle(t, func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.Header().Set("Content-Length", "1000") // so that the reply breaks off
		}
		_, _ = io.WriteString(w, nrql(`"results":[{"a":1}]`))
	})
	assert.Equal(t, `{"a":1}`, mustFetch(t, callOf(t, `newRelic: {query: q}`, address, newRelicSecret)).Value)
	assert.EqualValues(t, 3, requests.Load())
}

func TestNewRelicNoData(t *testing.T) {
	const bucket = `{"beginTimeSeconds":1,"endTimeSeconds":2,"inspectedCount":0,"average.duration":`
	for rows, want := range map[string]bool{
		bucket + `null},` + bucket + `null}`:                                   true,
		bucket + `null},` + bucket + `0}`:                                      false,
		`{"facet":"cart","appName":"cart","rate":null}`:                        true,
		`{"facet":["cart","eu"],"appName":"cart","region":"eu","rate":null}`:   true,
		`{"timestamp":1772366400000,"appId":7,"duration":null}`:                true,
		`{"percentile.duration":{"95":null}}`:                                  true,
		`{"facet":"cart","appName":"cart","latest.status":"down","rate":null}`: false,
		`{"uniqueCount.userId":0,"rate":null}`:                                 false,
		`{"timestamp":1772366400000}`:                                          false,
	} {
		call := callOf(t, `newRelic: {query: q}`, serve(t, answer{body: nrql(`"results":[` + rows + `]`)}).URL, newRelicSecret)
		assert.Equal(t, want, mustFetch(t, call).NoData, rows)
	}
}
