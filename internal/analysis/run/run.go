// Package run answers what is due next and what the verdict is: the schedule, the counters, the
// limits and the status. It does no I/O and reads no clock.
//
// It executes inside workflows, whose histories must replay. So a change to what it decides from
// the same answers must depend on the plan's rules version.
package run

import (
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/jsonvalue"
)

// Run is the state machine of one analysis. Its driver calls Step for work, does that work, and
// hands each answer to Record, until Done. The time is always an argument.
type Run struct {
	plan    *plan.Plan
	state   State
	metrics []*metricRun
	byName  map[string]*metricRun
	news    News
	// size is never less than the status's size as JSON.
	size int
}

// metricRun joins a metric's plan, its memory and its place in the status.
type metricRun struct {
	*plan.MetricPlan
	*Memory
	status *v1alpha1.AnalysisRunStatus
	// position is the index of its result, or -1 before it has one.
	position int
	after    []*metricRun
	// followed says that another metric names this one in assay.after.
	followed bool
	// busy is the work under way, if any.
	busy       Op
	busySince  time.Time
	abandoning bool
}

// News is what has changed since the driver last asked.
type News struct {
	// Changed says that the status has changed, and Urgent that it must be written first and durably.
	Changed, Urgent bool
	Events          []Event
	Leftovers       []Leftover
}

// Leftover is what recorded measurements of a metric still hold outside the run.
type Leftover struct {
	Task     Task
	Recorded *v1alpha1.Measurement
	Trimmed  []v1alpha1.Measurement
}

// Resume starts a run from whatever status it has, which is empty for a new one.
func Resume(plan plan.Plan, status v1alpha1.AnalysisRunStatus, now time.Time) *Run {
	state := State{Status: *status.DeepCopy(), StartedAt: now, Memories: make([]Memory, len(plan.Metrics))}
	if status.StartedAt != nil {
		state.StartedAt = status.StartedAt.Time
	}
	r := Restore(plan, state)
	if r.Done() {
		return r
	}
	r.begin()
	for _, m := range r.metrics {
		m.recall()
		if m.result() == nil {
			continue
		}
		phase, reason := r.assess(m)
		switch {
		case !m.final() && phase.Final():
			r.conclude(m, phase, reason, time.Time{})
		case m.final():
			if phase == m.result().Phase {
				m.Reason = reason
			}
			r.endIfDecisive(m, time.Time{})
		}
	}
	if len(status.MetricResults) > 0 {
		r.news.Events = append(r.news.Events, Event{Reason: "AnalysisResumed",
			Message: "Going on from the run's status. Successful measurements that it did not show yet are repeated, and a comparison starts again."})
	}
	r.showVouch()
	r.grow(0)
	return r
}

// Restore goes on from a checkpoint. No work is under way in the result.
func Restore(plan plan.Plan, state State) *Run {
	r := &Run{plan: &plan, state: state, byName: map[string]*metricRun{}, size: jsonvalue.Size(state.Status)}
	for i := range plan.Metrics {
		m := &metricRun{MetricPlan: &plan.Metrics[i], Memory: &r.state.Memories[i], status: &r.state.Status}
		m.position = slices.IndexFunc(state.Status.MetricResults, func(result v1alpha1.MetricResult) bool { return result.Name == m.Name() })
		r.metrics, r.byName[m.Name()] = append(r.metrics, m), m
	}
	for _, m := range r.metrics {
		for _, name := range m.Settings.After {
			m.after, r.byName[name].followed = append(m.after, r.byName[name]), true
		}
	}
	return r
}

func (r *Run) begin() {
	status := &r.state.Status
	status.Phase, status.StartedAt = v1alpha1.PhaseRunning, Stamp(r.state.StartedAt)
	status.RunSummary, status.DryRunSummary = v1alpha1.RunSummary{}, &v1alpha1.RunSummary{}
	for _, m := range r.metrics {
		if m.DryRun {
			status.DryRunSummary.Count++
		} else {
			status.RunSummary.Count++
		}
	}
	summarize(status)
	r.changed(true)
}

// recall rebuilds as much of a metric's memory as its kept measurements allow.
func (m *metricRun) recall() {
	result := m.result()
	if result == nil {
		return
	}
	for i := range result.Measurements {
		if kept := &result.Measurements[i]; kept.FinishedAt != nil {
			m.remember(kept, kept.Value, kept.FinishedAt.Time)
		}
	}
	if result.Successful+result.Inconclusive == 0 {
		m.FailureStreak = result.Failed // also those that were trimmed
	}
}

// Plan returns the plan that the run follows.
func (r *Run) Plan() *plan.Plan { return r.plan }

// State returns a checkpoint. It shares memory with the run, so encode it before the run goes on.
func (r *Run) State() State { return r.state }

// Status returns a copy of the status so far.
func (r *Run) Status() v1alpha1.AnalysisRunStatus { return *r.state.Status.DeepCopy() }

// Done reports whether the run has its verdict.
func (r *Run) Done() bool { return r.state.Status.Phase.Final() }

// News brings the running run's message up to date, and returns what has changed since the last call.
func (r *Run) News() News {
	r.showVouch()
	news := r.news
	r.news = News{}
	return news
}

// Terminate is spec.terminate. Calls that were due by the given time still go out, so a run that
// was terminated before it was picked up passes the zero time.
func (r *Run) Terminate(at time.Time) {
	r.state.Terminated = true
	r.end(at)
}

// Force gives up all work and ends the run with this phase and message, unless a metric is worse.
func (r *Run) Force(phase v1alpha1.Phase, message string) {
	if r.state.Forced == nil {
		r.state.Forced = &Forced{Phase: phase, Message: message}
	}
	r.end(time.Time{})
}

func (r *Run) end(at time.Time) {
	if !r.state.Ending {
		r.state.Ending, r.state.EndingSince = true, at
	}
}

func (r *Run) changed(urgent bool) {
	r.news.Changed = true
	r.news.Urgent = r.news.Urgent || urgent
}

// result returns the metric's result, or nil. It is valid until another metric gets its first.
func (m *metricRun) result() *v1alpha1.MetricResult {
	if m.position < 0 {
		return nil
	}
	return &m.status.MetricResults[m.position]
}

// counters returns the result, or an empty one before the first measurement.
func (m *metricRun) counters() *v1alpha1.MetricResult {
	if result := m.result(); result != nil {
		return result
	}
	return &v1alpha1.MetricResult{}
}

func (m *metricRun) final() bool { return m.position >= 0 && m.result().Phase.Final() }

// MetricView is a metric's progress, for display. Result is nil before its first measurement,
// and must not be changed.
type MetricView struct {
	Plan   *plan.MetricPlan
	Result *v1alpha1.MetricResult
	// Busy says that it is being measured. Otherwise Next is its next measurement, if one is set.
	Busy bool
	Next time.Time
}

// Metrics returns each metric's progress, in spec order.
func (r *Run) Metrics() []MetricView {
	views := make([]MetricView, len(r.metrics))
	for i, m := range r.metrics {
		views[i] = MetricView{Plan: m.MetricPlan, Result: m.result(), Busy: m.busy != "" || InFlight(m.result()) != nil}
		if !m.final() && !views[i].Busy && !r.state.Ending {
			views[i].Next, _ = r.nextStart(m)
		}
	}
	return views
}
