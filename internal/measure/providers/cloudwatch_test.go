package providers

import (
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

const cloudWatch = `cloudWatch: {interval: 10m, metricDataQueries: [
  {id: rate, expression: errors / 2, label: Rate, period: "60"},
  {id: errors, returnData: false, metricStat: {period: 300, stat: Sum, unit: Count,
    metric: {namespace: AWS/ApplicationELB, metricName: Errors, dimensions: [{name: A, value: a}, {name: B, value: b}]}}}]}`

type object = map[string]any

// page is a reply in the protocol that the SDK speaks with CloudWatch, Smithy RPC v2 CBOR.
func page(t *testing.T, status int, fields object) answer {
	body, err := cbor.Marshal(fields)
	require.NoError(t, err)
	return answer{status: status, header: map[string]string{"Smithy-Protocol": "rpc-v2-cbor", "Content-Type": "application/cbor"}, body: string(body)}
}

func part(id, label, status string, values ...float64) object {
	times := []cbor.Tag{}
	for range values {
		times = append(times, cbor.Tag{Number: 1, Content: noon.Unix()})
	}
	return object{"Id": id, "Label": label, "StatusCode": status, "Values": append([]float64{}, values...), "Timestamps": times}
}

func serveCloudWatch(t *testing.T, pages ...answer) (*server, Call) {
	backend := serve(t, pages...)
	useAWSKeys(t)
	t.Setenv("AWS_ENDPOINT_URL", backend.URL)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	return backend, callOf(t, cloudWatch, "", nil)
}

func TestCloudWatchReadsEveryPage(t *testing.T) {
	noisy := part("search", "b", "Complete", 3)
	noisy["Messages"] = []object{{"Code": "ArithmeticError", "Value": "divided by zero"}}
	backend, call := serveCloudWatch(t,
		page(t, 200, object{"NextToken": "more", "MetricDataResults": []object{part("rate", "Rate", "PartialData", 0.1), part("search", "a", "Complete", 2)}}),
		page(t, 200, object{"Messages": []object{{"Code": "Note", "Value": "old data"}}, "MetricDataResults": []object{noisy, part("rate", "Rate", "Complete", 0.2)}}))
	reading := mustFetch(t, call)
	assert.Equal(t, "[[0.1 0.2] [2] [3]]", reading.Value)
	assert.Equal(t, map[string]string{"messages": "Note: old data; search: ArithmeticError: divided by zero"}, reading.Metadata)
	assertScrubbed(t, call, "aws-secret-key")
	for _, condition := range []string{
		`result[0].StatusCode == "Complete" && result[0].Id == "rate" && result[0].Label == "Rate"`,
		`len(result[0].Values) == 2 && all(result[0].Values, {# <= 0.2}) && result[0].Timestamps[1].Unix() == 1772366400`,
		`result[2].Messages[0].Code == "ArithmeticError" && sum(find(result, .Label == "a").Values) == 2`,
	} {
		m := judged(t, call, reading, condition)
		assert.Equal(t, v1alpha1.PhaseSuccessful, m.Phase, m.Message)
	}
	assert.Equal(t, reading.Value, judged(t, call, reading, "result[7].Id == ''").Value, "the value outlives a broken condition")

	got := backend.seen()[1]
	assert.Contains(t, got.RequestURI, "/operation/GetMetricData")
	assert.Contains(t, got.Header.Get("Authorization"), "/eu-west-1/monitoring/aws4_request")
	var window struct{ StartTime, EndTime time.Time }
	require.NoError(t, cbor.Unmarshal([]byte(got.body), &window))
	assert.Equal(t, []time.Time{noon.Add(-10 * time.Minute), noon}, []time.Time{window.StartTime.UTC(), window.EndTime.UTC()})
	sent, err := cbor.Diagnose([]byte(got.body))
	require.NoError(t, err)
	for _, field := range []string{
		`"NextToken": "more"`, `"Expression": "errors / 2"`, `"Label": "Rate"`, `"Period": 60`, `"Period": 300`, `"ReturnData": false`, `"Stat": "Sum"`,
		`"Unit": "Count"`, `"Namespace": "AWS/ApplicationELB"`, `"MetricName": "Errors"`, `"Name": "A", "Value": "a"`, `"Name": "B", "Value": "b"`,
	} {
		assert.Contains(t, sent, field)
	}
	assert.NotContains(t, sent, "ScanBy")
}

func TestCloudWatchNeverJudgesIncompleteData(t *testing.T) {
	results := func(parts ...object) answer { return page(t, 200, object{"MetricDataResults": parts}) }
	first := func(status string) answer {
		return page(t, 200, object{"NextToken": "more", "MetricDataResults": []object{part("a", "a", status, 1)}})
	}
	for want, pages := range map[string][]answer{
		"the result of a is not complete: PartialData":   {first("PartialData"), results(part("b", "b", "Complete", 1))},
		"the result of a is not complete: InternalError": {first("InternalError"), results(part("a", "a", "Complete", 1))},
		"the result of b is not complete: Forbidden":     {results(part("a", "a", "Complete", 1), part("b", "b", "Forbidden"))},
		"not allowed":      {first("PartialData"), page(t, 403, object{"__type": "AccessDenied", "message": "not allowed"})},
		errTooLong.Error(): {page(t, 200, object{"NextToken": strings.Repeat("x", plan.MaxInput)})},
		"over 20 pages":    {first("PartialData")},
		"rate limited":     {page(t, 400, object{"__type": "Throttling", "message": "Rate exceeded"})},
	} {
		_, call := serveCloudWatch(t, pages...)
		_, err := fetch(t, newClient(t, config.Providers{}), call)
		assert.ErrorContains(t, err, want)
	}
}

func TestLargeCloudWatchRepliesTakeTurns(t *testing.T) {
	values := make([]float64, smallReply/8)
	first := page(t, 200, object{"NextToken": "more", "MetricDataResults": []object{part("a", "a", "PartialData", values...)}})
	last := page(t, 200, object{"MetricDataResults": []object{part("a", "a", "Complete", values...)}})
	backend, call := serveCloudWatch(t, first, last, first, page(t, 200, object{}), last)
	client, budget := newClient(t, config.Providers{}), NewReplyBudget()
	start := func() (done chan error, release func()) {
		ctx, release := budget.Share(t.Context())
		done = make(chan error, 1)
		go func() {
			_, err := client.Fetch(ctx, plan.KindCloudWatch, call)
			done <- err
		}()
		return done, release
	}
	holding, releaseHolding := start()
	require.NoError(t, <-holding)
	waiting, releaseWaiting := start()
	require.Eventually(t, func() bool { return len(backend.seen()) == 3 }, time.Minute, time.Millisecond)
	small, _ := start()
	require.NoError(t, <-small)
	awaitFreeDownloads(t, budget, mostDownloads-1)
	require.Len(t, backend.seen(), 4, "it asks for no further page while it waits")
	releaseHolding()
	require.NoError(t, <-waiting)
	releaseWaiting()
	assert.True(t, budget.decoding.TryAcquire(plan.MaxInput), "all is given back")
}

func TestCloudWatchWithNothing(t *testing.T) {
	for value, parts := range map[string][]object{"[[]]": {part("a", "a", "Complete")}, "[]": {}} {
		_, call := serveCloudWatch(t, page(t, 200, object{"MetricDataResults": parts}))
		reading := mustFetch(t, call)
		assert.Equal(t, value, reading.Value)
		assert.True(t, reading.NoData)
	}
	t.Setenv("AWS_REGION", "")
	_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, cloudWatch, "", nil))
	assert.ErrorIs(t, err, errNoRegion)
}

