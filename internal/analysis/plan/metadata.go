package plan

import "maps"

// Keys of a measurement's metadata that more than one package reads.
const (
	// KeyUndecided marks an Inconclusive measurement that only waits for more data.
	KeyUndecided = "assay/undecided"
	// KeySkipped marks a Successful look of a verifying metric whose signals neither side has, such as
	// requests of a queue worker. Its value must not be empty.
	KeySkipped = "assay/skipped"
	// KeyJudged lists the signals that a look judged, with spaces between them, and KeyAgainst those that count most against the canary.
	KeyJudged  = "assay/judged"
	KeyAgainst = "assay/against"
	// KeyWarning says why a measurement may not mean what its template intends. It changes no phase.
	KeyWarning = "assay/warning"
	// KeyComparisons holds what the conditions compared. Read it with Judge.Comparisons.
	KeyComparisons = "assay/comparisons"
	// KeyChildWorkflow holds the id of the workflow that assay/workflow started.
	KeyChildWorkflow = "assay/child-workflow"

	// KeyJobName and KeyJobNamespace are Argo's own.
	KeyJobName      = "job-name"
	KeyJobNamespace = "job-namespace"
	// KeyJobTarget is absent for the default target.
	KeyJobTarget = "assay/job-target"
	// KeyJobStuck is the reason, in one word, why the Job could not go on.
	KeyJobStuck = "assay/job-stuck"
	KeyJobLog   = "assay/job-log"
	// KeyJobLogOmitted says why a failed Job has no KeyJobLog.
	KeyJobLogOmitted = "assay/job-log-omitted"
)

// locatorKeys say where a measurement's work runs. They hold no Secret. If one were shortened, or
// scrubbed because it happens to match a Secret's value, that work could not be found again.
var locatorKeys = map[string]bool{
	KeyJobName: true, KeyJobNamespace: true, KeyJobTarget: true, "canaryExecutionId": true, KeyChildWorkflow: true,
}

// WithMetadata returns a copy with one entry set. Earlier copies of a measurement share its map.
func WithMetadata(metadata map[string]string, key, value string) map[string]string {
	changed := make(map[string]string, len(metadata)+1)
	//workflowcheck:ignore the order does not show in a map
	maps.Copy(changed, metadata)
	changed[key] = value
	return changed
}

// MapMetadata returns a copy with every value changed, except those that say where the work runs.
func MapMetadata(metadata map[string]string, change func(string) string) map[string]string {
	if len(metadata) == 0 {
		return nil
	}
	changed := make(map[string]string, len(metadata))
	//workflowcheck:ignore the order does not show in a map
	for key, value := range metadata {
		if !locatorKeys[key] {
			value = change(value)
		}
		changed[key] = value
	}
	return changed
}
