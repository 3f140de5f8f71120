// Package plugin installs and runs the metric plugins of Argo Rollouts, and speaks their RPC
// protocol. It passes on what a plugin returns without interpreting it.
package plugin

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/text/spelling"
)

// Options configures a Host.
type Options struct {
	// Dir holds the binaries. If it is empty they go to a temporary folder, which Close removes.
	Dir string
	// Timeout bounds a plugin's start and each call.
	Timeout time.Duration
	// Transport is used to download plugins.
	Transport http.RoundTripper
	Logger    *slog.Logger
}

// Host keeps one process for each plugin, shared by all runs. It is safe for concurrent use.
type Host struct {
	opts      Options
	mu        sync.Mutex
	temporary string
	plugins   map[string]*supervisor
}

// Call names a measurement. The metric's one key under provider.plugin picks the plugin.
type Call struct {
	Run    *v1alpha1.AnalysisRun
	Metric v1alpha1.Metric
	// Scrubber also cleans what the plugin writes to its log.
	Scrubber *judge.Scrubber
}

// NewHost returns a Host with no plugins.
func NewHost(opts Options) *Host { return &Host{opts: opts, plugins: map[string]*supervisor{}} }

// NameOf returns the plugin that a metric names.
func NameOf(metric v1alpha1.Metric) string {
	for name := range metric.Provider.Plugin {
		return name
	}
	return ""
}

// Close ends the processes.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range h.plugins {
		closing.Go(s.close)
	}
	closing.Wait()
	if h.temporary != "" {
		if err := os.RemoveAll(h.temporary); err != nil {
			h.opts.Logger.Warn("cannot remove the plugins' folder", "error", err)
		}
	}
}

// Run begins a measurement.
func (h *Host) Run(ctx context.Context, call Call) (v1alpha1.Measurement, error) {
	return invoke[v1alpha1.Measurement](ctx, h, call, "Run", runArgs{wireRun(call.Run), wireMetric(call.Metric)})
}

// Resume polls a measurement in flight.
func (h *Host) Resume(ctx context.Context, call Call, current v1alpha1.Measurement) (v1alpha1.Measurement, error) {
	return invoke[v1alpha1.Measurement](ctx, h, call, "Resume", continueArgs{wireRun(call.Run), wireMetric(call.Metric), current})
}

// Terminate ends a measurement in flight.
func (h *Host) Terminate(ctx context.Context, call Call, current v1alpha1.Measurement) (v1alpha1.Measurement, error) {
	return invoke[v1alpha1.Measurement](ctx, h, call, "Terminate", continueArgs{wireRun(call.Run), wireMetric(call.Metric), current})
}

// Metadata returns what the plugin wants in the metric's result.
func (h *Host) Metadata(ctx context.Context, call Call) (map[string]string, error) {
	return invoke[map[string]string](ctx, h, call, "GetMetadata", metadataArgs{wireMetric(call.Metric)})
}

// GarbageCollect lets the plugin drop what it keeps for all but the last measurements.
func (h *Host) GarbageCollect(ctx context.Context, call Call, limit int) error {
	refusal, err := invoke[rpcError](ctx, h, call, "GarbageCollect", collectArgs{wireRun(call.Run), wireMetric(call.Metric), limit})
	if refusal.ErrorString != "" {
		return fmt.Errorf("%s: GarbageCollect: %s", NameOf(call.Metric), call.Scrubber.Scrub(refusal.ErrorString))
	}
	return err
}

func (h *Host) find(name string) (*supervisor, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s, found := h.plugins[name]; found {
		return s, nil
	}
	return nil, fmt.Errorf("%s is not listed under %s in the ConfigMap argo-rollouts-config, which is read at start%s",
		name, configKey, spelling.Suggest(name, slices.Sorted(maps.Keys(h.plugins))))
}

// invoke calls a plugin. If the context is cancelled, the call is left to finish or time out, because killing
// the process would disturb other runs.
func invoke[Reply any](ctx context.Context, h *Host, call Call, method string, args any) (Reply, error) {
	var none Reply
	s, err := h.find(NameOf(call.Metric))
	if err != nil {
		return none, err
	}
	s.output.learn(call, method)
	reply, done := new(Reply), make(chan error, 1)
	go func() { done <- s.call(ctx, method, args, reply) }()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		if err != nil {
			return none, fmt.Errorf("%s: %w", s.name, err)
		}
		return *reply, nil
	}
}
