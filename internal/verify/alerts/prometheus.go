package alerts

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/analysis/judge"
)

// Prometheus is a Source that reads the series ALERTS. It is the function that sends a query.
type Prometheus func(ctx context.Context, query string, at time.Time) ([]judge.Series, error)

// Active implements Source.
func (ask Prometheus) Active(ctx context.Context, subject Subject, at time.Time) ([]Alert, error) {
	return ask.alerts(ctx, selection(subject, "", ""), at)
}

// Recurring implements Source. It counts the minutes in which an alert fired and had not in the one before.
func (ask Prometheus) Recurring(ctx context.Context, subject Subject, at time.Time) ([]Alert, error) {
	const firing = `alertstate="firing",`
	return ask.alerts(ctx, fmt.Sprintf("count_over_time(((%s) unless (%s))[%.0fm:1m]) >= %d",
		selection(subject, firing, ""), selection(subject, firing, " offset 1m"), RecurringWithin.Minutes(), RecurringTimes), at)
}

func (ask Prometheus) alerts(ctx context.Context, query string, at time.Time) ([]Alert, error) {
	series, err := ask(ctx, query, at)
	alerts := make([]Alert, len(series))
	for i, s := range series {
		alerts[i] = Alert{Labels: s.Labels, Firing: s.Labels["alertstate"] == "firing"}
		delete(s.Labels, "alertstate")
		delete(s.Labels, "__name__")
	}
	return alerts, err
}

// selection is a union, since a selector cannot ask for a value in any of several labels. Each part is a look-up in the index.
func selection(subject Subject, matchers, modifier string) string {
	names := make([]string, len(subject.Names))
	for i, name := range subject.Names {
		names[i] = regexp.QuoteMeta(name)
	}
	var parts []string
	add := func(labels []string, pattern string) {
		for _, label := range labels {
			parts = append(parts, fmt.Sprintf("ALERTS{%s%s=~%q}%s", matchers, label, pattern, modifier))
		}
	}
	if add(podLabels, subject.Pods); len(names) > 0 {
		add(slices.Concat(workloadLabels, appLabels), strings.Join(names, "|"))
	}
	return strings.Join(parts, " or ")
}
