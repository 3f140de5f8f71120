// Package alerts holds the signal for the team's own Prometheus alerts.
package alerts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/verify"
)

// An alert that began to fire this often, within this time before the canary, comes and goes by itself.
// Fewer times can be the earlier attempts at the same bad release.
const (
	RecurringTimes  = 4
	RecurringWithin = 3 * time.Hour
)

const (
	// lookBack is how long before its run an alert can still be the canary's.
	lookBack = time.Hour
	// mostAlerts bounds each of the watcher's sets.
	mostAlerts = 200
)

var informational = []string{"info", "information", "informational", "notice", "none", "debug"}

// Source reads alerts. It may return some that are not about the subject.
type Source interface {
	// Active returns the alerts that are pending or firing at a time.
	Active(ctx context.Context, subject Subject, at time.Time) ([]Alert, error)
	// Recurring returns those that began to fire RecurringTimes or more, in the RecurringWithin before a time.
	Recurring(ctx context.Context, subject Subject, at time.Time) ([]Alert, error)
}

// Alert is one alert. Its labels include alertname.
type Alert struct {
	Labels map[string]string
	Firing bool
}

// Watcher reports on alerts. Its sets hold the key of each alert.
type Watcher struct {
	Source Source `json:"-"`

	// IdleAt is the last look at which no canary container had run, and Start when the canary started.
	IdleAt time.Time `json:"idleAt,omitzero"`
	Start  time.Time `json:"start,omitzero"`
	// Old holds the alerts from before the canary. One that is true stays excused, and one that is false only until it ends.
	Old map[string]bool `json:"old,omitempty"`
	// Since holds the Unix second at which each new alert was first seen in its present state.
	Since map[string]int64 `json:"since,omitempty"`
	// SharedAt holds, by name, the Unix second at which an alert of the canary was last active for the stable pods too.
	SharedAt map[string]int64 `json:"sharedAt,omitempty"`
	// Known says that some alert about the workload has been seen, so that it is known to have any.
	Known bool `json:"known,omitempty"`
}

// related is an alert about the workload.
type related struct {
	Alert
	side side
	pod  string
}

func (a related) name() string { return a.Labels["alertname"] }

// key tells an alert from all others. Those about one side's pods share one for each name, so that a large release needs few.
func (a related) key() string {
	labels := a.Labels
	if a.pod != "" {
		labels = map[string]string{"alertname": a.name(), "severity": a.Labels["severity"], "side": strconv.Itoa(int(a.side))}
	}
	return strconv.FormatUint(model.LabelsToSignature(labels)>>20, 36)
}

// Signals implements verify.Watcher.
func (*Watcher) Signals() []verifyspec.Signal { return []verifyspec.Signal{verifyspec.Alerts} }

// Look implements verify.Watcher.
func (w *Watcher) Look(ctx context.Context, look *verify.Look) ([]verify.Report, error) {
	if len(look.Canary) == 0 || (w.Start.IsZero() && !slices.ContainsFunc(look.Canary, hasRun)) {
		w.IdleAt = look.Now
		return verify.Same(w.Signals(), verify.Skipped, "no canary pod is known to have started"), nil
	}
	subject := subjectOf(look)
	if w.Start.IsZero() {
		if err := w.begin(ctx, look, subject); err != nil {
			return nil, err
		}
	}
	active, err := w.Source.Active(ctx, subject, look.Now)
	if err != nil {
		return nil, err
	}
	return []verify.Report{w.judge(look, relate(active, subject, look))}, nil
}

func hasRun(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil || s.RestartCount > 0 })
}

