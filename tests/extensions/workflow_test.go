// Package extensions_test checks assay's settings and built-in measurements against the real binary.
package extensions_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/tests/testenv"
)

const teamQueue = "checkout-team"

type smokeInput struct {
	Version string `json:"version"`
}

type smokeResult struct {
	Failures int `json:"failures"`
}

// smoke is a team's own workflow. What it does depends on the version that it is asked to test.
func smoke(ctx workflow.Context, input smokeInput) (smokeResult, error) {
	switch input.Version {
	case "good":
		return smokeResult{}, nil
	case "bad":
		return smokeResult{Failures: 3}, nil
	case "crashing":
		return smokeResult{}, temporal.NewApplicationError("the fixtures are missing", "Setup")
	default:
		return smokeResult{}, workflow.Sleep(ctx, time.Hour)
	}
}

const smokeTemplate = `
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: %s}
spec:
  args:
  - {name: version, value: endless}
  - {name: queue, value: ` + teamQueue + `}
  - {name: timeout, value: 1h}
  metrics:
  - name: smoke
    consecutiveErrorLimit: 0
    successCondition: result.failures == 0
    provider:
      plugin:
        assay/workflow:
          type: Smoke
          taskQueue: "{{args.queue}}"
          input: {version: "{{args.version}}"}
          timeout: "{{args.timeout}}"
`

// team is a Temporal server with a team's own worker on it.
type team struct {
	address string
	client  client.Client
}

func startTeam(t *testing.T) team {
	dev := testenv.Dev(t, "--worker-child-task-queues", teamQueue)
	// The team's client is a plain one, which knows nothing of assay.
	plain, err := client.NewLazyClient(client.Options{HostPort: dev.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	require.NoError(t, err)
	t.Cleanup(plain.Close)
	own := worker.New(plain, teamQueue, worker.Options{DeadlockDetectionTimeout: testenv.WaitLimit})
	own.RegisterWorkflowWithOptions(smoke, workflow.RegisterOptions{Name: "Smoke"})
	require.NoError(t, own.Start())
	t.Cleanup(own.Stop)
	return team{address: dev.Address, client: plain}
}

// start runs the template under a name, and returns a function that waits for its status.
func (tm team) start(t *testing.T, name string, args ...string) func() v1alpha1.AnalysisRunStatus {
	file := filepath.Join(t.TempDir(), "smoke.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, smokeTemplate, name), 0o600))
	command := tm.assay(t, "run", file, "-o", "json")
	for _, arg := range args {
		command.Args = append(command.Args, "--arg", arg)
	}
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	require.NoError(t, command.Start())
	limit := time.AfterFunc(testenv.WaitLimit, func() { _ = command.Process.Kill() })
	return func() v1alpha1.AnalysisRunStatus {
		defer limit.Stop()
		_ = command.Wait() // the exit code only repeats the phase
		var run v1alpha1.AnalysisRun
		require.NoError(t, json.Unmarshal(stdout.Bytes(), &run), "%s", &stderr)
		return run.Status
	}
}

func (tm team) assay(t *testing.T, args ...string) *exec.Cmd {
	command := testenv.Command(testenv.Binary(t), append(args, "--temporal-address", tm.address)...)
	command.Env = append(command.Env, "ASSAY_WORKER_CHILD_TASK_QUEUES="+teamQueue)
	return command
}

// awaitChild returns the id of the child that a run is waiting for.
func (tm team) awaitChild(t *testing.T, name string) (id string) {
	testenv.Await(t, func() error {
		output, err := tm.assay(t, "get", name, "-o", "json").CombinedOutput()
		if match := childID.FindSubmatch(output); match != nil {
			id = string(match[1])
			return nil
		}
		return fmt.Errorf("no child yet: %s (%w)", output, err)
	})
	return id
}

var childID = regexp.MustCompile(`"` + plan.KeyChildWorkflow + `": "([^"]+)"`)

func (tm team) awaitStatus(t *testing.T, id string, want enumspb.WorkflowExecutionStatus) {
	testenv.Await(t, func() error {
		described, err := tm.client.DescribeWorkflowExecution(t.Context(), id, "")
		if got := described.GetWorkflowExecutionInfo().GetStatus(); err == nil && got != want {
			return fmt.Errorf("workflow %s is %s, not %s", id, got, want)
		}
		return err
	})
}

func TestATeamsOwnWorkflowIsAMeasurement(t *testing.T) {
	t.Parallel()
	tm := startTeam(t)
	for _, row := range []struct {
		name    string
		args    []string
		phase   v1alpha1.Phase
		message string
	}{
		{"passes", []string{"version=good"}, v1alpha1.PhaseSuccessful, ""},
		{"is-judged", []string{"version=bad"}, v1alpha1.PhaseFailed, `result.failures was 3, so successCondition (result.failures == 0) is false`},
		{"fails-itself", []string{"version=crashing"}, v1alpha1.PhaseError, "the fixtures are missing"},
		{"times-out", []string{"timeout=1s"}, v1alpha1.PhaseError, "timeout"},
		{"forbidden-queue", []string{"version=good", "queue=payments"}, v1alpha1.PhaseError, `task queue "payments" is not allowed`},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			status := tm.start(t, row.name, row.args...)()
			assert.Equal(t, row.phase, status.Phase, status.Message)
			assert.Contains(t, status.Message, row.message)
			assert.Equal(t, row.name == "forbidden-queue", len(status.MetricResults) == 0, "only a refused run has no result")
		})
	}
	t.Run("terminating cancels the child", func(t *testing.T) {
		t.Parallel()
		wait := tm.start(t, "terminated")
		child := tm.awaitChild(t, "terminated")
		tm.awaitStatus(t, child, enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING)
		testenv.Output(t, tm.assay(t, "terminate", "terminated"))
		assert.Equal(t, v1alpha1.PhaseInconclusive, wait().Phase)
		tm.awaitStatus(t, child, enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED)
	})
}
