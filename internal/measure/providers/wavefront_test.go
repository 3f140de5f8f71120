package providers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/config"
)

func TestWavefront(t *testing.T) {
	const near = `{"data":[[1772366300,7],[1772366398,0.004],[1772366405,8]]}`
	for _, want := range []outcome{
		{name: "nearest point", body: `{"errorType":"N/A","warnings":"slow","timeseries":[` + near + `]}`, result: 0.004, value: "0.00",
			metadata: map[string]string{"timestamps": "1772366398", "drift": "-2", "exactValue": "0.004", "warnings": "slow"}},
		{name: "two series", body: `{"timeseries":[` + near + `,{"data":[[1772366401,1]]}]}`, result: []float64{0.004, 1}, value: "[0.00,1.00]",
			metadata: map[string]string{"timestamps": "[1772366398,1772366401]", "drift": "[-2,1]", "exactValue": "[0.004,1]"}},
		{name: "a silent series is not zero", body: `{"timeseries":[{"data":[]},` + near + `]}`, result: []float64{0.004}, value: "[0.00]",
			metadata: map[string]string{"timestamps": "[1772366398]", "drift": "[-2]", "exactValue": "[0.004]", "droppedSeries": "1"}},
		{name: "no points", body: `{"timeseries":[{"data":[]}]}`, err: "no points", noData: true},
		{name: "no series", body: `{"warnings":"No metrics matching"}`, err: "no points", noData: true, metadata: map[string]string{"warnings": "No metrics matching"}},
		{name: "error under 200", body: `{"errorType":"QuerySyntaxError","errorMessage":"bad ts"}`, err: "QuerySyntaxError: bad ts"},
		{name: "refused", status: 401, body: "wf-token is wrong", err: "HTTP 401 Unauthorized: ***** is wrong"},
	} {
		t.Run(want.name, func(t *testing.T) {
			backend := unstarted(t, answer{status: want.status, body: want.body})
			backend.StartTLS()
			host := backend.Listener.Addr().String()
			call := callOf(t, `wavefront: {address: "$URL", query: ts(a)}`, host, secrets{"argo/wavefront-api-tokens": {host: "wf-token"}})
			reading, err := fetch(t, newClient(t, config.Providers{CAFile: writePEM(t, "CERTIFICATE", backend.Certificate().Raw)}), call)
			want.check(t, call, reading, err)
			assert.Equal(t, want.metadata, reading.Metadata)
			assert.Equal(t, "Bearer wf-token", backend.seen()[0].Header.Get("Authorization"))
			assert.Equal(t, "/api/v2/chart/api?autoEvents=false&e=1772366400000&g=s&i=true&includeObsoleteMetrics=false&listmode=false"+
				"&p=1&q=ts%28a%29&s=1772366400000&strict=false", backend.seen()[0].RequestURI)
		})
	}
}

func TestWavefrontNeedsATokenForItsAddress(t *testing.T) {
	call := callOf(t, `wavefront: {address: a.test, query: q}`, "", secrets{"argo/wavefront-api-tokens": {"b.test": "token"}})
	assert.ErrorContains(t, newClient(t, config.Providers{}).CheckCredentials(t.Context(), kindOf(t, call), call), `no value under the key "a.test"`)
}
