package lint

import (
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// checkCondition checks one condition against the shape of the result, and against an empty one.
func (l *linter) checkCondition(at place, m *plan.MetricPlan, text string, query queryFacts) {
	facts := readCondition(text)
	if m.Kind == plan.KindCloudWatch && l.checkCloudWatchCondition(at, m, facts) {
		return
	}
	prometheus, indexes := m.Kind == plan.KindPrometheus, slices.ContainsFunc(facts.indexed, isResult)
	mayBeEmpty := !query.neverEmpty && m.Settings.NoData == ""
	late := facts.guardedLate
	if late != nil && isResult(late) && (!mayBeEmpty || m.Kind == plan.KindCloudWatch) {
		late = nil // CloudWatch returns a series even when it has no values
	}
	switch {
	case prometheus && query.shape == list && slices.ContainsFunc(facts.numbers, isResult):
		l.report(at, Warning, ruleResultShape,
			"the query gives a vector, so result is a list, but the condition takes it as a number; write result[0], or wrap the query in scalar()")
	case query.shape == number && indexes:
		l.report(at, Warning, ruleResultShape, "the query gives a scalar, but the condition takes result as a list; write result without an index")
	case late != nil:
		l.report(at, Warning, ruleUnguardedIndex,
			"the condition indexes %s before it tests its length, so it is an Error whenever that list is empty; put the test of len(%[1]s) first",
			plaintext.Cut(late.String(), 80))
	case !prometheus && query.shape != list, !indexes, !mayBeEmpty:
	case !slices.ContainsFunc(facts.guarded, isResult):
		l.report(at, Warning, ruleUnguardedIndex,
			"result[0] is an Error whenever the query finds no data; test len(result) > 0 first, or set the arg assay.noData")
	case strings.Contains(l.judge(m, text, "", []float64{}).Message, "index out of range"):
		l.report(at, Warning, ruleUnguardedIndex,
			"despite the test of its length, result[0] is an Error whenever the query finds no data; write len(result) > 0 && before it, or len(result) == 0 ||")
	}
}

// judge asks the engine what a metric with these conditions would make of a result.
func (l *linter) judge(m *plan.MetricPlan, success, failure string, result any) v1alpha1.Measurement {
	trial := *m
	trial.Spec.SuccessCondition, trial.Spec.FailureCondition = withStandIns(success), withStandIns(failure)
	return l.engine.Measure(&trial, judge.Reading{Result: result}, nil, &judge.Scrubber{})
}
