//go:build e2e

package differential_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/providers"
)

// sample is one reply, as assay's provider reads it and as Argo's gives it to the evaluator.
type sample struct {
	kind                 plan.Kind
	reading              judge.Reading
	argoType, argoResult string
	paths                []string
}

// fetchSamples takes replies through the real providers, so that a provider's result type is tested too.
func fetchSamples(t *testing.T) (samples []sample) {
	var reply atomic.Value
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Smithy-Protocol", "rpc-v2-cbor") // only CloudWatch's client reads it
		_, _ = io.WriteString(w, reply.Load().(string))
	}))
	defer backend.Close()
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "AKIDTEST", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL": backend.URL,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	client, err := providers.New(providers.Options{})
	require.NoError(t, err)
	defer client.Close()
	secret := map[string][]byte{"address": []byte(backend.URL), "base-url-nerdgraph": []byte(backend.URL)}
	for _, key := range []string{"api-key", "app-key", "personal-api-key", "account-id", "authToken", "org"} {
		secret[key] = []byte("4242")
	}
	add := func(provider, body, argoType, argoResult string, paths ...string) {
		reply.Store(body)
		call := providers.Call{Rules: plan.LatestRules, Secrets: func(context.Context, string, string) (map[string][]byte, error) { return secret, nil }}
		require.NoError(t, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(provider, "$URL", backend.URL)), &call.Metric.Provider))
		kind, err := plan.KindOf(call.Metric.Provider)
		require.NoError(t, err)
		reading, err := client.Fetch(t.Context(), kind, call)
		require.NoError(t, err, body)
		samples = append(samples, sample{kind, reading, argoType, argoResult, paths})
	}

	const prometheus = `prometheus: {address: $URL, query: q}`
	for _, number := range []string{"0", "1", "0.5", "NaN", "+Inf"} {
		add(prometheus, `{"status":"success","data":{"resultType":"scalar","result":[1,"`+number+`"]}}`, "scalar", `["`+number+`"]`, "result")
	}
	for _, numbers := range [][]string{{}, {"0"}, {"1"}, {"NaN"}, {"0.5", "7"}, {"1", "-Inf", "1"}} {
		var series []string
		for _, number := range numbers {
			series = append(series, `{"metric":{},"value":[1,"`+number+`"]}`)
		}
		list, _ := json.Marshal(numbers)
		add(prometheus, `{"status":"success","data":{"resultType":"vector","result":[`+strings.Join(series, ",")+`]}}`, "vector", string(list), "result[0]")
	}

	const object = `{"rate":0.5,"up":true,"code":"7","none":null,"items":[1,"1"]}`
	fields := []string{"result.rate", "result.up", "result.code", "result.none", "result.items"}
	for _, document := range []string{"1", "0.5", "true", "false", "null", `"7"`, `"ok"`, `"true"`, `""`} {
		add(`web: {url: $URL}`, document, "json", document, "result")
	}
	for _, document := range []string{"[]", "[1]", `["1",true]`, "[" + object + "]"} {
		add(`web: {url: $URL}`, document, "json", document, "result[0]")
	}
	add(`web: {url: $URL}`, "{}", "json", "{}", fields...)
	add(`web: {url: $URL}`, object, "json", object, fields...)
	add(`skywalking: {address: $URL, query: q, interval: 5m}`, `{"data":`+object+`}`, "json", object, fields...)

	const nrql = `{"data":{"actor":{"account":{"nrql":{"results":[%s]}}}}}`
	add(`newRelic: {query: q}`, fmt.Sprintf(nrql, object), "row", object, fields...)
	add(`newRelic: {query: q}`, fmt.Sprintf(nrql, object+","+object), "rows", "["+object+","+object+"]", "result[0]", "result[0].rate", "result[1].code")

	const datadog = `datadog: {query: q, secretRef: {name: keys}}`
	add(datadog, `{"series":[{"pointlist":[[1,1]]}]}`, "scalar", `["1"]`, "result")
	add(datadog, `{"series":[]}`, "no point", "null", "result", "default(result, 0.5)")
	add(`graphite: {address: $URL, query: target=a}`, `[{"datapoints":[[1,1],[null,2]]}]`, "vector", `["1"]`, "result[0]")
	add(`influxdb: {query: q}`, "#datatype,double\n,_value\n,1\n,0.5\n", "json", "[1,0.5]", "result[0]")

	for _, values := range [][]float64{{}, {1, 0.5}} {
		series := []map[string]any{{"Id": "ok", "Label": "1", "StatusCode": "Complete", "Values": values}}
		body, err := cbor.Marshal(map[string]any{"MetricDataResults": series})
		require.NoError(t, err)
		list, _ := json.Marshal(series)
		add(`cloudWatch: {metricDataQueries: [{id: ok, expression: e}]}`, string(body), "series", string(list),
			"result[0]", "result[0].Values", "result[0].Values[0]", "result[0].Id", "result[0].Label")
	}
	return samples
}
