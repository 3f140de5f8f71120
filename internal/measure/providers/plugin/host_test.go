package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
)

const (
	fakeName  = "acme/fake"
	waitLimit = 2 * time.Minute
)

type fixture struct {
	*Host
	t *testing.T
	// refusal is the file that makes the next InitPlugin fail.
	refusal, logFile string
}

func install(t *testing.T, script string) fixture {
	dir := t.TempDir()
	f := fixture{t: t, refusal: filepath.Join(dir, "refuse"), logFile: filepath.Join(dir, "log")}
	log, err := os.Create(f.logFile)
	require.NoError(t, err)
	t.Cleanup(func() { log.Close() })
	f.Host = NewHost(Options{Timeout: waitLimit, Transport: http.DefaultTransport, Logger: slog.New(slog.NewTextHandler(log, nil))})
	t.Cleanup(f.Close)
	source := filepath.Join(dir, "plugin")
	require.NoError(t, os.WriteFile(source, []byte("#!/bin/sh\n"+script+"\n"), 0o600))
	require.NoError(t, f.Load(t.Context(), listing(fmt.Sprintf(`{name: %s, location: "file://%s", args: [%q]}`, fakeName, source, f.refusal)), nil))
	return f
}

func installFake(t *testing.T) fixture {
	self, err := os.Executable()
	require.NoError(t, err)
	return install(t, fmt.Sprintf(`exec %q "$@"`, self))
}

func listing(entries string) map[string]string {
	return map[string]string{configKey: "[" + entries + "]"}
}

func order(text string) Call {
	call := Call{Run: &v1alpha1.AnalysisRun{}, Scrubber: &judge.Scrubber{}, Metric: v1alpha1.Metric{Name: "m", SuccessCondition: "result > 0"}}
	call.Metric.Provider.Plugin = map[string]json.RawMessage{fakeName: json.RawMessage(strconv.Quote(text))}
	call.Run.Name, call.Run.Spec.Args = "run", []v1alpha1.Argument{{Name: "token", Value: new("hunter2")}}
	call.Scrubber.Add("hunter2")
	return call
}

// pid takes a measurement and returns which process took it.
func (f fixture) pid() int {
	f.t.Helper()
	m, err := f.Run(f.t.Context(), order("work"))
	assert.NoError(f.t, err)
	assert.Equal(f.t, "true run hunter2 result > 0\n", m.Metadata["seen"])
	pid, _ := strconv.Atoi(m.Value)
	return pid
}

func (f fixture) awaitExit(pid int) {
	f.t.Helper()
	require.Positive(f.t, pid)
	require.Eventually(f.t, func() bool { return syscall.Kill(pid, 0) != nil }, waitLimit, 10*time.Millisecond)
}

func TestOneProcessServesEveryCall(t *testing.T) {
	f, pids := installFake(t), make([]int, 6)
	var calls sync.WaitGroup
	for i := range pids {
		calls.Go(func() { pids[i] = f.pid() })
	}
	calls.Wait()
	for _, pid := range pids {
		assert.Equal(t, pids[0], pid)
	}

	state := map[string]string{"state": strings.Repeat("x", 100_000)}
	m, err := f.Resume(t.Context(), order(""), v1alpha1.Measurement{Metadata: state})
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.Measurement{Phase: v1alpha1.PhaseSuccessful, Metadata: state}, m)
	m, err = f.Terminate(t.Context(), order(""), m)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.PhaseInconclusive, m.Phase)
	metadata, err := f.Metadata(t.Context(), order(""))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"metric": "m"}, metadata)
	assert.NoError(t, f.GarbageCollect(t.Context(), order(""), 10))
	assert.ErrorContains(t, f.GarbageCollect(t.Context(), order(""), 3), "odd limit 3")

	refused := order("")
	refused.Metric.Provider.Plugin[fakeName] = json.RawMessage("{}")
	_, err = f.Run(t.Context(), refused)
	assert.ErrorContains(t, err, "cannot unmarshal")
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = f.Run(impatient, order("hang"))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, pids[0], f.pid(), "neither a refusal nor a cancelled call costs the process")

	f.Close()
	f.awaitExit(pids[0])
	assert.NoDirExists(t, f.temporary)
	_, err = f.Run(t.Context(), order("work"))
	assert.ErrorContains(t, err, "stopping")
}

func TestACrashedPluginIsRestarted(t *testing.T) {
	f := installFake(t)
	first := f.pid()
	_, err := f.Run(t.Context(), order("crash"))
	require.EqualError(t, err, "acme/fake: Run: the plugin exited; see the worker's log")
	assert.NotEqual(t, first, f.pid())
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		log, _ := os.ReadFile(f.logFile)
		assert.Contains(t, string(log), "panic: cannot use *****")
	}, waitLimit, 10*time.Millisecond)
}

func TestAPluginThatDiedWhileIdleCostsNoMeasurement(t *testing.T) {
	f := installFake(t)
	first := f.pid()
	require.NoError(t, syscall.Kill(first, syscall.SIGKILL))
	require.Eventually(t, f.plugins[fakeName].current.client.Exited, waitLimit, 10*time.Millisecond)
	assert.NotEqual(t, first, f.pid())
}

func TestAHungPluginIsRestarted(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		f := installFake(t)
		first := f.pid()
		if frozen {
			require.NoError(t, syscall.Kill(first, syscall.SIGSTOP))
		}
		f.plugins[fakeName].timeout = 200 * time.Millisecond
		_, err := f.Run(t.Context(), order("hang"))
		require.ErrorContains(t, err, "gave no answer in 200ms")
		f.awaitExit(first)
		f.plugins[fakeName].timeout = waitLimit
		assert.NotEqual(t, first, f.pid())
	}
}

func TestAPluginIsNeverUsedUninitialised(t *testing.T) {
	f := installFake(t)
	require.NoError(t, os.WriteFile(f.refusal, nil, 0o600))
	_, err := f.Run(t.Context(), order("work"))
	require.EqualError(t, err, "acme/fake: InitPlugin: not today")
	assert.Positive(t, f.pid())
}

func TestABinaryThatIsNoPlugin(t *testing.T) {
	_, err := install(t, "echo hello").Run(t.Context(), order("work"))
	assert.ErrorContains(t, err, "does not answer as a metric plugin")

	silent := install(t, "exec sleep 3600")
	silent.plugins[fakeName].timeout = 200 * time.Millisecond
	_, err = silent.Run(t.Context(), order("work"))
	assert.ErrorContains(t, err, "starting")
}
