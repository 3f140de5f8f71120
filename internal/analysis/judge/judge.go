// Package judge answers what one result means. It evaluates conditions, finds the value that decided,
// refuses a pass without evidence, applies assay.noData and removes Secret values.
// It does no I/O and reads no clock.
package judge

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// Judge turns readings into measurements. It keeps compiled conditions, and is safe for concurrent use.
type Judge struct {
	compiled *lru.Cache[conditionKey, *plan.Condition]
	tracers  *lru.Cache[string, *tracer]
}

type conditionKey struct {
	kind plan.Kind
	text string
	// typed says that the condition is compiled for these types, rather than for any.
	typed bool
	types plan.ValueTypes
}

// New returns a Judge with nothing compiled yet.
func New() *Judge {
	compiled, _ := lru.New[conditionKey, *plan.Condition](4096) // only a size below one fails
	tracers, _ := lru.New[string, *tracer](4096)
	return &Judge{compiled: compiled, tracers: tracers}
}

// Measure judges a reading. The metric has its Secrets filled in, and previous holds earlier
// results as ResultText wrote them. The measurement has no times, and is not yet sanitized.
func (j *Judge) Measure(metric *plan.MetricPlan, reading Reading, previous []string, scrubber *Scrubber) v1alpha1.Measurement {
	measurement := v1alpha1.Measurement{Value: reading.Value, Metadata: reading.Metadata}
	if metric.Settings.NoData != "" && reading.empty() && !j.statusIsData(metric, reading) {
		return applyNoData(metric.Settings.NoData, "no data", measurement)
	}
	earlier := make([]any, len(previous))
	for i, text := range previous {
		earlier[i] = ParseResult(text)
	}
	t := trial{judge: j, metric: metric, previous: earlier, status: reading.Status}
	result, explains := plan.Deref(reading.Result), metric.Rules.AtLeast(plan.Rules3)
	if explains && plan.IsNil(result) {
		result = nil // Argo Rollouts does not tell a nil list or map from nil
	}
	reading.NotJSON = reading.NotJSON && explains
	phase, because, err := t.decide(result, reading.Series)
	if err != nil {
		measurement.Phase, measurement.Message = v1alpha1.PhaseError, err.Error()
		if reading.NotJSON {
			measurement.Message += "; the reply was not JSON, so result is the text " + quoted(reading.Value, scrubber)
		} else if explains {
			measurement.Message += t.advice(err, result, reading.Series)
		}
		if !reading.KeepValue {
			measurement.Value = ""
		}
		return measurement
	}
	if explains {
		reading.Warn(ignoredPathWarning(metric, reading, scrubber))
		reading.Warn(t.mismatchWarning(result, reading.Series))
		measurement.Metadata = reading.Metadata
	}
	measurement.Phase = phase
	var comparisons []Comparison
	if metric.Rules.AtLeast(plan.Rules4) {
		found := t.explain(result, reading.Series, phase)
		comparisons = t.comparisons(found, reading, scrubber)
		measurement.Metadata = withComparisons(measurement.Metadata, comparisons)
		if doubted, inDoubt := t.doubt(measurement, reading, found, scrubber); inDoubt {
			return doubted
		}
		reading.Value = reading.exactValue()
	}
	if phase == v1alpha1.PhaseSuccessful {
		return measurement
	}
	measurement.Message = fmt.Sprintf("%s, so %s", whatDecided(comparisons, reading, scrubber), plaintext.OneLine(scrubber.Scrub(because)))
	if phase == v1alpha1.PhaseFailed {
		measurement.Message += describeCulprits(t.culprits(reading.Series), scrubber)
	}
	return measurement
}

// statusIsData reports whether a web reply says something even with an empty body.
func (j *Judge) statusIsData(metric *plan.MetricPlan, reading Reading) bool {
	return reading.Status >= 300 || slices.ContainsFunc([]string{metric.Spec.SuccessCondition, metric.Spec.FailureCondition}, func(text string) bool {
		compiled, err := j.compile(conditionKey{kind: metric.Kind, text: text})
		return err == nil && compiled.ReadsResponse
	})
}

func (j *Judge) compile(key conditionKey) (compiled *plan.Condition, err error) {
	if compiled, cached := j.compiled.Get(key); cached {
		return compiled, nil
	}
	if key.typed {
		compiled, err = plan.CompileTyped(key.kind, key.text, key.types)
	} else {
		compiled, err = plan.Compile(key.kind, key.text)
	}
	if err == nil {
		j.compiled.Add(key, compiled)
	}
	return compiled, err
}

func shown(reading Reading, scrubber *Scrubber) string {
	value := plaintext.OneLine(scrubber.Excerpt(reading.Value, 200))
	if reading.NotJSON {
		value = quoted(reading.Value, scrubber) + " (the reply was not JSON)"
	} else if value == "" {
		value = "nothing"
	}
	return value + acceptedStatus(reading)
}

func acceptedStatus(reading Reading) string {
	if reading.Status < 300 {
		return ""
	}
	return fmt.Sprintf(" (HTTP %d, judged under assay.acceptStatus)", reading.Status)
}

// quoted shows the start of a text with its white space, so that a trailing newline is seen.
func quoted(text string, scrubber *Scrubber) string {
	return strconv.Quote(plaintext.Cut(scrubber.Scrub(text), 200))
}

