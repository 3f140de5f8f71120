package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// Vouch is a running run's answer to "may the release go out now?". A step's end, the hold and the
// search for stalled runs all read it. The status's message holds Lacking and Until.
type Vouch struct {
	// Lacking says why the run does not vouch for the release. It is empty if it does.
	Lacking string
	// Until is when the run needs a last look to go on vouching. It is zero if nothing verifies the release.
	Until time.Time
	// NextMeasurement is when a metric that counts is next due, or has been due since. It is zero
	// while all of them wait for something else, such as a Job or a person.
	NextMeasurement time.Time
}

// Vouch returns the run's answer as it stands.
func (r *Run) Vouch() Vouch {
	var vouch Vouch
	var lacks []string
	for _, m := range r.metrics {
		if m.DryRun {
			continue
		}
		if lack := r.lack(m); lack != "" {
			lacks = append(lacks, fmt.Sprintf("metric %q %s", m.Name(), lack))
		}
		if m.needsLastLook() {
			vouch.Until = soonest(vouch.Until, m.freshUntil())
		}
		if at, ready := r.nextDue(m); ready && !m.final() && InFlight(m.result()) == nil && !r.state.Ending {
			vouch.NextMeasurement = soonest(vouch.NextMeasurement, at)
		}
	}
	switch {
	case len(lacks) > 0 || !r.plan.Rules.AtLeast(plan.Rules4):
	case r.allSkipped():
		lacks = []string{messageAllSkipped}
	case r.state.Forced != nil:
		lacks = []string{"the run is ending " + string(r.state.Forced.Phase)}
	}
	if vouch.Lacking = strings.Join(lacks, "; "); vouch.Lacking != "" {
		vouch.Until = time.Time{}
	}
	return vouch
}

// soonest takes a zero a for never.
func soonest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// demanded is how many successes the metric needs before the run vouches. By default that is one,
// where a release would otherwise go on without the run's verdict.
func (r *Run) demanded(m *metricRun) int32 {
	if m.NeedsSuccess() && (r.plan.Background || r.plan.Experiment) {
		return max(m.Settings.MinSuccesses, 1)
	}
	return m.Settings.MinSuccesses
}

// lack says what keeps a metric from vouching, or returns "".
func (r *Run) lack(m *metricRun) string {
	rules4 := m.Rules.AtLeast(plan.Rules4)
	demands := m.Decisive() || r.demanded(m) > 0
	switch {
	case m.spoilsRun() && (demands || rules4):
		// The run may take a moment to end. The hold must not lift before its verdict.
		return "ended " + string(m.result().Phase)
	case m.final() || !demands || m.Waived != "":
		return ""
	case m.Kind == plan.KindApproval:
		return "needs an approval"
	case !rules4:
		return r.shortfall(m)
	}
	shortfall, trouble := r.shortfall(m), r.trouble(m)
	switch {
	case trouble == "":
		return shortfall
	case shortfall == "":
		return trouble
	default:
		return shortfall + ", and " + trouble
	}
}

// shortfall says which part of the demanded evidence the metric has yet to gather.
func (r *Run) shortfall(m *metricRun) string {
	result := m.counters()
	switch {
	case m.Decisive() && !r.watchesAfterPass(m):
		return "has no verdict yet"
	case m.skipped() && !r.allSkipped():
		return ""
	case result.Successful < m.Settings.MinSuccesses:
		return fmt.Sprintf("has %d of %d successful measurements (assay.minSuccesses)", result.Successful, m.Settings.MinSuccesses)
	case !m.Rules.AtLeast(plan.Rules4) || m.Decisive():
		return ""
	case result.Successful == 0:
		return fmt.Sprintf("has no successful measurement yet (%s)", m.wayBack())
	case result.ConsecutiveSuccess < m.Limits.ConsecutiveSuccess:
		return fmt.Sprintf("has %d of %d successes in a row (consecutiveSuccessLimit)", result.ConsecutiveSuccess, m.Limits.ConsecutiveSuccess)
	case result.Count < m.Count && m.Kind.Verifies():
		return fmt.Sprintf("has %d of %d measurements (count)", result.Count, m.Count)
	case result.Count < m.Count && r.plan.Experiment:
		return fmt.Sprintf("has %d of %d measurements (%s)", result.Count, m.Count, m.wayBack())
	default:
		return ""
	}
}

// wayBack names the setting that restores Argo's result.
func (m *metricRun) wayBack() string {
	return fmt.Sprintf(`to go on regardless, as Argo does, set assay.minSuccesses.%s to "0"`, m.Name())
}

// trouble says why the metric's latest try is no success, in that measurement's own words.
func (r *Run) trouble(m *metricRun) string {
	quoting := func(state, message string) string {
		if message == "" {
			return state
		}
		// The API server drops a denial's text if it has a line break.
		return state + ": " + plaintext.Cut(plaintext.OneLine(message), plan.MaxMessage/5)
	}
	result := m.counters()
	latest := latestFinished(result)
	switch current := InFlight(result); {
	case m.Delay != "":
		return quoting("is delayed", m.Delay)
	case latest != nil && Undecided(latest):
		return quoting("is undecided", latest.Message)
	case latest != nil && latest.Phase != v1alpha1.PhaseSuccessful:
		return quoting("was last measured as "+string(latest.Phase), latest.Message)
	case current != nil && result.ConsecutiveSuccess == 0:
		return quoting(fmt.Sprintf("its %s measurement has not finished", m.Kind), current.Message)
	case m.result() != nil:
		return ""
	}
	switch first, ready := r.firstStart(m); {
	case !ready:
		return "waits for " + m.awaiting()
	case m.InitialDelay > 0:
		return fmt.Sprintf("is first measured at %s (initialDelay)", first.UTC().Format(time.RFC3339))
	default:
		return ""
	}
}

func latestFinished(result *v1alpha1.MetricResult) *v1alpha1.Measurement {
	for i := range slices.Backward(result.Measurements) {
		if result.Measurements[i].FinishedAt != nil {
			return &result.Measurements[i]
		}
	}
	return nil
}
