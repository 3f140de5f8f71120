// Package scorecard answers "was verification right?" from the audits of past runs. Nobody records the
// truth about a release, so it counts what people did afterwards. It does no I/O and reads no clock.
package scorecard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/inspect/history"
)

// Caveat is shown with every scorecard.
const Caveat = "These are proxies for the truth. People can overrule a stop that was right, keep a bad release, or fix one by rolling forward."

// Counts are numbers of releases.
type Counts struct {
	Judged  int `json:"judged"`
	Stopped int `json:"stopped"`
	// Overruled are the stopped ones whose finding was accepted, or that went out all the same and stayed.
	Overruled int `json:"overruled"`
	// WouldHaveStopped are those that were only observed, and Kept those of them that went out and stayed.
	WouldHaveStopped int `json:"wouldHaveStopped"`
	Kept             int `json:"kept"`
	// Undone are the passes after which the Rollout went back within a day.
	Undone int `json:"undone"`
}

func (c *Counts) add(other Counts) {
	c.Judged, c.Stopped, c.Overruled = c.Judged+other.Judged, c.Stopped+other.Stopped, c.Overruled+other.Overruled
	c.WouldHaveStopped, c.Kept, c.Undone = c.WouldHaveStopped+other.WouldHaveStopped, c.Kept+other.Kept, c.Undone+other.Undone
}

// Alarms counts the releases that were stopped or would have been, and FalseAlarms those that people disagreed with.
func (c Counts) Alarms() int { return c.Stopped + c.WouldHaveStopped }

// FalseAlarms is explained at Alarms.
func (c Counts) FalseAlarms() int { return c.Overruled + c.Kept }

// Service is one Rollout's score.
type Service struct {
	Namespace string `json:"namespace"`
	Rollout   string `json:"rollout"`
	// Observed says that its latest release was only observed.
	Observed bool `json:"observed"`
	Counts
	// AddedSeconds is the median time that verification added to a release that it passed.
	AddedSeconds int      `json:"addedSeconds"`
	Signals      []Signal `json:"signals"`
}

// Name is namespace/rollout.
func (s Service) Name() string { return s.Namespace + "/" + s.Rollout }

// Signal is one signal's score for one service.
type Signal struct {
	Name verifyspec.Signal `json:"name"`
	Counts
}

// Scorecard is the score of every service.
type Scorecard struct {
	Since    time.Time `json:"since"`
	Services []Service `json:"services"`
	Advice   []string  `json:"advice"`
	Caveat   string    `json:"caveat"`
}

// New scores the finished runs since a time.
func New(runs []history.Overview, since time.Time) Scorecard {
	byService := map[string][]history.Overview{}
	for _, run := range runs {
		if run.Rollout != "" {
			byService[run.Namespace+"/"+run.Rollout] = append(byService[run.Namespace+"/"+run.Rollout], run)
		}
	}
	card := Scorecard{Since: since, Services: []Service{}, Advice: []string{}, Caveat: Caveat}
	for _, name := range slices.Sorted(maps.Keys(byService)) {
		own := byService[name]
		slices.SortStableFunc(own, func(a, b history.Overview) int { return a.StartedAt.Compare(b.StartedAt) })
		if service := score(own); service.Judged > 0 {
			card.Services, card.Advice = append(card.Services, service), append(card.Advice, service.advice()...)
		}
	}
	return card
}

func score(runs []history.Overview) Service {
	service, releases := Service{Namespace: runs[0].Namespace, Rollout: runs[0].Rollout}, releasesOf(runs)
	var added []time.Duration
	for _, r := range releases {
		counts := r.count(verifyspec.AllSignals)
		if service.add(counts); counts.Judged > 0 {
			service.Observed = r.observed()
		}
		if counts.Judged > 0 && counts.Stopped == 0 && !r.observed() && r.wentOut() {
			added = append(added, r.added())
		}
	}
	if slices.Sort(added); len(added) > 0 {
		service.AddedSeconds = int(added[len(added)/2].Seconds())
	}
	for _, name := range verifyspec.AllSignals {
		signal := Signal{Name: name}
		for _, r := range releases {
			signal.add(r.count([]verifyspec.Signal{name}))
		}
		if signal.Judged > 0 {
			service.Signals = append(service.Signals, signal)
		}
	}
	return service
}

// An observed service is ready after enoughReleases, if no more than one in toleratedAlarms was a false alarm.
// A signal is noisy from noisyAlarms false alarms on, if those are at least half of its alarms.
const enoughReleases, toleratedAlarms, noisyAlarms = 5, 20, 2

func (s Service) advice() (advice []string) {
	switch {
	case !s.Observed:
	case s.Kept*toleratedAlarms > s.Judged:
		advice = append(advice, fmt.Sprintf("%s is not ready to be enforced: %d of its %d releases would have been stopped, and were kept.", s.Name(), s.Kept, s.Judged))
	case s.Judged < enoughReleases:
		advice = append(advice, fmt.Sprintf("Keep observing %s: it has had %d of the %d releases that advice needs.", s.Name(), s.Judged, enoughReleases))
	default:
		advice = append(advice, fmt.Sprintf("%s is ready to be enforced with assay-verify: %d of its %d releases looked like false alarms.", s.Name(), s.Kept, s.Judged))
	}
	for _, signal := range s.Signals {
		if signal.FalseAlarms() >= noisyAlarms && 2*signal.FalseAlarms() >= signal.Alarms() {
			advice = append(advice, fmt.Sprintf("The signal %s is noisy for %s: people disagreed with %d of its %d alarms. %s.",
				signal.Name, s.Name(), signal.FalseAlarms(), signal.Alarms(), cure(signal.Name)))
		}
	}
	return advice
}

func cure(signal verifyspec.Signal) string {
	const accept = "Accept its findings with assay accept"
	if signal == verifyspec.Crashes || signal == verifyspec.Readiness {
		return accept
	}
	arg := map[verifyspec.Signal]string{verifyspec.LogErrors: "log-tolerance", verifyspec.Errors: "error-slack", verifyspec.Latency: "latency-tolerance"}[signal]
	return accept + ", or loosen it with the arg verify-" + cmp.Or(arg, string(signal))
}
