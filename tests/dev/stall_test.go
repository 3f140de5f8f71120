package dev

import (
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

// gate is a backend that holds each request until it is opened, and keeps their Idempotency-Key.
type gate struct {
	url    string
	opened chan struct{}
	mu     sync.Mutex
	keys   []string
}

func newGate(t *testing.T) *gate {
	g := &gate{opened: make(chan struct{})}
	g.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		g.keys = append(g.keys, r.Header.Get("Idempotency-Key"))
		number := len(g.keys)
		g.mu.Unlock()
		select {
		case <-g.opened:
			_, _ = fmt.Fprint(w, number)
		case <-r.Context().Done():
		}
	})
	return g
}

func (g *gate) requests() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return append([]string(nil), g.keys...)
}

func (g *gate) await(t *testing.T, count int) {
	testenv.Eventually(t, fmt.Sprint(count, " requests"), func() bool { return len(g.requests()) >= count })
}

func (g *gate) spec(method string, timeoutSeconds int) string {
	return fmt.Sprintf(`{metrics: [{name: m, consecutiveErrorLimit: 0, provider: {web: {url: %q, method: %s, timeoutSeconds: %d}}}]}`, g.url, method, timeoutSeconds)
}

// pause is the fault under test, so it has a fixed length.
func pause(t *testing.T, process *testenv.Process, length time.Duration, meanwhile func()) {
	t.Helper()
	process.Signal(syscall.SIGSTOP)
	defer process.Signal(syscall.SIGCONT)
	meanwhile()
	time.Sleep(length)
}

func TestAPausedWorkerDoesNotBlameTheBackend(t *testing.T) {
	t.Parallel()
	server := testenv.Dev(t, elsewhere...)
	worker := testenv.Serve(t, "worker", "--temporal-address", server.Address)
	g := newGate(t)
	const each = 5
	for i := range each {
		startRun(t, server.Client, "assay", fmt.Sprint("GET", i), g.spec("GET", 6))
		startRun(t, server.Client, "assay", fmt.Sprint("POST", i), g.spec("POST", 6))
	}
	g.await(t, 2*each)
	// The replies come just after the pause, when a timeout by the clock has passed.
	pause(t, worker.Process, 6500*time.Millisecond, func() {})
	testenv.Await(t, testenv.Answers(worker.MetricsURL+"/healthz"))
	close(g.opened)
	for i := range each {
		for _, method := range []string{"GET", "POST"} {
			status := verdict(t, server.Client, fmt.Sprint(method, i))
			assert.Equal(t, v1alpha1.PhaseSuccessful, status.Phase, status.Message)
		}
	}
}

// awaitHeartbeats returns once the sender of a run's call has been heard so many times.
func awaitHeartbeats(t *testing.T, temporal client.Client, name string, count int) {
	heard := map[string]bool{}
	for len(heard) < count {
		before := len(heard)
		testenv.Eventually(t, "a heartbeat of the sender", func() bool {
			described, _ := temporal.DescribeWorkflowExecution(t.Context(), runs.WorkflowID(named(name)), "") // Temporal may not be back yet
			for _, activity := range described.GetPendingActivities() {
				for _, detail := range activity.GetHeartbeatDetails().GetPayloads() {
					heard[string(detail.GetData())] = true
				}
			}
			return len(heard) > before
		})
	}
}

func TestAHookIsSentOnceWhileItsWorkerLives(t *testing.T) {
	t.Parallel()
	server := testenv.Dev(t, elsewhere...)
	first := testenv.Serve(t, "worker", "--temporal-address", server.Address)
	long, short := newGate(t), newGate(t)
	startRun(t, server.Client, "assay", "long", long.spec("POST", 300))
	startRun(t, server.Client, "assay", "short", short.spec("POST", 300))
	long.await(t, 1)
	short.await(t, 1)
	second := testenv.Serve(t, "worker", "--temporal-address", server.Address)

	// Longer than the heartbeat timeout. One reply comes during the outage, the other long after.
	pause(t, server.Process, 12*time.Second, func() { close(short.opened) })
	awaitHeartbeats(t, server.Client, "long", 10) // they span more than another worker waits for a silent sender
	close(long.opened)
	for name, g := range map[string]*gate{"long": long, "short": short} {
		status := verdict(t, server.Client, name)
		require.Equal(t, v1alpha1.PhaseSuccessful, status.Phase, status.Message)
		assert.Equal(t, "1", status.MetricResults[0].Measurements[0].Value)
		assert.Len(t, g.requests(), 1, name)
	}
	assert.NotContains(t, first.Log()+second.Log(), "CallRepeated")
}

func TestAHookWhoseWorkerIsLostIsRepeatedWithItsKeyAndAWarning(t *testing.T) {
	t.Parallel()
	server := testenv.Dev(t, elsewhere...)
	worker := testenv.Serve(t, "worker", "--temporal-address", server.Address)
	g := newGate(t)
	startRun(t, server.Client, "assay", "hook", `{metrics: [{name: m, count: 2, interval: 1s, provider: {web: {url: "`+g.url+`", method: POST, timeoutSeconds: 300}}}]}`)
	g.await(t, 1)
	worker.Restart()
	close(g.opened)
	require.Equal(t, v1alpha1.PhaseSuccessful, verdict(t, server.Client, "hook").Phase)
	keys := g.requests()
	require.Len(t, keys, 3)
	assert.NotEmpty(t, keys[0])
	assert.Equal(t, keys[0], keys[1], "the repeat")
	assert.NotEqual(t, keys[0], keys[2], "the next measurement")
	assert.Contains(t, worker.Log(), "CallRepeated")
}
