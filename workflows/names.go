package workflows

import "github.com/assay/assay/internal/temporal/contract"

// The names by which a team's own Temporal client reaches a run. The example of package codec uses them.
const (
	// SignalTerminate ends a run as spec.terminate does, and takes no payload. If the run has an
	// AnalysisRun, the signal counts only once that object has spec.terminate.
	SignalTerminate = contract.SignalTerminate
	// SignalApprove passes a waiting assay/approval metric. Its payload is an Approval, or nil.
	SignalApprove = contract.SignalApprove
	// SignalReject fails a waiting assay/approval metric. Its payload is an Approval, or nil.
	// A run that demands verified approvals ignores both signals.
	SignalReject = contract.SignalReject
	// SignalPublish makes a run write its status to its AnalysisRun now, and takes no payload.
	SignalPublish = contract.SignalPublish

	// QueryStatus returns the run's v1alpha1.AnalysisRunStatus so far.
	QueryStatus = contract.QueryStatus
)

// Approval is the payload of SignalApprove and SignalReject. Its field By says who decided, and
// Reason why. Metric names the approval, and may be left out while only one is waiting.
type Approval = contract.Decision
