package providers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var influxdbSecret = secrets{"argo/influxdb": {"address": "$URL\n", "authToken": "influx-token", "org": "a&b"}}

func fluxCSV(kind string, cells ...string) string {
	table := "#datatype,string,long," + kind + "\r\n#group,false,false,false\r\n#default,_result,,\r\n,result,table,_value\r\n"
	for _, cell := range cells {
		table += ",,0," + cell + "\r\n"
	}
	return table + "\r\n"
}

func TestInfluxdbReplies(t *testing.T) {
	const failure = "#datatype,string,string\r\n#group,true,true\r\n#default,,\r\n,error,reference\r\n,\"memory limit, reached\",\r\n"
	checkOutcomes(t, `influxdb: {query: q}`, influxdbSecret, []outcome{
		{name: "tables", body: fluxCSV("long", "1") + fluxCSV("double", "2.5", ""), result: []any{int64(1), 2.5, nil}, value: "[1 2.5 <nil>]"},
		{name: "other types", body: fluxCSV("unsignedLong", "7") + fluxCSV("boolean", "true") + fluxCSV("string", `"a,b"`) +
			fluxCSV("dateTime:RFC3339", "2026-03-01T12:00:00Z") + fluxCSV("duration", "1m") + fluxCSV("base64Binary", "AQ=="),
			result: []any{uint64(7), true, "a,b", noon, time.Minute, []byte{1}}, value: "[7 true a,b 2026-03-01 12:00:00 +0000 UTC 1m0s [1]]"},
		{name: "default", body: "#datatype,long\n#default,4\n,_value\n,\n", result: []any{int64(4)}, value: "[4]"},
		{name: "no _value column", body: "#datatype,long\n,count\n,3\n", result: []any{nil}, value: "[<nil>]", noData: true},
		{name: "no rows", body: fluxCSV("double"), err: "no rows", noData: true},
		{name: "empty", body: "\r\n", err: "no rows", noData: true},
		{name: "error after rows", body: fluxCSV("double", "1") + failure, err: "the query failed: memory limit, reached"},
		{name: "error alone", body: failure, err: "memory limit"},
		{name: "row cut short", body: fluxCSV("double", "1") + ",,0", err: "does not fit"},
		{name: "not CSV", body: "<html>", err: "unexpected reply"},
		{name: "bad number", body: fluxCSV("double", "x"), err: "invalid syntax"},
	})
}

func TestInfluxdbRequest(t *testing.T) {
	backend := serve(t, answer{body: fluxCSV("double", "1")})
	call := callOf(t, `influxdb: {query: q, profile: other}`, backend.URL, secrets{"argo/other": influxdbSecret["argo/influxdb"]})
	mustFetch(t, call)
	got := backend.seen()[0]
	assert.Equal(t, "POST /api/v2/query?org=a%26b Token influx-token", got.Method+" "+got.RequestURI+" "+got.Header.Get("Authorization"))
	assert.JSONEq(t, `{"query":"q","type":"flux","dialect":{"annotations":["datatype","group","default"],"delimiter":",","header":true}}`, got.body)
	assertScrubbed(t, call, "influx-token")
}
