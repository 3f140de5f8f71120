package backtest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/assay/assay/internal/text/timestamp"
)

// Period is the stretch of history to play. Nothing after To is read.
type Period struct {
	From, To time.Time
	// Every starts a run at each step from From on. Zero starts one.
	Every time.Duration
	// For terminates each run after this long, as the end of a Rollout does. With zero, a run is
	// terminated only once its endless metrics are all that is left, and Every has passed.
	For time.Duration
}

// A backtest past these is more likely a slip than a wish, and would weigh on Prometheus.
const (
	mostRuns    = 20_000
	mostQueries = 1_000_000
)

// ParsePeriod reads the flags of those names. Every and For may be empty.
func ParsePeriod(from, to, every, length string, now time.Time) (p Period, err error) {
	if from == "" {
		return p, errors.New("--from is required; give a time such as 2026-03-17T14:00:00Z, or one before now such as -7d")
	}
	// Whole seconds let a start that is printed be passed to --from again.
	second := now.Truncate(time.Second)
	var errs [4]error
	p.From, errs[0] = parseTime("--from", from, second)
	p.To, errs[1] = parseTime("--to", to, second)
	p.Every, errs[2] = parseSpan("--every", every)
	p.For, errs[3] = parseSpan("--for", length)
	switch err := cmp.Or(errs[:]...); {
	case err != nil:
		return p, err
	case p.To.After(now):
		return p, fmt.Errorf("--to %s is in the future, of which there is no history; it is now %s", to, now.UTC().Format(time.RFC3339))
	case !p.From.Before(p.To):
		return p, fmt.Errorf("--from (%s) must be before --to (%s)", p.From.Format(time.RFC3339), p.To.Format(time.RFC3339))
	}
	return p, nil
}

func parseTime(flag, text string, now time.Time) (time.Time, error) {
	if text == "now" {
		return now.UTC(), nil
	}
	if ago, relative := strings.CutPrefix(strings.TrimPrefix(text, "now"), "-"); relative {
		span, err := parseSpan(flag, ago)
		if err == nil && span > 0 {
			return now.Add(-span).UTC(), nil
		}
	} else if moment, err := timestamp.Parse(text); err == nil {
		return moment, nil
	} else if errors.Is(err, timestamp.ErrNoZone) {
		return moment, fmt.Errorf("%s %q: %w", flag, text, err)
	}
	return time.Time{}, fmt.Errorf("%s %q is not a time; write RFC 3339 such as 2026-03-17T14:00:00Z, a time before now such as -7d or -90m, or now", flag, text)
}

// parseSpan reads a duration as Prometheus writes it, which has days and weeks, or as Go does.
func parseSpan(flag, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	span, err := time.ParseDuration(text)
	if long, longErr := model.ParseDuration(text); longErr == nil {
		span, err = time.Duration(long), nil
	}
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%s %q is not a duration above 0; write one such as 30m, 6h or 1d", flag, text)
	}
	return span, nil
}

func formatSpan(span time.Duration) string { return model.Duration(span).String() }

// starts returns when each run begins.
func (p Period) starts(s *script) ([]time.Time, error) {
	whole := p.To.Sub(p.From)
	step := cmp.Or(p.Every, whole)
	runs := int64((whole-1)/step) + 1
	if runs > mostRuns {
		return nil, fmt.Errorf("--every %s makes %d runs, over the limit of %d; lengthen it, or shorten the period", formatSpan(step), runs, mostRuns)
	}
	if queries := float64(runs) * s.mostQueries(min(cmp.Or(p.For, whole), whole), min(cmp.Or(p.For, step), whole)); queries > mostQueries {
		return nil, fmt.Errorf("this could take %.0f queries, over the limit of %d; lengthen --every, shorten the period, or end each run with --for", queries, mostQueries)
	}
	starts := make([]time.Time, runs)
	for i := range starts {
		starts[i] = p.From.Add(time.Duration(i) * step)
	}
	return starts, nil
}

// termination returns the earliest time at which a run is terminated.
func (p Period) termination(start time.Time) time.Time {
	switch {
	case p.For > 0:
		return start.Add(p.For)
	case p.Every > 0 && start.Add(p.Every).Before(p.To):
		return start.Add(p.Every)
	default:
		return p.To
	}
}
