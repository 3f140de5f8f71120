package logs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/verify/workload"
)

const (
	quoteBytes   = 300
	traceBytes   = 1500
	mostFindings = 5
)

// Scrubber returns a piece of a pod's log as it may be stored, or an error that says why none may.
type Scrubber func(pod, text string) (string, error)

// accused is a kind with what was found against it.
type accused struct {
	*kind
	finding finding
}

// Finish judges the canary. The value is how many kinds of error count against it. It returns an
// error if the logs of a whole side could not be read. After a failure, the entries behind it are
// forgotten, so that failureLimit counts separate failures.
func (l *Look) Finish(scrub Scrubber) (workload.Result, error) {
	s := l.state
	if len(l.Canary) == 0 {
		if l.canaryPods == 0 {
			return workload.Result{Message: "there are no canary pods"}, nil
		}
		return workload.Result{Message: "no canary container has started yet"}, nil
	}
	unreadCanary := slices.DeleteFunc(slices.Clone(l.unread), func(u unread) bool { return !u.source.canary })
	switch {
	case len(unreadCanary) == len(l.Canary):
		return workload.Result{}, unreadCanary[0].explain()
	case len(l.Stable) > 0 && len(l.unread)-len(unreadCanary) == len(l.Stable) && l.fatal.fatal == nil:
		return workload.Result{}, l.unread[0].explain()
	}

	suspects := l.suspects(scrub)
	guilty := slices.DeleteFunc(slices.Clone(suspects), func(a accused) bool { return a.finding == suspect })
	result := workload.Result{Value: float64(len(guilty))}
	switch {
	case l.fatal.fatal != nil || len(guilty) > 0:
		result = l.accuse(guilty, scrub)
	case len(unreadCanary) > 0:
		result.Message = unreadCanary[0].explain().Error()
	case !l.warmCanary:
		result.Message = fmt.Sprintf("the canary is starting; its log is judged from %s after a pod is ready", warmUp)
	case len(suspects) > 0 && s.Stable.Seconds == 0:
		result.Verdict = workload.Unknown
		result.Message = fmt.Sprintf("there are no stable pods to compare with, and pod %s logs an error (%s)%s",
			suspects[0].Pod, workload.Count(suspects[0].Canary.Entries, "time"), suspects[0].Quote)
	default:
		result.Verdict = workload.Healthy
		result.Message = fmt.Sprintf("no new or clearly more frequent error in %s of the canary and %d of the stable pods",
			workload.Count(s.Canary.Entries, "line"), s.Stable.Entries)
		if len(suspects) > 0 {
			result.Message += fmt.Sprintf("; one that may be chance is in %d of the canary's and %d of theirs%s",
				suspects[0].Canary.Entries, suspects[0].Stable, suspects[0].Quote)
		}
	}
	result.Message += l.bounds()
	return result, nil
}

func (u unread) explain() error {
	return fmt.Errorf("the log of container %s in pod %s cannot be read: %w", u.source.status.Name, u.source.pod.Name, u.cause)
}

// suspects weighs every kind, and returns the gravest few with a quote for each.
func (l *Look) suspects(scrub Scrubber) []accused {
	s, stableKinds := l.state, 0
	for _, k := range s.Kinds {
		if k.Stable > 0 {
			stableKinds++
		}
		if k.newOverlap > 0 && l.overlap.Seconds > 0 && l.canary.Seconds > 0 {
			k.Overlap, k.Expected = k.Overlap+k.newOverlap, k.Expected+float64(k.newOverlap)*fairRatio(l.canary, l.overlap)
		}
		k.newOverlap = 0
	}
	var suspects []accused
	for _, key := range slices.Sorted(maps.Keys(s.Kinds)) {
		k := s.Kinds[key]
		if found := s.weigh(k, l.config.Factor, stableKinds); found != innocent {
			suspects = append(suspects, accused{k, found})
		} else {
			k.Quote = ""
		}
	}
	slices.SortStableFunc(suspects, func(a, b accused) int {
		return cmp.Or(cmp.Compare(b.finding, a.finding), b.Canary.Entries-a.Canary.Entries)
	})
	suspects = suspects[:min(len(suspects), mostFindings)]
	for _, a := range suspects {
		if a.example != nil && (a.Quote == "" || a.finding != suspect) {
			a.Pod, a.Quote = a.example.pod, quote(a.example, scrub)
		}
	}
	return suspects
}

