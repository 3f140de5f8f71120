// Package contract declares what crosses Temporal: names and payloads. Stored histories hold
// them, so a change here must still read what earlier versions wrote. It holds no rules.
package contract

// WorkflowAnalysis takes an Input. It completes with the final status if that is Successful.
// Any other verdict fails it with an application error of type FailurePrefix + phase, whose
// details hold the status, so that the Temporal UI's list tells the two apart.
const (
	WorkflowAnalysis = "AnalysisRun"
	FailurePrefix    = "Analysis"
)

// WorkflowShadow takes an Input, and compares its own verdict with Argo's. SignalArgoVerdict gives it
// the rollout.Comparison that Argo's verdict begins.
const (
	WorkflowShadow    = "ShadowRun"
	SignalArgoVerdict = "argo-verdict"
)

// Signals of the analysis workflow.
const (
	// SignalTerminate has the meaning of spec.terminate. For a run with a cluster object it counts
	// only if that object has the field set.
	SignalTerminate = "terminate"
	// SignalApprove and SignalReject take an optional Decision.
	SignalApprove = "approve"
	SignalReject  = "reject"
	// SignalPublish makes the workflow write its status, and so learn what became of its object.
	SignalPublish = "publish"
	// SignalReleaseReady tells a run that only it keeps its release from full traffic, or its Experiment from ending.
	SignalReleaseReady = "release-ready"
)

// QueryStatus returns the AnalysisRunStatus so far.
const QueryStatus = "status"

// Activities. All but those marked may also run as local activities, under the same name.
const (
	// ActivityPrepare takes a Preparation and returns a Prepared.
	ActivityPrepare = "Prepare"
	// ActivityMeasure, ActivityResume and ActivityStop take a MeasurementRequest and return a run.Outcome.
	// They are never local.
	ActivityMeasure = "Measure"
	ActivityResume  = "ResumeMeasurement"
	ActivityStop    = "StopMeasurement"
	// ActivityMeasureQuickly is ActivityMeasure as a local activity. An empty Outcome means
	// that it overran. Under Rules1 it also reports a success as routine progress.
	ActivityMeasureQuickly = "MeasureQuickly"
	// ActivityCleanUp takes a CleanUp.
	ActivityCleanUp = "CleanUp"
	// ActivityPublish takes a Publication and returns a Receipt.
	ActivityPublish = "PublishStatus"
	// ActivityNoteProgress takes a Progress. It is always local.
	ActivityNoteProgress = "NoteProgress"
	// ActivityObserve takes a Run and returns an Observation.
	ActivityObserve = "ObserveRun"
)

// Search attributes, all of type Keyword. Everything works without them.
const (
	AttributeNamespace = "AssayNamespace"
	AttributeRun       = "AssayRun"
	AttributeRollout   = "AssayRollout"
	AttributePhase     = "AssayPhase"
)

// MemoRun is the memo key of the workflow's Run.
const MemoRun = "run"

// Annotations that assay keeps on an AnalysisRun.
const (
	AnnotationWorkflowID  = "assay/workflow-id"
	AnnotationWorkflowURL = "assay/workflow-url"
	// AnnotationSequence orders status writes.
	AnnotationSequence = "assay/sequence"
	// AnnotationDigest is a digest of the last status that assay wrote, to tell it from another engine's.
	AnnotationDigest = "assay/status-digest"
	// AnnotationRules is the version of the rules that the run follows. Release 0.1.0 wrote none.
	AnnotationRules = "assay/rules-version"
	// AnnotationNextMeasurement is when the run's status should next show a measurement, in RFC 3339.
	// It is empty if none is due.
	AnnotationNextMeasurement = "assay/next-measurement"
	// AnnotationFieldArgs pins the values that fieldRef args had at the start, as a JSON object.
	AnnotationFieldArgs = "assay/field-args"
)
