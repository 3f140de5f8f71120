package history

import (
	"cmp"
	"fmt"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

// ledger builds up a run from its history events, in order and across continue-as-new.
type ledger struct {
	reader     *Reader
	workflowID string

	run   contract.RunRef
	plan  plan.Plan
	audit contract.Audit
	page  string
	// began is when the first execution that was read did.
	began time.Time
	// status is the last one that the history holds, and since is what followed it.
	status   v1alpha1.AnalysisRunStatus
	since    []happening
	measured map[string]series
	logs     logBudget
	// scheduled names the activities under way, by the id of the event that scheduled them.
	scheduled map[int64]string
	// earlierBranch reads the branch that this one replaced. It is nil where that is not needed.
	earlierBranch func() *ledger

	tasks taskLog

	skippedStart, wasReset, closed, terminated bool
}

func (r *Reader) newLedger(workflowID string) *ledger {
	return &ledger{reader: r, workflowID: workflowID, measured: map[string]series{}, scheduled: map[int64]string{}}
}

// The Go SDK records a local activity as a marker with these names.
const (
	localActivityMarker = "LocalActivity"
	markerData          = "data"
	markerResult        = "result"
)

func (l *ledger) apply(event *historypb.HistoryEvent) error {
	l.tasks.apply(event, l.reader.Failures)
	at := event.GetEventTime().AsTime()
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
		signal := event.GetWorkflowExecutionSignaledEventAttributes()
		if name := signal.GetSignalName(); name == contract.SignalApprove || name == contract.SignalReject {
			var d contract.Decision
			if l.decode(signal.GetInput(), &d) == nil { // anyone can send a malformed signal
				answer := run.Answer{Metric: d.Metric, Approved: name == contract.SignalApprove, By: d.By, Reason: d.Reason}
				l.since = append(l.since, happening{at: at, answer: &answer})
			}
		}
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
		return l.start(event)
	case enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED:
		return l.readAudit(event.GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo())
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED:
		cause := event.GetWorkflowTaskFailedEventAttributes().GetCause()
		l.wasReset = l.wasReset || cause == enumspb.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		scheduled := event.GetActivityTaskScheduledEventAttributes()
		l.scheduled[event.GetEventId()] = scheduled.GetActivityType().GetName()
		if scheduled.GetActivityType().GetName() == contract.ActivityPublish {
			var publication contract.Publication
			err := l.decode(scheduled.GetInput(), &publication)
			l.adopt(publication.Status)
			return err
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED:
		// A wait that was given up may still answer, such as that its Job was deleted. The workflow ignores that.
		if id := event.GetActivityTaskCancelRequestedEventAttributes().GetScheduledEventId(); l.scheduled[id] == contract.ActivityResume {
			delete(l.scheduled, id)
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		completed := event.GetActivityTaskCompletedEventAttributes()
		activity := l.scheduled[completed.GetScheduledEventId()]
		delete(l.scheduled, completed.GetScheduledEventId())
		return l.complete(activity, completed.GetResult(), at)
	case enumspb.EVENT_TYPE_MARKER_RECORDED:
		marker := event.GetMarkerRecordedEventAttributes()
		if marker.GetMarkerName() != localActivityMarker || marker.GetFailure() != nil {
			return nil
		}
		var data struct{ ActivityType string }
		if err := l.decode(marker.GetDetails()[markerData], &data); err != nil {
			return err
		}
		return l.complete(data.ActivityType, marker.GetDetails()[markerResult], at)
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED,
		enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED,
		enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
		status, err := l.verdict(event)
		l.adopt(status)
		l.closed, l.terminated = true, event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED
		return err
	default:
	}
	return nil
}

func (l *ledger) start(event *historypb.HistoryEvent) error {
	started := event.GetWorkflowExecutionStartedEventAttributes()
	if name := started.GetWorkflowType().GetName(); name != contract.WorkflowAnalysis {
		return fmt.Errorf("it is of type %q, not %s", name, contract.WorkflowAnalysis)
	}
	var input contract.Input
	if err := l.decode(started.GetInput(), &input); err != nil {
		return err
	}
	l.run, l.began = input.Run, cmp.Or(l.began, event.GetEventTime().AsTime())
	l.audit = input.Audit
	clear(l.scheduled)
	if input.Checkpoint != nil {
		l.plan, input.Status = input.Checkpoint.Plan, input.Checkpoint.State.Status
		for _, result := range input.Status.MetricResults {
			// If the earlier executions were not read, only the counters can number what they measured.
			if len(l.measured[result.Name]) == 0 && len(result.Measurements) > 0 && result.Measurements[0].FinishedAt != nil {
				l.measured[result.Name] = keptBy(&result)
			}
		}
	}
	if input.Status.StartedAt == nil {
		input.Status.StartedAt = run.Stamp(event.GetEventTime().AsTime())
	}
	l.adopt(input.Status)
	return nil
}

func (l *ledger) complete(activity string, result *commonpb.Payloads, at time.Time) error {
	switch activity {
	case contract.ActivityPrepare:
		var prepared contract.Prepared
		err := l.decode(result, &prepared)
		l.prepare(prepared, at)
		return err
	case contract.ActivityPublish:
		var receipt contract.Receipt
		err := l.decode(result, &receipt)
		l.page = cmp.Or(receipt.Page, l.page)
		if l.wasReset && receipt.Result == contract.Settled && !run.Overridden(receipt.Status) {
			// The run had ended before the reset, so its verdict is the earlier branch's.
			l.inherit(receipt.Status)
		}
		return err
	case contract.ActivityReadAnswers:
		var answers []run.Answer
		err := l.decode(result, &answers)
		for _, answer := range answers {
			l.since = append(l.since, happening{at: at, answer: &answer})
		}
		return err
	case contract.ActivityMeasure, contract.ActivityMeasureQuickly, contract.ActivityResume, contract.ActivityStop:
		var outcome run.Outcome
		if err := l.decode(result, &outcome); err != nil || outcome.Measurement == nil {
			return err
		}
		l.measured[outcome.Metric] = l.measured[outcome.Metric].add(outcome, l.logs.keep(outcome.JobLog))
		outcome.JobLog = nil
		l.since = append(l.since, happening{at: at, outcome: &outcome})
	}
	return nil
}

// prepare takes in the plan, and the status that the workflow goes on from.
func (l *ledger) prepare(prepared contract.Prepared, at time.Time) {
	status := l.status
	if l.run.Origin == contract.Cluster && len(prepared.Object.Status.MetricResults) > 0 {
		status = prepared.Object.Status
		status.StartedAt = cmp.Or(status.StartedAt, l.status.StartedAt)
	}
	if len(l.plan.Metrics) == 0 && len(status.MetricResults) > 0 {
		l.inherit(status)
	}
	if len(prepared.Plan.Metrics) > 0 {
		l.plan = prepared.Plan
	}
	l.adopt(status)
	l.since = append(l.since, happening{at: at})
}

// inherit takes from the earlier branch the measurements that a status has counted. Those that
// came after it count for nothing, and the workflow takes them again.
func (l *ledger) inherit(status v1alpha1.AnalysisRunStatus) {
	if l.earlierBranch == nil {
		return
	}
	earlier := l.earlierBranch()
	if earlier == nil {
		return
	}
	if len(l.plan.Metrics) == 0 {
		l.plan = earlier.plan
	}
	for _, result := range status.MetricResults {
		l.measured[result.Name] = earlier.measured[result.Name].countedBy(&result)
	}
}

func (l *ledger) adopt(status v1alpha1.AnalysisRunStatus) {
	l.status, l.since = status, nil
	for _, result := range status.MetricResults {
		l.measured[result.Name] = l.measured[result.Name].merge(&result)
	}
}

// verdict reads the event that closed the workflow. One that was ended from outside left no status.
func (l *ledger) verdict(event *historypb.HistoryEvent) (v1alpha1.AnalysisRunStatus, error) {
	var status v1alpha1.AnalysisRunStatus
	var err error
	phase, message := v1alpha1.PhaseInconclusive, "The workflow ended without a verdict"
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
		err = l.decode(event.GetWorkflowExecutionCompletedEventAttributes().GetResult(), &status)
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		var crash error
		status, crash = runs.Verdict(status, l.reader.Failures.FailureToError(event.GetWorkflowExecutionFailedEventAttributes().GetFailure()))
		if crash != nil {
			phase, message = v1alpha1.PhaseError, "The workflow failed: "+crash.Error()
		}
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED:
		message = "The workflow was cancelled in Temporal"
		err = l.decode(event.GetWorkflowExecutionCanceledEventAttributes().GetDetails(), &status)
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		message = "The workflow was terminated in Temporal: " + cmp.Or(event.GetWorkflowExecutionTerminatedEventAttributes().GetReason(), "no reason given")
	default:
		message = "The workflow timed out in Temporal"
	}
	switch at := event.GetEventTime().AsTime(); {
	case !status.Phase.Final():
		status = run.Close(l.caughtUp(), phase, message, at)
	case status.CompletedAt == nil:
		// Release 0.1.0 did not mark a status that was patched by hand. Its own all have an end.
		status = run.MarkOverridden(status, at)
	}
	return status, err
}

// caughtUp is the status as far as the history alone can tell it.
func (l *ledger) caughtUp() v1alpha1.AnalysisRunStatus {
	if l.status.Phase.Final() || len(l.plan.Metrics) == 0 {
		return l.status
	}
	return replay(l.plan, l.status, l.since)
}

// record joins the history with a status: the workflow's own answer, or else caughtUp.
func (l *ledger) record(status v1alpha1.AnalysisRunStatus) *Record {
	record := assemble(l.run, l.plan, status, l.measured)
	record.WorkflowID, record.Recent, record.Page = l.workflowID, l.skippedStart, webLink(l.page)
	record.Link = runs.Link(l.reader.UIURL, l.reader.Namespace, l.workflowID)
	record.StartedAt = l.exactly(record.StartedAt)
	record.setAudit(l.audit)
	record.checkAnswers()
	return record
}

// exactly gives a run's start the fractions of a second that a status lacks, which order runs
// that follow each other closely.
func (l *ledger) exactly(start time.Time) time.Time {
	if gap := start.Sub(l.began); start.IsZero() || gap.Abs() < time.Second {
		return l.began
	}
	return start
}

func (l *ledger) decode(payloads *commonpb.Payloads, into any) error {
	if err := l.reader.Converter.FromPayloads(payloads, into); err != nil {
		return undecodable(err)
	}
	return nil
}

func undecodable(err error) error {
	return fmt.Errorf("%w; if payloads are encrypted, pass their keys with --temporal-key-files", err)
}
