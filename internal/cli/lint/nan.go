package lint

import (
	"math"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// checkNaN finds conditions that pass a canary with no traffic. Every comparison with NaN is false,
// so under assay.noData: evaluate a failureCondition alone never fails it.
func (l *linter) checkNaN(metric place, m *plan.MetricPlan, query queryFacts) {
	success, failure := m.Spec.SuccessCondition, m.Spec.FailureCondition
	// A condition that calls isNaN has decided what NaN means.
	if !query.mayBeNaN || m.Settings.NoData != "" || readCondition(success).reads["isNaN"] || readCondition(failure).reads["isNaN"] {
		return
	}
	phaseOf := func(value float64) v1alpha1.Phase {
		if query.shape == number {
			return l.judge(m, success, failure, value).Phase
		}
		return l.judge(m, success, failure, []float64{value}).Phase
	}
	// Conditions that pass every number do not judge the value at all.
	judgesValue := slices.ContainsFunc([]float64{-math.MaxFloat64, 0, 1, math.MaxFloat64}, func(value float64) bool {
		return phaseOf(value) != v1alpha1.PhaseSuccessful
	})
	if !judgesValue || phaseOf(math.NaN()) != v1alpha1.PhaseSuccessful {
		return
	}
	at := metric.sub(".failureCondition")
	if success != "" {
		at = metric.sub(".successCondition")
	}
	l.report(at, Warning, ruleNaNPasses, "the query gives NaN when there is no traffic, and under assay.noData: evaluate the conditions let NaN pass; "+
		"say what a good value is in a successCondition, test isNaN, or remove that setting")
}

// mayBeNaN reports whether a query gives NaN, rather than a number or no series, when nothing happens.
func mayBeNaN(node metricsql.Expr) bool {
	switch node := node.(type) {
	case *metricsql.RollupExpr:
		return mayBeNaN(node.Expr)
	case *metricsql.AggrFuncExpr:
		return !slices.Contains([]string{"count", "count_values", "group"}, node.Name) && slices.ContainsFunc(node.Args, mayBeNaN)
	case *metricsql.FuncExpr:
		switch node.Name {
		case "histogram_quantile", "histogram_avg", "histogram_fraction":
			return true
		case "scalar":
			return slices.ContainsFunc(node.Args, func(arg metricsql.Expr) bool { return !neverEmpty(arg) || mayBeNaN(arg) })
		case "absent", "absent_over_time", "count_over_time", "present_over_time", "timestamp":
			return false
		}
		return slices.ContainsFunc(node.Args, mayBeNaN)
	case *metricsql.BinaryOpExpr:
		switch strings.ToLower(node.Op) {
		case "==", "<", "<=", ">", ">=", "and", "unless":
			return false // a filter drops NaN, or is there to drop the series that would be NaN
		case "!=":
			return !node.Bool && mayBeNaN(node.Left)
		case "/":
			return !neverZero(node.Right) || mayBeNaN(node.Left)
		}
		return mayBeNaN(node.Left) || mayBeNaN(node.Right)
	}
	return false
}

// neverZero recognises a constant, and the usual ways to keep a denominator from being zero.
func neverZero(node metricsql.Expr) bool {
	switch node := node.(type) {
	case *metricsql.NumberExpr:
		return node.N != 0
	case *metricsql.DurationExpr:
		return true
	case *metricsql.MetricExpr:
		return strings.Contains(string(node.AppendString(nil)), standIn) // an arg, which is most likely a constant
	case *metricsql.AggrFuncExpr:
		return node.Name == "count" || slices.ContainsFunc(node.Args, neverZero)
	case *metricsql.FuncExpr:
		switch node.Name {
		case "clamp_min", "clamp":
			return len(node.Args) > 1 && neverZero(node.Args[1])
		case "vector":
			return slices.ContainsFunc(node.Args, neverZero)
		}
		return node.Name == "count_over_time"
	case *metricsql.BinaryOpExpr:
		switch strings.ToLower(node.Op) {
		case ">", "!=":
			return !node.Bool
		case "+", ">=":
			return !node.Bool && (neverZero(node.Left) || neverZero(node.Right))
		case "or", "*", "/":
			return neverZero(node.Left) && neverZero(node.Right)
		}
	}
	return false
}
