package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// Metadata keys of an approval's measurement. Its finishedAt says when it was decided.
const (
	KeyPrompt    = "assay/prompt"
	KeyDecidedBy = "assay/decided-by"
	KeyReason    = "assay/reason"
	// KeyAccepts holds the setting assay.approvals while the approval waits. Release 0.1.0 wrote none.
	KeyAccepts = "assay/accepts"
	// KeyVerified is "true" if Kubernetes authenticated and authorized whoever decided.
	KeyVerified = "assay/verified"
)

const (
	acceptsAny      = "any"
	acceptsVerified = "verified"

	reasonAnswerIgnored = "AnswerIgnored"
)

// Question is an approval as its measurement shows it.
type Question struct {
	Metric  string    `json:"metric"`
	Prompt  string    `json:"prompt"`
	AskedAt time.Time `json:"askedAt"`
	// VerifiedOnly says that any other answer is ignored.
	VerifiedOnly bool `json:"verifiedOnly,omitempty"`
	// SignalsOnly marks a waiting approval of release 0.1.0, whose workflow reads no answer from its object.
	SignalsOnly bool `json:"signalsOnly,omitempty"`
}

// QuestionOf returns what a measurement asked, if it is an approval's.
func QuestionOf(metric string, m *v1alpha1.Measurement) (Question, bool) {
	if m == nil || m.StartedAt == nil || m.Metadata[KeyPrompt] == "" {
		return Question{}, false
	}
	return Question{
		Metric: metric, Prompt: m.Metadata[KeyPrompt], AskedAt: m.StartedAt.UTC(),
		VerifiedOnly: m.Metadata[KeyAccepts] == acceptsVerified, SignalsOnly: m.Metadata[KeyAccepts] == "",
	}, true
}

// Waiting returns the approvals that an open run waits for.
func Waiting(status v1alpha1.AnalysisRunStatus) []Question {
	var waiting []Question
	for i := range status.MetricResults {
		result := &status.MetricResults[i]
		if question, asked := QuestionOf(result.Name, InFlight(result)); asked && !status.Phase.Final() {
			waiting = append(waiting, question)
		}
	}
	return waiting
}

// IsVerified reports whether a measurement records a verified answer.
func IsVerified(m *v1alpha1.Measurement) bool { return m.Metadata[KeyVerified] == "true" }

// Answer is a person's decision. An approval needs no Metric while only one is waiting.
type Answer struct {
	Metric     string
	Approved   bool
	By, Reason string
	// Verified says that the API server let By write the answer. It is never taken from a signal.
	Verified bool
}

// Name is By as the status records it.
func (a Answer) Name() string {
	return plaintext.Cut(plaintext.OneLine(cmp.Or(a.By, "an unnamed sender of the signal")), 256)
}

// stepApproval asks, or stops waiting. An approval needs no I/O, so it is never a task.
func (r *Run) stepApproval(m *metricRun, now time.Time) {
	halted := r.state.Ending || m.Overdue != ""
	current := InFlight(m.result())
	switch at, ready := r.nextStart(m); {
	case current == nil && ready && !halted && !at.After(now):
		r.ask(m, now)
	case current == nil:
	case halted:
		r.store(m, stopped(*current), Outcome{At: now}, now)
	case timedOut(current, now):
		expired := *current
		expired.Phase, expired.Message = v1alpha1.PhaseInconclusive, fmt.Sprintf("nobody decided within the timeout (%s)", m.Approval.Timeout)
		r.store(m, expired, Outcome{At: now}, now)
	}
}

func timedOut(waiting *v1alpha1.Measurement, now time.Time) bool {
	return waiting.ResumeAt != nil && !now.Before(waiting.ResumeAt.Time)
}

func (r *Run) ask(m *metricRun, now time.Time) {
	prompt := cmp.Or(m.Approval.Prompt, "Go on with the release?")
	waiting := v1alpha1.Measurement{
		Phase: v1alpha1.PhaseRunning, Message: "waiting for approval: " + prompt, Metadata: map[string]string{KeyPrompt: prompt},
	}
	if m.Settings.VerifiedApprovals {
		waiting.Metadata[KeyAccepts] = acceptsVerified
	} else if m.Rules.AtLeast(plan.Rules3) {
		waiting.Metadata[KeyAccepts] = acceptsAny
	}
	if m.Approval.Timeout > 0 {
		waiting.ResumeAt = Stamp(now.Add(m.Approval.Timeout + time.Second - 1)) // rounded up, so never early
	}
	m.showIgnoredAnswer(&waiting)
	r.store(m, waiting, Outcome{At: now}, now)
	r.news.Events = append(r.news.Events, Event{Reason: "ApprovalRequested",
		Message: fmt.Sprintf("Metric '%s' waits for assay approve or assay reject: %s", m.Name(), prompt)})
}

// Decide answers a waiting approval. An answer that comes before the question is not kept. A
// rejection that names no metric is for every approval that waits.
func (r *Run) Decide(answer Answer, now time.Time) error {
	waiting := r.approvals(func(m *metricRun) bool {
		return InFlight(m.result()) != nil && (answer.Metric == "" || answer.Metric == m.Name())
	})
	if len(waiting) == 0 {
		return r.Ignore(answer, errors.New("no such approval is waiting"))
	}
	if len(waiting) > 1 && (answer.Approved || !r.plan.Rules.AtLeast(plan.Rules4)) {
		return r.Ignore(answer, fmt.Errorf("%d approvals are waiting; name the metric", len(waiting)))
	}
	var ignored []error
	for _, m := range waiting {
		answer.Metric = m.Name()
		ignored = append(ignored, r.decide(m, answer, now))
	}
	return errors.Join(ignored...)
}

