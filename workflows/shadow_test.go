package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/temporal/contract"
)

func TestAShadowWaitsOnlyBrieflyPastArgosVerdict(t *testing.T) {
	const argoTakes = time.Hour
	for name, row := range map[string]struct {
		takes    time.Duration
		evidence int32
		phase    v1alpha1.Phase
		outcome  rollout.Outcome
	}{
		"done before Argo":      {time.Minute, 3, v1alpha1.PhaseFailed, rollout.Agreed},
		"done within the grace": {argoTakes + shadowGrace/2, 3, v1alpha1.PhaseFailed, rollout.Agreed},
		"still measuring":       {argoTakes + 2*shadowGrace, 3, v1alpha1.PhaseRunning, rollout.Differed},
		"merely behind":         {argoTakes + 2*shadowGrace, 4, v1alpha1.PhaseRunning, rollout.Skipped},
	} {
		t.Run(name, func(t *testing.T) {
			env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
			env.RegisterWorkflowWithOptions(shadowRun, workflow.RegisterOptions{Name: contract.WorkflowShadow})
			env.RegisterWorkflowWithOptions(func(ctx workflow.Context, _ contract.Input) error {
				status := v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseFailed}
				if workflow.Sleep(ctx, row.takes) != nil {
					status = v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseInconclusive, Message: messageCancelled, MetricResults: []v1alpha1.MetricResult{{Count: 3}}}
				}
				return temporal.NewApplicationError("", contract.FailurePrefix+string(status.Phase), status)
			}, workflow.RegisterOptions{Name: contract.WorkflowAnalysis})
			env.RegisterDelayedCallback(func() {
				env.SignalWorkflow(contract.SignalArgoVerdict, rollout.Comparison{Argo: rollout.Verdict{Phase: v1alpha1.PhaseFailed}, Evidence: row.evidence})
			}, argoTakes)

			env.ExecuteWorkflow(contract.WorkflowShadow, contract.Input{Run: contract.RunRef{Origin: contract.Shadow}})
			var comparison rollout.Comparison
			require.NoError(t, env.GetWorkflowResult(&comparison))
			assert.Equal(t, row.outcome, comparison.Outcome)
			assert.Equal(t, row.phase, comparison.Assay.Phase)
		})
	}
}