// begin learns which alerts the canary cannot have caused.
func (w *Watcher) begin(ctx context.Context, look *verify.Look, subject Subject) error {
	oldest := slices.MinFunc(look.Canary, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	start := slices.MaxFunc([]time.Time{oldest.CreationTimestamp.Time, look.RunStartedAt.Add(-lookBack), w.IdleAt}, time.Time.Compare)
	active, err := w.Source.Active(ctx, subject, start)
	if err != nil {
		return err
	}
	recurring, err := w.Source.Recurring(ctx, subject, start)
	if err != nil {
		return err
	}
	w.Start, w.Old = start, map[string]bool{}
	before := relate(slices.Concat(active, recurring), subject, look)
	for _, a := range before {
		keys := []string{a.key()}
		if a.side == stable && hasMostStablePods(before, a, look) {
			// What the stable pods always have, the canary will have too.
			keys = append(keys, chronicKey(a))
		}
		for _, key := range keys {
			if w.Known = true; len(w.Old) < mostAlerts {
				w.Old[key] = w.Old[key] || a.Firing
			}
		}
	}
	return nil
}

func chronicKey(a related) string { return related{Alert: a.Alert, side: whole, pod: "any"}.key() }

// relate keeps the alerts that are about the workload, and that ask for action. assay's own are about the analysis itself.
func relate(alerts []Alert, subject Subject, look *verify.Look) (kept []related) {
	for _, alert := range alerts {
		a := related{Alert: alert}
		a.side, a.pod = subject.sideOf(alert.Labels, look)
		severity := strings.ToLower(cmp.Or(alert.Labels["severity"], alert.Labels["level"]))
		if a.side != unrelated && !slices.Contains(informational, severity) && !strings.HasPrefix(a.name(), "Assay") {
			kept = append(kept, a)
		}
	}
	slices.SortFunc(kept, func(a, b related) int {
		return cmp.Or(cmp.Compare(a.name(), b.name()), cmp.Compare(a.pod, b.pod), cmp.Compare(a.key(), b.key()))
	})
	return kept
}

// hasMostStablePods reports whether an alert of the same name is active for the stable side, or at least half of its pods.
func hasMostStablePods(all []related, like related, look *verify.Look) bool {
	pods := map[string]bool{}
	for _, a := range all {
		if a.side == stable && a.name() == like.name() {
			pods[a.pod] = true
		}
	}
	return pods[""] || (len(pods) > 0 && 2*len(pods) >= len(look.Stable))
}

func (w *Watcher) judge(look *verify.Look, active []related) verify.Report {
	w.forgetEnded(active)
	before, findings := w.Since, map[verify.Outcome][]verify.Finding{}
	w.Since = map[string]int64{}
	w.noteShared(look, active)
	sides := verify.Sides{}
	for _, a := range active {
		w.Known = true
		_, old := w.Old[a.key()]
		_, chronic := w.Old[chronicKey(a)]
		state := fmt.Sprint(a.key(), a.Firing)
		if old || (chronic && a.side == canary) || w.Since[state] != 0 || len(w.Since) >= mostAlerts {
			continue
		}
		w.Since[state] = cmp.Or(before[state], look.Now.Unix())
		switch {
		case a.side == stable && a.Firing:
			sides.Stable++
		case a.side != stable && !look.Accepts(verifyspec.Alerts, a.name(), nil):
			outcome, text := weigh(a, look, w.SharedAt[a.name()] != 0 && a.side == canary, look.Now.Sub(time.Unix(w.Since[state], 0)))
			findings[outcome] = append(findings[outcome], verify.Finding{Subject: a.name(), Text: text})
			if a.Firing {
				sides.Canary++
			}
			if outcome == verify.Harm && len(w.Old) < 2*mostAlerts {
				w.Old[a.key()] = false
			}
		}
	}
	report := verify.Report{Signal: verifyspec.Alerts, Outcome: verify.Clear, Sides: &sides, Summary: "none has begun to fire"}
	switch {
	case len(findings[verify.Harm]) > 0:
		report.Outcome, report.Summary, report.Findings = verify.Harm, "", findings[verify.Harm]
	case len(findings[verify.Suspect]) > 0:
		report.Outcome, report.Summary, report.Findings = verify.Suspect, "", findings[verify.Suspect]
	case len(findings[verify.Early]) > 0:
		report.Outcome, report.Summary = verify.Early, findings[verify.Early][0].Text
	case len(findings[verify.Clear]) > 0:
		report.Summary += ", though " + findings[verify.Clear][0].Text
	case !w.Known:
		// ALERTS does not show a rule that is quiet, and a workload with no rule must not pass on that.
		report.Outcome, report.Sides, report.Summary = verify.Skipped, nil, "none about this workload is active, so it may have none"
	}
	return report
}

// noteShared remembers a shared alert for a while, since the canary may be the last to recover from an outage.
func (w *Watcher) noteShared(look *verify.Look, active []related) {
	before := w.SharedAt
	w.SharedAt = map[string]int64{}
	for _, a := range active {
		switch {
		case a.side != canary || len(w.SharedAt) >= mostAlerts:
		case hasMostStablePods(active, a, look):
			w.SharedAt[a.name()] = look.Now.Unix()
		case look.Now.Sub(time.Unix(before[a.name()], 0)) < look.Scaled(2*time.Minute, 30*time.Second):
			w.SharedAt[a.name()] = before[a.name()]
		}
	}
}

func (w *Watcher) forgetEnded(active []related) {
	if w.Old == nil {
		w.Old = map[string]bool{}
	}
	goingOn := map[string]bool{}
	for _, a := range active {
		goingOn[a.key()], goingOn[chronicKey(a)] = true, goingOn[chronicKey(a)] || a.side == stable
	}
	for key, lasting := range w.Old {
		if !lasting && !goingOn[key] {
			delete(w.Old, key)
		}
	}
}

// weigh judges an alert that began after the canary started, and has been in its present state for a time.
func weigh(a related, look *verify.Look, shared bool, lasted time.Duration) (verify.Outcome, string) {
	text := "the alert " + plaintext.Cut(plaintext.Line(a.name()), 100)
	if severity := a.Labels["severity"]; severity != "" {
		text += " (" + plaintext.Cut(plaintext.Line(severity), 20) + ")"
	}
	about := ""
	if a.pod != "" {
		about = " for pod " + a.pod
	}
	switch leeway := look.Signals.Leeway(verifyspec.Alerts); {
	case !a.Firing && !shared && lasted <= look.Scaled(11*time.Minute, time.Minute):
		// A rule's "for" is often five or ten minutes, which the watch alone would not outlast.
		return verify.Early, text + " is pending" + about
	case !a.Firing:
		return verify.Clear, text + " is pending" + about
	case shared:
		return verify.Suspect, text + " is firing" + about + ", and for the stable pods too"
	case lasted.Minutes() < leeway-1:
		return verify.Suspect, text + " is firing" + about
	default:
		return verify.Harm, text + " began to fire" + about + " after the canary started"
	}
}
