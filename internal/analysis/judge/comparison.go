package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/jsonvalue"
)

// Comparison is one test of a condition, with the value that it met. Inside all, any or none it is
// about the item that decided, or else about the one nearest to the threshold.
type Comparison struct {
	// Failure says that it is part of the failureCondition, and not of the successCondition.
	Failure bool `json:"failure,omitempty"`
	// Subject is the same in every measurement, such as result.p99 or result[*].
	Subject string `json:"subject"`
	// Item is the subject with its indexes, such as result[2]. It is empty outside a loop.
	Item string `json:"item,omitempty"`
	// Among is how many items the value was picked from, if there were several.
	Among int `json:"among,omitempty"`
	// Value and Bound are ready to be shown: an exact number, quoted text, true, false or nil.
	Value string `json:"value"`
	// Operator has the subject on its left, and any ! or none folded in.
	Operator string `json:"operator"`
	Bound    string `json:"bound"`
	// Holds says whether Value Operator Bound is true.
	Holds bool `json:"holds,omitempty"`
	// Decided says that the measurement's phase rests on it.
	Decided bool `json:"decided,omitempty"`
}

// Path names the value, such as result.status or result[2].
func (c Comparison) Path() string { return cmp.Or(c.Item, c.Subject) }

// Number returns the value, if it is a finite number.
func (c Comparison) Number() (float64, bool) { return finite(c.Value) }

// Threshold returns the bound, if it is a finite number.
func (c Comparison) Threshold() (float64, bool) { return finite(c.Bound) }

func finite(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// Comparisons returns what a measurement's conditions compared, in the order of evaluation. A test
// that && or || skipped is missing. For a measurement that has no record of them, as under earlier
// rules, they are worked out from its stored value, provided that this gives its phase again.
func (j *Judge) Comparisons(metric *plan.MetricPlan, m v1alpha1.Measurement) []Comparison {
	if recorded := RecordedComparisons(m); recorded != nil {
		return recorded
	}
	if !metric.Judged() || m.Value == "" {
		return nil
	}
	t, reading := trial{judge: j, metric: metric}, Reading{Result: ParseResult(m.Value), Value: m.Value}
	if phase, _, _ := t.decide(reading.Result, nil); phase != m.Phase { // an error has no phase
		return nil
	}
	return t.comparisons(t.explain(reading.Result, nil, m.Phase), reading, &Scrubber{})
}

// RecordedComparisons is Comparisons for workflow code, which must compile no condition.
func RecordedComparisons(m v1alpha1.Measurement) (recorded []Comparison) {
	if json.Unmarshal([]byte(m.Metadata[plan.KeyComparisons]), &recorded) != nil {
		return nil
	}
	return recorded
}

// With these limits the record stays well under plan.MaxValue.
const (
	mostComparisons = 6
	longestPart     = 100
)

var loopIndex = regexp.MustCompile(`\[#(\d+)\]`)

// comparisons turns the tests into their scrubbed and bounded record.
func (t trial) comparisons(found []explanation, reading Reading, scrubber *Scrubber) (all []Comparison) {
	isReason := func(seen test) bool { return !seen.guard }
	for _, e := range found {
		// A scrubber cannot know what a condition calculates from a Secret.
		if scrubber.Scrub(e.text) != e.text {
			return nil
		}
		for _, seen := range e.seen {
			i := slices.IndexFunc(e.tests, func(ground test) bool { return ground.clause == seen.clause })
			if i >= 0 {
				seen = e.tests[i]
			}
			if seen.guard && (i < 0 || slices.ContainsFunc(e.tests, isReason)) {
				continue
			}
			if seen.computed && shapeOf(seen.value) != shapeNumber && scrubber.Scrub(reading.Value) != reading.Value {
				return nil
			}
			record := seen.record(scrubber)
			record.Failure, record.Decided = e.field == failureField, e.decided && i >= 0
			all = append(all, record)
		}
	}
	for i := len(all) - 1; i >= 0 && len(all) > mostComparisons; i-- {
		if !all[i].Decided {
			all = slices.Delete(all, i, i+1)
		}
	}
	return all[:min(len(all), mostComparisons)]
}

func (t test) record(scrubber *Scrubber) Comparison {
	record := Comparison{
		Subject:  scrubber.Excerpt(loopIndex.ReplaceAllString(t.subject, "[*]"), longestPart),
		Value:    showValue(t.value, scrubber),
		Operator: cmp.Or(t.operator, "=="),
		Bound:    showValue(t.bound, scrubber),
		Holds:    t.holds,
	}
	item := t.subject
	for depth, index := range t.indexes {
		item = strings.ReplaceAll(item, fmt.Sprintf("[#%d]", depth), fmt.Sprintf("[%d]", index))
	}
	if item != t.subject {
		record.Item = scrubber.Excerpt(item, longestPart)
	}
	if t.among > 1 {
		record.Among = t.among
	}
	return record
}

func showValue(value any, scrubber *Scrubber) string {
	var text string
	switch typed := value.(type) {
	case nil:
		text = "nil"
	case fmt.Stringer: // a time or a duration
		text = typed.String()
	case float64:
		if text = FormatFloat(typed); len(text) > longestPart {
			text = strconv.FormatFloat(typed, 'g', -1, 64)
		}
	default:
		text = Reading{Result: value, Value: fmt.Sprint(value)}.ResultText()
	}
	return scrubber.Excerpt(text, longestPart)
}

func withComparisons(metadata map[string]string, comparisons []Comparison) map[string]string {
	if len(comparisons) == 0 {
		return metadata
	}
	record, _ := jsonvalue.Compact(comparisons) // they hold only text, numbers and booleans
	return plan.WithMetadata(metadata, plan.KeyComparisons, record)
}

// whatDecided begins a measurement's message, as in `result.status was "DOWN"` or `measured 0.31`.
func whatDecided(comparisons []Comparison, reading Reading, scrubber *Scrubber) string {
	const mostNamed = 3
	numbers, isList := reading.Result.([]float64)
	var named []string
	whole := true
	for _, c := range comparisons {
		phrase := c.Path() + " was " + c.Value
		if _, isNumber := c.Threshold(); c.Among > 1 && isNumber {
			phrase += fmt.Sprintf(" (the nearest of %d)", c.Among)
		} else if c.Among > 1 {
			phrase += fmt.Sprintf(" (one of %d)", c.Among)
		}
		if c.Decided && !slices.Contains(named, phrase) {
			named = append(named, phrase)
			whole = whole && (c.Path() == "result" || (c.Path() == "result[0]" && isList && len(numbers) == 1))
		}
	}
	if whole {
		return "measured " + shown(reading, scrubber)
	}
	return strings.Join(named[:min(len(named), mostNamed)], " and ") + acceptedStatus(reading)
}
