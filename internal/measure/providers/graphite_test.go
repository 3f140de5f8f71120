package providers

import (
	"math"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGraphiteReplies(t *testing.T) {
	checkOutcomes(t, `graphite: {address: $URL, query: target=a}`, nil, []outcome{
		{name: "first series", body: `[{"datapoints":[[1,10],[null,20],["2.5",30],[0.00000001,40]]},{"datapoints":[[9,10]]}]`,
			result: []float64{1, 2.5, 1e-8}, value: "[1.000000,2.500000,0.000000]", metadata: map[string]string{"droppedSeries": "1"}},
		{name: "infinity", body: `[{"datapoints":[[1e9999,10]]}]`, result: []float64{math.Inf(1)}, value: "[+Inf]"},
		{name: "only nulls", body: `[{"datapoints":[[null,10]]}]`, result: []float64{}, value: "[]", noData: true},
		{name: "no series", body: `[]`, err: "no points", noData: true},
		{name: "no points", body: `[{"datapoints":[]}]`, err: "no points", noData: true},
		{name: "text for a number", body: `[{"datapoints":[["a",10]]}]`, err: "not a number"},
	})
}

func TestGraphiteQueryReachesTheServerWhole(t *testing.T) {
	for query, want := range map[string]url.Values{
		"target=sum(\n  a.b,\n  c)\n&from = -5min&format=png": {"target": {"sum(a.b,c)"}, "from": {"-5min"}},
		`target=alias(a, "two  words & it's")&target=b`:       {"target": {`alias(a,"two  words & it's")`, "b"}},
		`target=alias(a, 'it\'s #1')`:                         {"target": {`alias(a,'it\'s #1')`}},
		"target=a;env=prod&until=now":                         {"target": {"a;env=prod"}, "until": {"now"}},
		"target=alias(a,%22100%+up%22)":                       {"target": {`alias(a,"100% up")`}},
	} {
		backend := serve(t, answer{body: `[{"datapoints":[[1,1]]}]`})
		call := callOf(t, `graphite: {address: $URL/graphite}`, backend.URL, nil)
		call.Metric.Provider.Graphite.Query = query
		assert.Equal(t, "[1.000000]", judged(t, call, mustFetch(t, call), "result[9] > 0").Value, "the value outlives a broken condition")
		want.Set("format", "json")
		assert.Equal(t, want, backend.seen()[0].URL.Query())
		assert.Equal(t, "/graphite/render", backend.seen()[0].URL.Path)
	}
}
