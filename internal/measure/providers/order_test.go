package providers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
)

func measureWith(t *testing.T, call Call, reading judge.Reading, success string) v1alpha1.Measurement {
	metric := &plan.MetricPlan{Rules: plan.LatestRules, Kind: kindOf(t, call), Spec: v1alpha1.Metric{SuccessCondition: success}}
	return judge.New().Measure(metric, reading, nil, call.Scrubber)
}

// In each reply the first series has the value 1, which passes, and the second 9, which fails.
func TestTheFirstOfUnorderedSeriesIsNoVerdict(t *testing.T) {
	const (
		vector   = `{"status":"success","data":{"resultType":"vector","result":[{"metric":{"pod":"a"},"value":[1,"1"]},{"metric":{"pod":"b"},"value":[1,"9"]}]}}`
		matrix   = `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"pod":"a"},"values":[[1,"1"]]},{"metric":{"pod":"b"},"values":[[1,"9"],[2,"1"]]}]}}`
		points   = `{"series":[{"scope":"host:a","pointlist":[[1,1]]},{"scope":"host:b","pointlist":[[1,9],[2,null]]}]}`
		targets  = `[{"target":"a.errors","datapoints":[[1,1]]},{"target":"b.errors","datapoints":[[9,1]]}]`
		flux     = "#datatype,string,long,double\n#default,_result,,\n,result,table,_value\n,,0,1\n"
		first    = "result[0] < 5"
		isSorted = ""
	)
	stored := secrets{"argo/datadog": datadogSecret["argo/datadog"], "argo/influxdb": influxdbSecret["argo/influxdb"]}
	for _, c := range []struct{ provider, body, success, says string }{
		{`prometheus: {address: $URL, query: errors}`, vector, first, `{pod="a"} with [1] passes, but {pod="b"} with [9] fails`},
		{`prometheus: {address: $URL, query: sort(errors)}`, vector, first, isSorted},
		{`prometheus: {address: $URL, query: "bottomk(2, errors)"}`, vector, first, isSorted},
		{`prometheus: {address: $URL, query: sort(errors), rangeQuery: {start: now(), end: now(), step: 1m}}`, matrix, first, `{pod="b"} with [9,1] fails`},
		{`datadog: {query: q}`, points, "result < 5", "host:a with 1 passes, but host:b with 9 fails"},
		{`datadog: {query: "top(q, 5, 'mean', 'asc')"}`, points, "result < 5", isSorted},
		{`datadog: {query: "a,b"}`, `{"series":[{"pointlist":[[1,1]]},{"query_index":1,"pointlist":[[1,9]]}]}`, "result < 5", isSorted},
		{`datadog: {apiVersion: v2, query: q}`, columns(`{"values":[1,9]}`), "result < 5", "series 2 with 9 fails"},
		{`datadog: {apiVersion: v2, query: q}`, columns(`{"type":"group","values":[["a"],["b"]]},{"values":[1,9]}`), first, "b with [9] fails"},
		{`graphite: {address: $URL, query: "target=*.errors"}`, targets, "all(result, # < 5)", "a.errors with [1] passes, but b.errors with [9] fails"},
		{`graphite: {address: $URL, query: "target=sortByName(*.errors)"}`, targets, first, isSorted},
		{`graphite: {address: $URL, query: "target=a.errors&target=b.errors"}`, targets, first, isSorted},
		{`influxdb: {query: q}`, flux + ",,1,9\n", first, "table 0 with [1] passes, but table 1 with [9] fails"},
		{`influxdb: {query: q}`, flux + ",,0,9\n", first, isSorted},
		{`web: {url: $URL, jsonPath: "{$.*.errors}"}`, `{"a":{"errors":1},"b":{"errors":9}}`, "result < 5", "with 9 fails"},
		{`web: {url: $URL, jsonPath: "{$[*].errors}"}`, `[{"errors":1},{"errors":9}]`, "result < 5", isSorted},
	} {
		t.Run(c.provider, func(t *testing.T) {
			call := callOf(t, c.provider, serve(t, answer{body: c.body}).URL, stored)
			m := measureWith(t, call, mustFetch(t, call), c.success)
			if c.says == isSorted {
				assert.Equal(t, v1alpha1.PhaseSuccessful, m.Phase, m.Message)
				return
			}
			assert.Equal(t, v1alpha1.PhaseInconclusive, m.Phase)
			assert.Contains(t, m.Message, c.says)
		})
	}
}

func TestWavefrontSeriesHaveNoOrder(t *testing.T) {
	backend := unstarted(t, answer{body: `{"timeseries":[{"label":"errors","host":"a","data":[[1,1]]},{"label":"errors","host":"b","data":[[1,9]]}]}`})
	backend.StartTLS()
	host := backend.Listener.Addr().String()
	call := callOf(t, `wavefront: {address: "$URL", query: ts(errors)}`, host, secrets{"argo/wavefront-api-tokens": {host: "wf-token"}})
	reading, err := fetch(t, newClient(t, config.Providers{CAFile: writePEM(t, "CERTIFICATE", backend.Certificate().Raw)}), call)
	require.NoError(t, err)
	assert.Contains(t, measureWith(t, call, reading, "result[0] < 5").Message, "series 2 errors b with [9] fails")
}

func TestOnlyOneCloudWatchQuerysSeriesHaveNoOrder(t *testing.T) {
	for secondID, want := range map[string]v1alpha1.Phase{"rate": v1alpha1.PhaseInconclusive, "errors": v1alpha1.PhaseSuccessful} {
		_, call := serveCloudWatch(t, page(t, 200, object{"MetricDataResults": []object{part("rate", "a", "Complete", 1), part(secondID, "b", "Complete", 9)}}))
		assert.Equal(t, want, measureWith(t, call, mustFetch(t, call), "all(result[0].Values, # < 5)").Phase, secondID)
	}
}