// quote returns the end of a sentence about an entry.
func quote(e *example, scrub Scrubber) string {
	text, err := scrub(e.pod, e.summary)
	if err != nil {
		return fmt.Sprintf(" (the line is not quoted: %v)", err)
	}
	return ": " + plaintext.Cut(plaintext.OneLine(text), quoteBytes)
}

func (l *Look) accuse(guilty []accused, scrub Scrubber) workload.Result {
	s := l.state
	var findings []string
	shown := l.fatal.fatal
	if shown != nil {
		findings = append(findings, fmt.Sprintf("pod %s logged a line that matches the fatal pattern %q (%s in the canary)%s",
			shown.pod, l.fatal.fatalPattern, workload.Count(l.fatal.fatalEntries, "fatal line"), quote(shown, scrub)))
	}
	for _, a := range guilty {
		counts := fmt.Sprintf("%d of %d canary lines, %d of %d stable lines", a.Canary.Entries, s.Canary.Entries, a.Stable, s.Stable.Entries)
		what := "an error that the stable pods do not"
		switch a.finding {
		case moreFrequent:
			what = fmt.Sprintf("an error %.0f times as often as the stable pods",
				float64(a.Canary.Entries)/(float64(a.Stable)*fairRatio(s.Canary.exposure, s.Stable.exposure)))
		case newAtStartUp:
			what = "an error at start-up that the stable pods did not"
			counts = fmt.Sprintf("%d of %d canary pods, 0 of %d stable pods", min(a.CanaryStarts, s.Canary.Starts), s.Canary.Starts, s.Stable.Starts)
		case innocent, suspect, newKind:
		}
		findings = append(findings, fmt.Sprintf("pod %s logs %s (%s)%s", a.Pod, what, counts, a.Quote))
		shown = cmp.Or(shown, a.example)
		a.Canary, a.CanaryStarts, a.Quote = occurrences{}, 0, ""
	}
	result := workload.Result{
		Verdict: workload.Unhealthy, Value: float64(len(findings)), Message: findings[0],
		Metadata: map[string]string{workload.KeyFindings: strings.Join(findings, "\n")},
	}
	if len(findings) > 1 {
		result.Message += "; and " + workload.Count(len(findings)-1, "more finding")
	}
	if shown != nil && strings.Contains(shown.text, "\n") {
		if trace, err := scrub(shown.pod, shown.text); err == nil {
			result.Metadata[workload.KeyLog] = plaintext.Cut(trace, traceBytes)
		}
	}
	return result
}

// bounds names the bounds that have been met.
func (l *Look) bounds() (notes string) {
	s := l.state
	if s.Skips > 0 {
		notes += fmt.Sprintf("; %s met the bound of %d KiB for a container, and skipped the lines after it", workload.Count(s.Skips, "read"), l.bytesEach>>10)
	}
	if s.Rotations > 0 {
		notes += fmt.Sprintf("; %s found the log rotated, and missed the last lines of the old file", workload.Count(s.Rotations, "read"))
	}
	if l.leftOut > 0 {
		notes += fmt.Sprintf("; %s over the bound of %d for a side went unread", workload.Count(l.leftOut, "container"), mostContainers)
	}
	if s.Kinds[otherKinds] != nil || len(s.Kinds) > mostKinds {
		notes += "; there are too many kinds of error to keep apart, so the rarest count as one"
	}
	return notes
}
