package dev

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

var largeRuns = flag.Int("large-runs", 5, "how many runs get a 10 MB reply at once, for each kind of reply")

// tenMegabytes repeats an item, in which # stands for its number, into a JSON list.
func tenMegabytes(item string) string {
	var list strings.Builder
	for i := 0; list.Len() < 10_000_000; i++ {
		list.WriteString("," + strings.ReplaceAll(item, "#", strconv.Itoa(i)))
	}
	return "[" + list.String()[1:] + "]"
}

// The worker has no GOMEMLIMIT here, which the chart would add.
func TestLargeRepliesFitInTheChartsMemoryLimit(t *testing.T) {
	const web, prometheus = `web: {url: %q, timeoutSeconds: 120}`, `prometheus: {address: %q, query: q, timeout: 120}`
	server := testenv.Dev(t, elsewhere...)
	for _, test := range []struct{ name, provider, envelope, item string }{
		{"numbers", web, "%s", "1"},
		{"objects", web, "%s", `{"id":#,"name":"item-#","ok":true}`},
		{"series", prometheus, `{"status":"success","data":{"resultType":"vector","result":%s}}`, `{"metric":{"pod":"pod-#","code":"200"},"value":[1,"0.5"]}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			worker := testenv.Serve(t, "worker", "--temporal-address", server.Address, "--temporal-task-queue", test.name)
			body := fmt.Sprintf(test.envelope, tenMegabytes(test.item))
			provider := fmt.Sprintf(test.provider, serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
			small := test.name + "-small"
			startRun(t, server.Client, test.name, small, newBackend(t, false).spec())
			before, began := awaitMetric(t, server.Client, small, failedTwice).MetricResults[0].Count, time.Now()
			for i := range *largeRuns {
				startRun(t, server.Client, test.name, fmt.Sprint(test.name, i),
					`metrics: [{name: m, consecutiveErrorLimit: 0, successCondition: len(result) > 1000, provider: {`+provider+`}}]`)
			}
			for i := range *largeRuns {
				name := fmt.Sprint(test.name, i)
				testenv.Eventually(t, "the verdict of "+name, func() bool {
					require.Less(t, worker.PeakMiB(), 1024.0, "the worker's peak memory in MiB") // failing stops the worker
					described, err := server.Client.DescribeWorkflowExecution(t.Context(), runs.WorkflowID(named(name)), "")
					return err == nil && described.WorkflowExecutionInfo.CloseTime != nil
				})
				require.Equal(t, v1alpha1.PhaseSuccessful, verdict(t, server.Client, name).Phase)
			}
			took, beside := time.Since(began), awaitMetric(t, server.Client, small, failedTwice).MetricResults[0]
			require.Zero(t, beside.Error)
			t.Logf("%d runs took %s, with a peak of %.0f MiB. Beside them, a metric with an interval of 300 ms was measured %d times.",
				*largeRuns, took.Round(time.Second), worker.PeakMiB(), beside.Count-before)
		})
	}
}