func (r *Run) approvals(wanted func(*metricRun) bool) []*metricRun {
	return slices.DeleteFunc(slices.Clone(r.metrics), func(m *metricRun) bool { return m.Kind != plan.KindApproval || !wanted(m) })
}

// Ignore shows on the run that an answer had no effect, since a signal's sender is told nothing. It returns the cause.
func (r *Run) Ignore(answer Answer, cause error) error {
	if !r.plan.Rules.AtLeast(plan.Rules4) || r.Done() {
		return cause
	}
	notice := "A rejection"
	if answer.Approved {
		notice = "An approval"
	}
	if answer.Metric != "" {
		notice += fmt.Sprintf(" of %q", plaintext.Cut(answer.Metric, 256))
	}
	notice += fmt.Sprintf(" in the name of %s was ignored: %s", answer.Name(), plaintext.Cut(cause.Error(), 256))
	r.news.Events = append(r.news.Events, Event{Warning: true, Reason: reasonAnswerIgnored, Message: notice})
	r.changed(true)
	concerned := r.approvals(func(m *metricRun) bool { return m.Name() == answer.Metric })
	if len(concerned) == 0 {
		concerned = r.approvals(func(*metricRun) bool { return true })
	}
	for _, m := range concerned {
		m.IgnoredAnswer = notice
		if result := m.result(); result != nil && len(result.Measurements) > 0 {
			m.showIgnoredAnswer(&result.Measurements[len(result.Measurements)-1])
			r.grow(len(notice))
		}
	}
	return cause
}

func (m *metricRun) showIgnoredAnswer(measurement *v1alpha1.Measurement) {
	if m.IgnoredAnswer != "" {
		measurement.Metadata = plan.WithMetadata(measurement.Metadata, plan.KeyWarning, m.IgnoredAnswer)
	}
}

func (r *Run) decide(m *metricRun, answer Answer, now time.Time) error {
	if m.Settings.VerifiedApprovals && !answer.Verified {
		if !m.Rules.AtLeast(plan.Rules4) {
			r.news.Urgent = true // Events go out with a status write
			r.news.Events = append(r.news.Events, Event{Warning: true, Reason: reasonAnswerIgnored, Message: fmt.Sprintf(
				"Metric '%s' ignored an answer in the name of %s, because it is not verified and assay.approvals is verified", m.Name(), answer.Name())})
		}
		return r.Ignore(answer, errors.New("it is not verified and assay.approvals is verified"))
	}
	decided := *InFlight(m.result())
	deadline, bounded := r.deadline(m)
	if answer.Approved && (r.state.Ending || timedOut(&decided, now) || (bounded && !now.Before(deadline))) {
		return r.Ignore(answer, errors.New("it came too late"))
	}
	by, reason := answer.Name(), plaintext.Cut(answer.Reason, plan.MaxMessage/2)
	verb := "rejected"
	if decided.Phase = v1alpha1.PhaseFailed; answer.Approved {
		decided.Phase, verb = v1alpha1.PhaseSuccessful, "approved"
	}
	decided.Value, decided.Message = `"`+verb+`"`, verb+" by "+by
	decided.Metadata = map[string]string{KeyPrompt: decided.Metadata[KeyPrompt], KeyDecidedBy: by}
	if m.Rules.AtLeast(plan.Rules3) {
		decided.Metadata[KeyVerified] = strconv.FormatBool(answer.Verified)
	}
	if reason != "" {
		decided.Message += ": " + reason
		decided.Metadata[KeyReason] = reason
	}
	m.showIgnoredAnswer(&decided)
	r.store(m, decided, Outcome{At: now}, now)
	return nil
}

// AnswerRecord is a decided approval, as an audit lists it.
type AnswerRecord struct {
	Metric   string    `json:"metric"`
	Approved bool      `json:"approved"`
	By       string    `json:"by"`
	Verified bool      `json:"verified"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason,omitempty"`
}

// Answers returns the approvals that a status shows as decided. Each reason is cut to 256 bytes.
// A plugin or a Job can write the same metadata, so the plan says which metrics are approvals.
func Answers(status v1alpha1.AnalysisRunStatus, planned *plan.Plan) []AnswerRecord {
	var records []AnswerRecord
	for i := range status.MetricResults {
		result := &status.MetricResults[i]
		isApproval := func(m plan.MetricPlan) bool { return m.Name() == result.Name && m.Kind == plan.KindApproval }
		if m := Last(result); m != nil && m.FinishedAt != nil && m.Metadata[KeyDecidedBy] != "" && slices.ContainsFunc(planned.Metrics, isApproval) {
			records = append(records, AnswerRecord{
				Metric: result.Name, Approved: m.Phase == v1alpha1.PhaseSuccessful, By: m.Metadata[KeyDecidedBy], Verified: IsVerified(m),
				At: m.FinishedAt.UTC(), Reason: plaintext.Cut(m.Metadata[KeyReason], 256),
			})
		}
	}
	return records
}
