package telemetry_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/cli/telemetry"
)

func get(handler http.Handler, path string) (int, string) {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply.Code, reply.Body.String()
}

func TestReadinessFollowsTheParts(t *testing.T) {
	process := telemetry.New("worker", "starter")
	handler := process.Handler(false)
	for _, step := range []struct {
		change          func()
		answer          string
		worker, starter string
	}{
		{func() {}, "the worker is starting", "0", "0"},
		{func() { process.Started("worker") }, "the starter is starting", "1", "0"},
		{func() { process.Started("starter") }, "ok", "1", "1"},
		{func() { process.Checked("worker", errors.New("disk full")) }, "the worker cannot work: disk full", "0", "1"},
		{func() { process.Checked("worker", nil) }, "ok", "1", "1"},
		{process.Stopping, "stopping", "0", "0"},
	} {
		step.change()
		code, answer := get(handler, "/readyz")
		require.Equal(t, step.answer+"\n", answer)
		require.Equal(t, step.answer == "ok", code == http.StatusOK)
		_, metrics := get(handler, "/metrics")
		require.Contains(t, metrics, `assay_ready{process="worker"} `+step.worker)
		require.Contains(t, metrics, `assay_ready{process="starter"} `+step.starter)
		code, _ = get(handler, "/healthz")
		require.Equal(t, http.StatusOK, code)
	}
}

func TestProfilesAreServedOnlyWhenAskedFor(t *testing.T) {
	for profiles, want := range map[bool]int{false: http.StatusNotFound, true: http.StatusOK} {
		code, _ := get(telemetry.New().Handler(profiles), "/debug/pprof/heap")
		require.Equal(t, want, code)
	}
}

func TestSDKMetricsMayVaryInTheirTags(t *testing.T) {
	process := telemetry.New()
	root := telemetry.SDKMetrics(process.Registry).WithTags(map[string]string{"namespace": "default"})
	root.Counter("temporal_request").Inc(1)
	root.WithTags(map[string]string{"operation": "Poll"}).Counter("temporal_request").Inc(2)
	root.WithTags(map[string]string{"operation": "Poll"}).Counter("temporal_request").Inc(3)
	root.WithTags(map[string]string{"namespace": "other"}).Gauge("temporal_sticky_cache_size").Update(7)
	root.Timer("temporal_request_latency").Record(1500 * time.Millisecond)

	_, metrics := get(process.Handler(false), "/metrics")
	for _, line := range []string{
		`temporal_request_total{namespace="default"} 1`,
		`temporal_request_total{namespace="default",operation="Poll"} 5`,
		`temporal_sticky_cache_size{namespace="other"} 7`,
		`temporal_request_latency_seconds_sum{namespace="default"} 1.5`,
	} {
		require.Contains(t, metrics, line+"\n")
	}
}
