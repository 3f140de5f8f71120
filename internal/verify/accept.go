package verify

import (
	"slices"

	"github.com/assay/assay/internal/analysis/verifyspec"
)

// Accepts reports whether a person has taken a finding as harmless, at about this size. A signal asks
// before it counts one against the canary, so that an accepted finding hides no other. sides may be nil.
func (l *Look) Accepts(signal verifyspec.Signal, subject string, sides *Sides) bool {
	i := slices.IndexFunc(l.Accepted, func(a verifyspec.Acceptance) bool { return a.Signal == signal && a.Subject == subject })
	if i < 0 || !covers(l.Accepted[i].Level, sides) {
		return false
	}
	if id := l.Accepted[i].ID(); !slices.Contains(l.excused, id) {
		l.excused = append(l.excused, id)
	}
	return true
}

// Excused returns the ids of the accepted findings that this look has met.
func (l *Look) Excused() []string { return l.excused }

// covers allows for the noise in a finding's size. Rates and counts come from few events, so they have the most.
func covers(level *float64, sides *Sides) bool {
	if level == nil || sides == nil {
		return true
	}
	margin := 1.5
	switch sides.Unit {
	case PerMinute, "":
		margin = 4
	case Fraction:
		margin = 2
	case Seconds, Bytes, Cores, Multiple, BytesPerMinute:
	}
	if sides.Canary < sides.Stable { // too little is the harm
		return sides.Canary >= *level/margin
	}
	return sides.Canary <= *level*margin
}

// Accuses reports whether the report's findings count against the canary.
func (r Report) Accuses() bool {
	return r.Outcome == Harm || r.Outcome == Doubt || r.Outcome == Suspect
}

// Acceptances returns the report's findings as they would be accepted.
func (r Report) Acceptances() []verifyspec.Acceptance {
	accepted := make([]verifyspec.Acceptance, len(r.Findings))
	for i, finding := range r.Findings {
		if accepted[i] = (verifyspec.Acceptance{Signal: r.Signal, Subject: finding.Subject, Finding: finding.Text}); finding.Sides != nil {
			accepted[i].Level = &finding.Sides.Canary
		}
	}
	return accepted
}