func applyNoData(policy plan.NoDataPolicy, lack string, m v1alpha1.Measurement) v1alpha1.Measurement {
	m.Message = fmt.Sprintf("%s, and assay.noData is %s", lack, policy)
	switch policy {
	case plan.NoDataPass:
		m.Phase = v1alpha1.PhaseSuccessful
	case plan.NoDataFail:
		m.Phase = v1alpha1.PhaseFailed
	case plan.NoDataInconclusive:
		m.Phase = v1alpha1.PhaseInconclusive
	case plan.NoDataWait:
		m.Phase = v1alpha1.PhaseInconclusive
		m.Metadata = plan.WithMetadata(m.Metadata, plan.KeyUndecided, "true")
	}
	return m
}

// trial evaluates one metric's conditions on results.
type trial struct {
	judge    *Judge
	metric   *plan.MetricPlan
	previous []any
	status   int
}

// condition is one of a metric's two. Its text may be empty.
type condition struct{ field, text string }

const (
	successField = "successCondition"
	failureField = "failureCondition"
)

func (t trial) conditions() []condition {
	return []condition{{successField, t.metric.Spec.SuccessCondition}, {failureField, t.metric.Spec.FailureCondition}}
}

func (t trial) variables(result any, series []Series) map[string]any {
	return map[string]any{"result": result, "previous": t.previous, "series": series, "response": map[string]any{"status": t.status}}
}

func (t trial) decide(result any, series []Series) (phase v1alpha1.Phase, because string, err error) {
	env := t.variables(result, series)
	success, failure := t.metric.Spec.SuccessCondition, t.metric.Spec.FailureCondition
	succeeded, err := t.evaluate(successField, success, env)
	if err != nil {
		return "", "", err
	}
	failed, err := t.evaluate(failureField, failure, env)
	switch {
	case err != nil:
		return "", "", err
	case failed:
		return v1alpha1.PhaseFailed, fmt.Sprintf("failureCondition (%s) is true", strings.TrimSpace(failure)), nil
	case succeeded || success == "":
		return v1alpha1.PhaseSuccessful, "", nil
	case failure == "":
		return v1alpha1.PhaseFailed, fmt.Sprintf("successCondition (%s) is false", strings.TrimSpace(success)), nil
	default:
		return v1alpha1.PhaseInconclusive, fmt.Sprintf("neither successCondition (%s) nor failureCondition (%s) is true",
			strings.TrimSpace(success), strings.TrimSpace(failure)), nil
	}
}

func (t trial) evaluate(field, text string, env map[string]any) (holds bool, err error) {
	if text == "" {
		return false, nil
	}
	compiled, err := t.compile(text, env)
	if err == nil {
		if holds, err = compiled.Holds(env); err == nil {
			return holds, nil
		}
	}
	if (Reading{Result: env["result"]}).empty() {
		err = fmt.Errorf("metric result is nil or empty: %w", err)
	}
	return false, &conditionError{field: field, text: text, compiled: compiled != nil, cause: err}
}

func (t trial) compile(text string, env map[string]any) (*plan.Condition, error) {
	key := conditionKey{kind: t.metric.Kind, text: text}
	if !t.metric.Rules.AtLeast(plan.Rules3) {
		return t.judge.compile(key)
	}
	actual := plan.ValueTypes{Result: reflect.TypeOf(env["result"]), Series: reflect.TypeOf(env["series"])}
	compiled, err := t.judge.compile(conditionKey{kind: key.kind, text: text, typed: true, types: actual})
	if err == nil {
		return compiled, nil
	}
	// An error page has another type than a good reply. So in `response.status == 503 || result.ok`,
	// only the branches that are taken must fit.
	if untyped, _ := t.judge.compile(key); untyped != nil && untyped.ReadsResponse && t.mismatch(text, env, true) == "" {
		return untyped, nil
	}
	return nil, err
}

// conditionError is a condition that could not be evaluated.
type conditionError struct {
	field, text string
	compiled    bool
	cause       error
}

func (e *conditionError) Error() string {
	return fmt.Sprintf(`could not evaluate %s "%s": %v`, e.field, e.text, e.cause)
}

// culprits returns the series that fail on their own, if the others together do not fail.
// Otherwise the failure is about the whole, such as a sum, and no series can be blamed.
func (t trial) culprits(series []Series) []Series {
	const mostTried = 2000
	if len(series) > mostTried {
		return nil
	}
	phaseOf := func(subset []Series) v1alpha1.Phase {
		values := []float64{}
		for _, s := range subset {
			values = append(values, s.Values...)
		}
		phase, _, _ := t.decide(values, subset) // an error has no phase
		return phase
	}
	var guilty, others []Series
	for _, s := range series {
		if phaseOf([]Series{s}) == v1alpha1.PhaseFailed {
			guilty = append(guilty, s)
		} else {
			others = append(others, s)
		}
	}
	if len(series) > 1 && phaseOf(others) == v1alpha1.PhaseFailed {
		return nil
	}
	return slices.DeleteFunc(guilty, func(s Series) bool { return len(s.Labels) == 0 })
}

func describeCulprits(culprits []Series, scrubber *Scrubber) string {
	const mostNamed = 3
	if len(culprits) == 0 {
		return ""
	}
	var names []string
	for _, series := range culprits[:min(len(culprits), mostNamed)] {
		names = append(names, scrubber.Excerpt(seriesName(series.Labels), 200))
	}
	if more := len(culprits) - mostNamed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return " for " + strings.Join(names, ", ")
}

func seriesName(labels map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if name != "__name__" {
			pairs = append(pairs, fmt.Sprintf("%s=%q", name, labels[name]))
		}
	}
	return labels["__name__"] + "{" + strings.Join(pairs, ",") + "}"
}
