package measure

import (
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/workload"
)

// reportOf gives a result that covers a whole kind as the report on its first signal.
func reportOf(signal verifyspec.Signal, result workload.Result) []verify.Report {
	report := verify.Report{Signal: signal, Summary: result.Message, Metadata: result.Metadata, Outcome: map[workload.Verdict]verify.Outcome{
		workload.Waiting: verify.Starting, workload.Healthy: verify.Clear, workload.Unhealthy: verify.Harm, workload.Unknown: verify.Doubt,
	}[result.Verdict]}
	if report.Outcome == verify.Harm || report.Outcome == verify.Doubt {
		report.Findings = []verify.Finding{{Text: result.Message}}
	}
	return []verify.Report{report}
}
