package contract

// When a workflow's task keeps failing, the starter terminates it and starts another with the same
// id, which goes on from the run's status.
const (
	// RestartReason is how the reason of that termination begins.
	RestartReason = "assay restarts the run from its status"
	// MemoRestart is the memo key of the new workflow's Restart.
	MemoRestart = "restart"
)

// Restart ties a workflow to the one that it replaced.
type Restart struct {
	// Count is 1 for a run's first restart.
	Count int `json:"count"`
	// Replaces is the Temporal run id of the execution that was terminated.
	Replaces string `json:"replaces"`
}
