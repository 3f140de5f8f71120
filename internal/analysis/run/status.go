package run

import (
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// Stamp returns a time as status holds it: in UTC and whole seconds.
func Stamp(t time.Time) *metav1.Time { return &metav1.Time{Time: t.UTC().Truncate(time.Second)} }

// Last returns a result's latest measurement, or nil.
func Last(result *v1alpha1.MetricResult) *v1alpha1.Measurement {
	if result == nil || len(result.Measurements) == 0 {
		return nil
	}
	return &result.Measurements[len(result.Measurements)-1]
}

// InFlight returns a result's unfinished measurement, or nil.
func InFlight(result *v1alpha1.MetricResult) *v1alpha1.Measurement {
	if last := Last(result); last != nil && last.FinishedAt == nil {
		return last
	}
	return nil
}

// Undecided reports whether a measurement only waited for more data.
func Undecided(m *v1alpha1.Measurement) bool {
	_, marked := m.Metadata[plan.KeyUndecided]
	return marked && m.Phase == v1alpha1.PhaseInconclusive
}

// Digest tells one status from the next. It reads only fields that every version of the CRD keeps.
func Digest(status v1alpha1.AnalysisRunStatus) string {
	seconds := func(t *metav1.Time) int64 {
		if t.IsZero() {
			return 0
		}
		return t.Unix()
	}
	text := fmt.Append(nil, status.Phase, seconds(status.StartedAt))
	for i := range status.MetricResults {
		result := &status.MetricResults[i]
		text = fmt.Append(text, result.Name, result.Phase, result.Count, result.Error)
		if last := Last(result); last != nil {
			text = fmt.Append(text, last.Phase, seconds(last.StartedAt), seconds(last.ResumeAt))
		}
	}
	hash := fnv.New64a()
	hash.Write(text)
	return strconv.FormatUint(hash.Sum64(), 36)
}

// Close ends a run from its status alone, when there is no plan or no workflow to go on with.
// Unfinished metrics end Inconclusive.
func Close(status v1alpha1.AnalysisRunStatus, phase v1alpha1.Phase, message string, now time.Time) v1alpha1.AnalysisRunStatus {
	status = *status.DeepCopy()
	status.Phase, status.Message, status.CompletedAt = phase, plaintext.Cut(message, plan.MaxMessage), Stamp(now)
	if status.StartedAt == nil {
		status.StartedAt = Stamp(now)
	}
	for i := range status.MetricResults {
		result := &status.MetricResults[i]
		if m := InFlight(result); m != nil {
			m.Phase, m.Message, m.FinishedAt, m.ResumeAt = v1alpha1.PhaseInconclusive, MessageTerminated, Stamp(now), nil
			result.Count++
			result.Inconclusive++
		}
		if !result.Phase.Final() {
			result.Phase = v1alpha1.PhaseInconclusive
		}
	}
	summarize(&status)
	return status
}

// summarize counts the final results by phase. It leaves each summary's count of all metrics.
func summarize(status *v1alpha1.AnalysisRunStatus) {
	live, dry := v1alpha1.RunSummary{Count: status.RunSummary.Count}, v1alpha1.RunSummary{}
	if status.DryRunSummary != nil {
		dry.Count = status.DryRunSummary.Count
	}
	for i := range status.MetricResults {
		summary := &live
		if status.MetricResults[i].DryRun {
			summary = &dry
		}
		switch status.MetricResults[i].Phase {
		case v1alpha1.PhaseSuccessful:
			summary.Successful++
		case v1alpha1.PhaseFailed:
			summary.Failed++
		case v1alpha1.PhaseInconclusive:
			summary.Inconclusive++
		case v1alpha1.PhaseError:
			summary.Error++
		case v1alpha1.PhasePending, v1alpha1.PhaseRunning:
		}
	}
	status.RunSummary, status.DryRunSummary = live, &dry
}

// VerdictEvents are the Events of a run that has just ended.
func VerdictEvents(status v1alpha1.AnalysisRunStatus) []Event {
	events := []Event{phaseEvent("AnalysisRun", "Analysis", status.Phase)}
	if status.Phase != v1alpha1.PhaseSuccessful || strings.HasPrefix(status.Message, waivedPrefix) {
		return events
	}
	for i := range status.MetricResults {
		if status.MetricResults[i].Count > 0 {
			return events
		}
	}
	return append(events, Event{Warning: true, Reason: "NoMeasurements",
		Message: "The run ended Successful with no measurement, so it vouches for nothing. Set assay.minSuccesses to demand evidence."})
}

func phaseEvent(reason, subject string, phase v1alpha1.Phase) Event {
	return Event{
		Warning: phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseError,
		Reason:  reason + string(phase),
		Message: fmt.Sprintf("%s Completed. Result: %s", subject, phase),
	}
}

// Expiry returns when a finished run is to be deleted, if ever.
func Expiry(ttl *v1alpha1.TTLStrategy, status v1alpha1.AnalysisRunStatus) (time.Time, bool) {
	if ttl == nil || !status.Phase.Final() || status.CompletedAt == nil {
		return time.Time{}, false
	}
	seconds := ttl.SecondsAfterCompletion
	if status.Phase == v1alpha1.PhaseSuccessful && ttl.SecondsAfterSuccess != nil {
		seconds = ttl.SecondsAfterSuccess
	}
	if status.Phase == v1alpha1.PhaseFailed && ttl.SecondsAfterFailure != nil {
		seconds = ttl.SecondsAfterFailure
	}
	if seconds == nil {
		return time.Time{}, false
	}
	// completedAt is rounded down, and more than the given seconds must pass.
	return status.CompletedAt.Add((time.Duration(*seconds) + 1) * time.Second), true
}
