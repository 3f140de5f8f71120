package providers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

const skyWalking = `skywalking: {address: $URL, query: q, interval: 5m}`

func zoneAnswer(zone string) answer {
	return answer{body: `{"data":{"getTimeInfo":{"timezone":"` + zone + `"}}}`}
}

func TestSkyWalkingReplies(t *testing.T) {
	for _, want := range []outcome{
		{name: "data", body: `{"data":{"m":{"values":[1,null]}}}`, result: map[string]any{"m": map[string]any{"values": []any{1.0, nil}}}, value: `{"m":{"values":[1,null]}}`},
		{name: "empty list", body: `{"data":{"m":[]}}`, result: map[string]any{"m": []any{}}, value: `{"m":[]}`, noData: true},
		{name: "null data", body: `{"data":null}`, err: "data is null", noData: true},
		{name: "errors beside data", body: `{"data":{"m":1},"errors":[{"message":"one"},{"message":"two"}]}`, err: "one; two"},
		{name: "a failed expression", body: `{"data":{"a":{"results":[],"error":"metric not found"},"b":{"results":[],"error":null}}}`, err: "a: metric not found"},
		{name: "one whose error is not selected", body: `{"data":{"a":{"type":"UNKNOWN","results":[]}}}`, err: "a: the expression's type is UNKNOWN"},
		{name: "a failed log query", body: `{"data":{"a":{"logs":[],"errorReason":"no index"}}}`, err: "a: no index"},
		{name: "data under a bad status", status: 500, body: `{"data":{"m":1}}`, err: "HTTP 500"},
	} {
		t.Run(want.name, func(t *testing.T) {
			call := callOf(t, skyWalking, serve(t, zoneAnswer("+0000"), answer{status: want.status, body: want.body}).URL, nil)
			reading, err := fetch(t, newClient(t, config.Providers{}), call)
			want.check(t, call, reading, err)
		})
	}
}

func TestSkyWalkingWindowIsInTheServersZone(t *testing.T) {
	const day = "2026-03-01 "
	for zone, want := range map[string][2]string{
		"+0800": {day + "1955", day + "2000"}, "+0530": {day + "1725", day + "1730"}, "-0330": {day + "0825", day + "0830"},
		"": {noon.Add(-5 * time.Minute).Local().Format(skyWalkingMinute), noon.Local().Format(skyWalkingMinute)},
	} {
		backend := serve(t, zoneAnswer(zone), answer{body: `{"data":{"m":1}}`})
		reading := mustFetch(t, callOf(t, skyWalking, backend.URL, nil))
		assert.Equal(t, "/graphql", backend.seen()[1].RequestURI)
		assert.JSONEq(t, `{"query":"q","variables":{"duration":{"start":"`+want[0]+`","end":"`+want[1]+`","step":"MINUTE"}}}`, backend.seen()[1].body)
		assert.Equal(t, zone == "", reading.Metadata["warnings"] != "", "only a guessed zone is reported")
	}
}

func TestSkyWalkingNoData(t *testing.T) {
	const series = `{"m":{"type":"TIME_SERIES_VALUES","error":null,"results":[{"metric":{"labels":[{"key":"p","value":"99"}]},"values":[{"id":"1772366400000","value":null},`
	for data, want := range map[string]bool{
		series + `{"id":"1772366460000","value":null}]}]}}`:                          true,
		series + `{"id":"1772366460000","value":"0"}]}]}}`:                           false,
		`{"m":{"type":"SINGLE_VALUE","results":[]}}`:                                 true,
		`{"m":{"label":"a","values":{"values":[{"value":0,"isEmptyValue":true}]}}}`:  true,
		`{"m":{"label":"a","values":{"values":[{"value":0,"isEmptyValue":false}]}}}`: false,
		`{"metric":{"results":[{"values":[{"v":"7"}]}]},"other":null}`:               false,
		`{"error":{"results":[{"values":[{"id":"1","v":null}]}]}}`:                   true,
		`{"services":[{"id":"1","name":"cart"}]}`:                                    false,
	} {
		call := callOf(t, skyWalking, serve(t, zoneAnswer("+0000"), answer{body: `{"data":` + data + `}`}).URL, nil)
		assert.Equal(t, want, mustFetch(t, call).NoData, data)
	}
}

func TestSkyWalkingUnderRules1(t *testing.T) {
	call := callOf(t, skyWalking, serve(t, zoneAnswer("+0000"), answer{body: `{"data":{"a":{"error":"bad"},"b":{"id":"1","value":null}}}`}).URL, nil)
	call.Rules = plan.Rules1
	assert.False(t, mustFetch(t, call).NoData)
}
