package starter

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/starter/internal/cached"
)

// written is a run that its workflow has written to, with that sequence number.
func written(uid, sequence string) *cached.AnalysisRun {
	entry := &cached.AnalysisRun{}
	entry.UID = types.UID(uid)
	entry.Annotations = map[string]string{contract.AnnotationWorkflowID: "ns/name/" + uid, contract.AnnotationSequence: sequence}
	return entry
}

func TestWhichEndsAreAnnounced(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, test := range map[string]struct {
		change func(*cached.AnalysisRun)
		want   bool
	}{
		"a recent verdict":      {func(*cached.AnalysisRun) {}, true},
		"an old one":            {func(r *cached.AnalysisRun) { r.Status.CompletedAt.Time = now.Add(-time.Hour) }, false},
		"someone else's":        {func(r *cached.AnalysisRun) { r.ForeignVerdict = true }, false},
		"one with no workflow":  {func(r *cached.AnalysisRun) { r.Annotations = nil }, false},
		"one with no timestamp": {func(r *cached.AnalysisRun) { r.Status.CompletedAt = nil }, false},
	} {
		entry := written("u", "1")
		entry.Status.CompletedAt = &metav1.Time{Time: now.Add(-time.Minute)}
		test.change(entry)
		assert.Equal(t, test.want, endNeedsAnnouncing(entry, now), name)
	}
}

func TestDescribeEnd(t *testing.T) {
	eventType, news := describeEnd(v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseSuccessful})
	assert.Equal(t, "Normal ended Successful", eventType+" "+news)
	eventType, news = describeEnd(v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseInconclusive, Message: strings.Repeat("x", 5000)})
	assert.Regexp(t, "^Warning ended Inconclusive: x{400,500}[^x]*$", eventType+" "+news)
}

func TestExplainEnd(t *testing.T) {
	type termination = historypb.WorkflowExecutionTerminatedEventAttributes
	for _, test := range []struct {
		status      enumspb.WorkflowExecutionStatus
		termination *termination
		want        string
	}{
		{enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, nil, "was terminated in Temporal"},
		{enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, &termination{Identity: "cli", Reason: "wrong cluster"}, "was terminated in Temporal by cli: wrong cluster"},
		{enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED, nil, "was cancelled in Temporal"},
		{enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT, nil, "ended in Temporal with no verdict"},
	} {
		assert.Equal(t, "The workflow "+test.want, explainEnd(test.status, test.termination, nil))
	}
}

func TestAStuckWorkflowIsRestartedThreeTimes(t *testing.T) {
	for restarts, again := range []bool{true, true, true, false, false} {
		assert.Equal(t, again, isRestart(stuckReason(restarts)), "after %d", restarts)
	}
}

func TestWhichRunsAreCheckedForAStuckWorkflow(t *testing.T) {
	now := time.Unix(100, 0)
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	finished, terminated := written("finished", "1"), written("terminated", "1")
	finished.Status.Phase, terminated.Spec.Terminate = v1alpha1.PhaseFailed, true
	early, late := written("early", "1"), written("late", "1")
	early.NextMeasurement, late.NextMeasurement = ago(2), ago(20)
	before := map[types.UID]*watchedRun{
		"early":      {entry: early},
		"late":       {entry: late},
		"busy":       {entry: written("busy", "1")},
		"finished":   {entry: written("finished", "1")},
		"deleted":    {entry: written("deleted", "1")},
		"waiting":    {entry: written("waiting", "1"), checkedAt: ago(31)},
		"terminated": {entry: terminated, checkedAt: ago(10)},
		"quiet":      {entry: written("quiet", "1"), checkedAt: ago(40)},
		"quieter":    {entry: written("quieter", "1"), checkedAt: ago(50)},
		"failing":    {entry: written("failing", "1"), checkedAt: ago(10), failing: true},
	}
	entries := []*cached.AnalysisRun{
		written("new", "1"), written("busy", "2"), finished, written("waiting", "1"), terminated, written("quiet", "1"), written("quieter", "1"), written("failing", "2"),
		early, late,
	}
	uids := func(due []*watchedRun) (uids []types.UID) {
		for _, watched := range due {
			uids = append(uids, watched.entry.UID)
		}
		return uids
	}
	after, due := dueForCheck(before, entries, now, 10)
	assert.Equal(t, []types.UID{"failing", "late", "quieter", "quiet", "terminated"}, uids(due))
	assert.Len(t, after, 9)
	_, due = dueForCheck(after, entries, now, 2)
	assert.Equal(t, []types.UID{"failing", "late"}, uids(due))
	_, due = dueForCheck(after, entries[:2], now.Add(30*time.Second), 10)
	assert.Empty(t, due, "a run that is measured every 30 s")
	_, due = dueForCheck(after, entries[:2], now.Add(40*time.Second), 10)
	assert.ElementsMatch(t, []types.UID{"new", "busy"}, uids(due))
}
