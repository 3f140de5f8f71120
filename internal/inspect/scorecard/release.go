package scorecard

import (
	"slices"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
)

// undoneWithin is how soon going back counts against the release that was left.
const undoneWithin = 24 * time.Hour

// release is the runs of one revision, the oldest first.
type release struct {
	runs []history.Overview
	// later are the Rollout's runs that came after its first.
	later []history.Overview
}

// releasesOf takes the runs of one Rollout, the oldest first.
func releasesOf(runs []history.Overview) []*release {
	var releases []*release
	byRevision := map[string]*release{}
	for i, run := range runs {
		key := run.Revision + "/" + run.Canary // a Rollout that is made anew counts from one again
		if byRevision[key] == nil {
			byRevision[key] = &release{later: runs[i+1:]}
			releases = append(releases, byRevision[key])
		}
		byRevision[key].runs = append(byRevision[key].runs, run)
	}
	return releases
}

func (r *release) has(test func(history.Overview) bool) bool {
	return slices.ContainsFunc(r.runs, test)
}

func (r *release) last() history.Overview { return r.runs[len(r.runs)-1] }

// next returns the first run of another release, if there is one.
func (r *release) next() (history.Overview, bool) {
	i := slices.IndexFunc(r.later, func(run history.Overview) bool { return run.Canary != r.last().Canary })
	if i < 0 {
		return history.Overview{}, false
	}
	return r.later[i], true
}

// wentOut reports whether the release became stable, or passed its last analysis as far as is known.
func (r *release) wentOut() bool {
	last := r.last()
	if next, found := r.next(); found && next.Stable == last.Canary {
		return true
	}
	return r.has(func(run history.Overview) bool {
		return run.TerminationCause == rollout.CausePromoted || run.TerminationCause == rollout.CauseForced
	}) || (last.Phase == v1alpha1.PhaseSuccessful && last.EndedBy == contract.EndedByLimits && last.WouldBe == "")
}

// undone reports whether the Rollout soon went back to the revision before. Argo creates no run for a fast
// rollback, so that shows only in the next release, which starts from the old revision again.
func (r *release) undone() bool {
	last := r.last()
	next, found := r.next()
	if !found || !r.wentOut() || last.Stable == "" || next.StartedAt.Sub(last.CompletedAt) > undoneWithin {
		return false
	}
	return next.Canary == last.Stable || (next.Stable == last.Stable && last.TerminationCause == rollout.CausePromoted)
}

// accepted reports whether a finding of a signal was accepted after it had stopped this release.
func (r *release) accepted(signal verifyspec.Signal) bool {
	fresh := func(a verifyspec.Acceptance) bool {
		return a.Signal == signal && !slices.ContainsFunc(r.runs[0].Accepted, func(old verifyspec.Acceptance) bool { return old.ID() == a.ID() })
	}
	next, _ := r.next()
	return slices.ContainsFunc(next.Accepted, fresh) || r.has(func(run history.Overview) bool { return slices.ContainsFunc(run.Accepted, fresh) })
}

// count says how the release went, for all of verification or for the signals that are given.
func (r *release) count(signals []verifyspec.Signal) (c Counts) {
	among := func(list func(history.Overview) []verifyspec.Signal) (found []verifyspec.Signal) {
		for _, run := range r.runs {
			found = append(found, slices.DeleteFunc(slices.Clone(list(run)), func(s verifyspec.Signal) bool { return !slices.Contains(signals, s) })...)
		}
		return found
	}
	stopping := among(func(run history.Overview) []verifyspec.Signal { return run.Stopping })
	switch {
	case len(among(func(run history.Overview) []verifyspec.Signal { return run.Judged })) == 0:
		return c
	case len(stopping) > 0:
		c.Stopped, c.Overruled = 1, oneIf(slices.ContainsFunc(stopping, r.accepted) || (r.wentOut() && !r.undone()))
	case len(among(func(run history.Overview) []verifyspec.Signal { return run.WouldStop })) > 0:
		c.WouldHaveStopped, c.Kept = 1, oneIf(r.wentOut() && !r.undone())
	default:
		c.Undone = oneIf(r.undone())
	}
	c.Judged = 1
	return c
}

// added is how much longer than its own pauses the release took until its verification vouched for it.
func (r *release) added() (added time.Duration) {
	for _, run := range r.runs {
		if len(run.Judged) > 0 && run.Phase == v1alpha1.PhaseSuccessful {
			seconds := run.VouchedAfterSeconds
			if run.Stage == "background" {
				seconds -= run.PauseSeconds
			}
			added += time.Duration(max(seconds, 0)) * time.Second
		}
	}
	return added
}

// observed reports whether verification could not have stopped the release.
func (r *release) observed() bool {
	return !r.has(func(run history.Overview) bool {
		return len(run.Judged) > 0 && (run.WouldBe == "" || len(run.Stopping) > 0)
	})
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
