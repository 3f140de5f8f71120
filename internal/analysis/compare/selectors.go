package compare

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/text/spelling"
)

// A mistyped bad selects nothing, and so does the right one on a version without errors. This file
// tells the two apart by the labels of the series that total selects.

var (
	// statusLabel is a label that holds an HTTP or a gRPC status, or Linkerd's view of one.
	statusLabel = regexp.MustCompile(`(?i)(^|[_.])(code|status|statuscode|class|classification|outcome)$`)
	// failingStatus is an HTTP 5xx, or the name of a gRPC status that is the server's fault.
	failingStatus = regexp.MustCompile(`(?i)^(5\d\d|5xx|failure|server_error|deadline_?exceeded|unimplemented|internal|unavailable|data_?loss)$`)
	// failingGRPC are the gRPC faults that would mean something else in another label.
	failingGRPC = regexp.MustCompile(`(?i)^(unknown|2|4|12|13|14|15)$`)
	// labelsOfFailures are on no series until a request fails, by OpenTelemetry's conventions.
	labelsOfFailures = []string{"error_type", "error.type"}
)

// unmatchedPart is a side whose bad or good matched nothing, with the series of its total.
type unmatchedPart struct {
	side        v1alpha1.CompareSide
	part, total Counter
	series      []Sample
}

func (c Config) unmatchedParts(samples []Sample) (unmatched []unmatchedPart) {
	if c.Rules1 {
		return nil
	}
	for _, u := range []unmatchedPart{{side: c.canary, part: CanaryPart, total: CanaryTotal}, {side: c.baseline, part: BaselinePart, total: BaselineTotal}} {
		u.series = samplesOf(samples, u.total)
		if len(u.series) > 0 && len(samplesOf(samples, u.part)) == 0 {
			unmatched = append(unmatched, u)
		}
	}
	return unmatched
}

func samplesOf(samples []Sample, counter Counter) (selected []Sample) {
	for _, sample := range samples {
		if sample.Labels[CounterLabel] == string(counter) {
			selected = append(selected, sample)
		}
	}
	return selected
}

// summed reports whether total has lost labels to a sum, which also drops the name.
func (u unmatchedPart) summed() bool { return u.series[0].Labels["__name__"] == "" }

// checkParts refuses a bad or good that matched nothing because it is mistyped.
func (c Config) checkParts(samples []Sample) error {
	for _, u := range c.unmatchedParts(samples) {
		if err := c.checkPart(u, !u.summed(), nil); err != nil {
			return err
		}
	}
	return nil
}

// LabelQueries returns the queries that must be read before a verdict stands, if there are any. They
// fetch the labels that a sum has taken from total, for a side whose bad or good matched nothing.
func (c Config) LabelQueries(clock Clock, samples []Sample) []Query {
	texts := map[Counter]string{}
	for _, u := range c.unmatchedParts(samples) {
		var raw []string
		for _, selector := range selectorsOf(u.side.Total) {
			raw = append(raw, string(selector.AppendString(nil)))
		}
		if u.summed() && len(raw) > 0 {
			texts[u.total] = marked(u.total, fmt.Sprintf("sum without (%s) (%s)", strings.Join(c.podLabels(), ", "), strings.Join(raw, " or ")))
		}
	}
	return c.queries(clock, texts[CanaryTotal], texts[BaselineTotal])
}

// CheckLabels takes in the replies to LabelQueries, and refuses a bad or good that they show to be mistyped.
func (c Config) CheckLabels(samples []Sample) error {
	for _, u := range c.unmatchedParts(samples) {
		if err := c.checkPart(u, true, c.podLabels()); err != nil {
			return err
		}
	}
	return nil
}

// checkPart looks for a label that the series lack only if they still have all of theirs, but for those dropped.
func (c Config) checkPart(u unmatchedPart, allLabels bool, dropped []string) error {
	labels := labelsOf(u.series)
	if allLabels {
		if lacking := u.lackingLabel(slices.Concat(labels, dropped)); lacking != "" {
			return fmt.Errorf("%s matches on the label %s, which the series of %s lack; they have %s%s",
				c.field(u.part), lacking, u.total, listed(labels), spelling.Suggest(lacking, labels))
		}
	}
	if failing := failingStatuses(u.series); u.side.Bad != "" && len(failing) > 0 {
		return fmt.Errorf("%s matches nothing, although %s has failed requests with %s; correct the selector", c.field(u.part), u.total, listed(failing))
	}
	return nil
}

// lackingLabel returns a label without which the part can match nothing, or "" if there is none. A
// part that reads another metric than total does may have any labels.
func (u unmatchedPart) lackingLabel(labels []string) (lacking string) {
	var names []string
	for _, selector := range selectorsOf(u.side.Total) {
		names = append(names, nameOf(selector))
	}
	_, part := partOf(u.side)
	for _, selector := range selectorsOf(part) {
		if !slices.Contains(names, nameOf(selector)) {
			return ""
		}
		for _, filters := range selector.LabelFilterss {
			i := slices.IndexFunc(filters, func(f metricsql.LabelFilter) bool {
				return f.Label != "__name__" && !slices.Contains(labels, f.Label) && !slices.Contains(labelsOfFailures, f.Label) && !matchesAbsence(f)
			})
			if i < 0 {
				return "" // this alternative can match
			}
			lacking = cmp.Or(lacking, filters[i].Label)
		}
	}
	return lacking
}

// matchesAbsence reports whether a series without the label passes the filter.
func matchesAbsence(f metricsql.LabelFilter) bool {
	matches := f.Value == ""
	if f.IsRegexp {
		matches, _ = regexp.MatchString("^(?:"+f.Value+")$", "") // the server has accepted it
	}
	return matches != f.IsNegative
}

// failingStatuses returns the matchers, such as code="500", of the series that count failed requests.
func failingStatuses(series []Sample) (failing []string) {
	for _, sample := range series {
		for label, value := range sample.Labels {
			fails := failingStatus.MatchString(value) || (strings.Contains(label, "rpc") && failingGRPC.MatchString(value))
			if fails && sample.Value > 0 && statusLabel.MatchString(label) {
				failing = append(failing, fmt.Sprintf("%s=%q", label, value))
			}
		}
	}
	slices.Sort(failing)
	return slices.Compact(failing)
}

// selectorsOf returns the series selectors in a query.
func selectorsOf(query string) (selectors []*metricsql.MetricExpr) {
	if parsed, _ := metricsql.Parse(query); parsed != nil {
		metricsql.VisitAll(parsed, func(node metricsql.Expr) {
			if selector, ok := node.(*metricsql.MetricExpr); ok {
				selectors = append(selectors, selector)
			}
		})
	}
	return selectors
}

func nameOf(selector *metricsql.MetricExpr) string {
	for _, filter := range slices.Concat(selector.LabelFilterss...) {
		if filter.Label == "__name__" {
			return filter.Value
		}
	}
	return ""
}

func matchesOn(selector *metricsql.MetricExpr, label string) bool {
	return slices.ContainsFunc(slices.Concat(selector.LabelFilterss...), func(f metricsql.LabelFilter) bool { return f.Label == label })
}

// listed joins names for a message, which has little room.
func listed(names []string) string {
	return cmp.Or(plaintext.Cut(strings.Join(names, ", "), 400), "none")
}
