package providers

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

func TestWebReplies(t *testing.T) {
	checkOutcomes(t, `web: {url: $URL}`, nil, []outcome{
		{name: "object", body: `{"b": 1, "a": [true]}`, result: map[string]any{"a": []any{true}, "b": 1.0}, value: `{"a":[true],"b":1}`},
		{name: "byte order mark", body: "\uFEFF0.5\r\n", result: 0.5, value: "0.5"},
		{name: "null", body: "null", value: "null", noData: true},
		{name: "empty", status: 204, result: "", noData: true},
		{name: "not found", status: 404, body: "no such page", err: "HTTP 404 Not Found: no such page"},
	})
	checkOutcomes(t, `web: {url: $URL, jsonPath: "{$.items[*].v}"}`, nil, []outcome{
		{name: "string", body: `{"items":[{"v":"ok"}]}`, result: "ok", value: `"ok"`},
		{name: "first of several", body: `{"items":[{"v":1},{"v":2},{"v":3}]}`, result: 1.0, value: "1", metadata: map[string]string{"droppedSeries": "2"}},
		{name: "matched null", body: `{"items":[{"v":null}]}`, value: "null", noData: true},
		{name: "text ignores the path", body: "all good", result: "all good", value: "all good"},
		{name: "no match", body: `{"items":[]}`, err: "nothing matches", noData: true},
		{name: "missing key", body: `{"item":1}`, err: `items is not found, in {"item":1}`},
		{name: "null on the way", body: `{"items":null}`, err: "nothing matches", noData: true},
		{name: "null body", body: `null`, err: "jsonPath"},
	})
	checkOutcomes(t, `web: {url: $URL, jsonPath: "$.v"}`, nil, []outcome{
		{name: "no braces", body: `{"v":1}`, result: "$.v", value: `"$.v"`,
			metadata: map[string]string{"warnings": "jsonPath has no braces, so the result is the path's own text; write {$.v}"}},
	})
}

func TestWebRequest(t *testing.T) {
	backend := serve(t, answer{status: 307, header: map[string]string{"Location": "/moved"}}, answer{body: "1"})
	call := callOf(t, `web: {url: "$URL/a?b=c", method: PUT, jsonBody: {k: [1]}, headers: [
		{key: X-A, value: first}, {key: x-a, value: "last\n"}, {key: Content-Type, value: text/plain}]}`,
		strings.Replace(backend.URL, "//", "//user:p%40ss@", 1), nil)
	mustFetch(t, call)
	assert.Equal(t, "/a?b=c", backend.seen()[0].RequestURI)
	got := backend.seen()[1]
	assert.Equal(t, `PUT /moved {"k":[1]}`, got.Method+" "+got.RequestURI+" "+got.body)
	assert.Equal(t, []string{"last"}, got.Header.Values("X-A"))
	assert.Equal(t, "application/json", got.Header.Get("Content-Type"))
	_, password, _ := got.BasicAuth()
	assert.Equal(t, "p@ss", password)
	assertScrubbed(t, call, "p@ss")
}

func TestWebJudgesAnAcceptedStatus(t *testing.T) {
	call := callOf(t, `web: {url: $URL}`, serve(t, answer{status: 429, body: "busy"}, answer{body: "fine"}).URL, nil)
	call.Settings.AcceptStatus = []plan.StatusRange{{From: 400, To: 499}}
	m := judged(t, call, mustFetch(t, call), `response.status == 429 && result == "busy"`)
	assert.Equal(t, v1alpha1.PhaseSuccessful, m.Phase, m.Message)
	_, err := fetch(t, newClient(t, config.Providers{}), call)
	assert.ErrorContains(t, err, "HTTP 200")
}

// BenchmarkWeb sets a call beside a bare request to the same server.
func BenchmarkWeb(b *testing.B) {
	address := handle(b, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"rate":0.99}`) })
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			response, err := http.Get(address)
			require.NoError(b, err)
			_, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
	})
	b.Run("provider", func(b *testing.B) {
		client, call := newClient(b, config.Providers{}), callOf(b, `web: {url: $URL, jsonPath: "{$.rate}"}`, address, nil)
		for b.Loop() {
			_, err := client.Fetch(b.Context(), plan.KindWeb, call)
			require.NoError(b, err)
		}
	})
}