func TestCloudWatchMessagesThatMeanMissingData(t *testing.T) {
	for _, code := range []string{"MaxMetricsExceeded", "MaxQueryTimeRangeExceed", "MaxQueryResultsExceed", "MaxMatchingResultsExceed", "Forbidden"} {
		messages, series := []object{{"Code": code, "Value": "why"}}, part("a", "a", "Complete", 1)
		series["Messages"] = messages
		for _, fields := range []object{
			{"Messages": messages, "MetricDataResults": []object{part("a", "a", "Complete", 1)}}, {"MetricDataResults": []object{series}},
		} {
			_, call := serveCloudWatch(t, page(t, 200, fields))
			_, err := fetch(t, newClient(t, config.Providers{}), call)
			assert.ErrorContains(t, err, "the reply is not complete: ")
			assert.ErrorContains(t, err, code+": why")
			call.Rules = plan.Rules1
			assert.Equal(t, "[[1]]", mustFetch(t, call).Value)
		}
	}
}

func TestCloudWatchSeriesIsNoNumber(t *testing.T) {
	_, call := serveCloudWatch(t, page(t, 200, object{"MetricDataResults": []object{part("a", "a", "Complete", 1)}}))
	reading := mustFetch(t, call)
	for _, condition := range []string{"result != 0", "result[0] != 0", "result[0].Values != 0"} {
		m := judged(t, call, reading, condition)
		assert.Equal(t, v1alpha1.PhaseError, m.Phase)
		assert.Contains(t, m.Message, "write result[0].Values[0] for")
	}
}
