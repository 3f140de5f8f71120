// Package dev tests assay's long-lived commands as processes: dev, worker, watch, codec and register.
package dev

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

// untilHealthy is a spec that measures until its backend answers 1. It takes the backend's URL.
const untilHealthy = `{metrics: [{name: checkout-health, interval: 300ms, failureLimit: -1, consecutiveSuccessLimit: 1,
  successCondition: result == 1, provider: {web: {url: %q, timeoutSeconds: 120}}}]}`

// backend answers 0 until it is healthy, and then 1.
type backend struct {
	healthy atomic.Bool
	url     string
}

func newBackend(t *testing.T, healthy bool) *backend {
	b := &backend{}
	b.healthy.Store(healthy)
	b.url = serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, map[bool]int{true: 1}[b.healthy.Load()])
	})
	return b
}

func (b *backend) spec() string { return fmt.Sprintf(untilHealthy, b.url) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func named(name string) contract.RunRef {
	return contract.RunRef{Namespace: "shop", Name: name, UID: "1"}
}

func startRun(t *testing.T, c client.Client, queue, name, spec string) {
	t.Helper()
	input := contract.Input{Run: named(name)}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &input.Spec))
	_, err := (&runs.Launcher{Client: c, TaskQueue: queue}).Start(t.Context(), input)
	require.NoError(t, err)
}

// awaitMetric returns the run's status once one of its metrics meets the condition.
func awaitMetric(t *testing.T, c client.Client, name string, condition func(v1alpha1.MetricResult) bool) (status v1alpha1.AnalysisRunStatus) {
	t.Helper()
	testenv.Await(t, func() error {
		answer, err := c.QueryWorkflow(t.Context(), runs.WorkflowID(named(name)), "", contract.QueryStatus)
		if err == nil {
			err = answer.Get(&status)
		}
		if err == nil && !slices.ContainsFunc(status.MetricResults, condition) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	return status
}

func failedTwice(result v1alpha1.MetricResult) bool { return result.Failed >= 2 }

func verdict(t *testing.T, c client.Client, name string) v1alpha1.AnalysisRunStatus {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.WaitLimit)
	defer cancel()
	var result v1alpha1.AnalysisRunStatus
	err := c.GetWorkflow(ctx, runs.WorkflowID(named(name)), "").Get(ctx, &result)
	status, err := runs.Verdict(result, err)
	require.NoError(t, err)
	return status
}

// assay runs a command to its end, with further variables, and returns its output and exit code.
func assay(t *testing.T, variables []string, args ...string) (string, int) {
	t.Helper()
	command := testenv.Command(testenv.Binary(t), args...)
	command.Env = append(command.Env, variables...)
	output, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return string(output), command.ProcessState.ExitCode()
}
