package lint

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// cloudWatchPart is what a part of a condition stands for, when result comes from CloudWatch.
type cloudWatchPart string

const (
	allSeries cloudWatchPart = "a list of CloudWatch series"
	oneSeries cloudWatchPart = "a CloudWatch series"
	itsValues cloudWatchPart = "the list of a series' values"
)

// cloudWatchPart returns "" for anything else, and for what it cannot tell.
func (f conditionFacts) cloudWatchPart(node ast.Node) cloudWatchPart {
	itemOf := func(list ast.Node) cloudWatchPart {
		if f.cloudWatchPart(list) == allSeries {
			return oneSeries
		}
		return ""
	}
	switch node := withoutDefault(node).(type) {
	case *ast.IdentifierNode:
		if isResult(node) {
			return allSeries
		}
	case *ast.PointerNode:
		return itemOf(f.listOf[node])
	case *ast.ChainNode:
		return f.cloudWatchPart(node.Node)
	case *ast.SliceNode:
		return f.cloudWatchPart(node.Node)
	case *ast.MemberNode:
		name, isField := node.Property.(*ast.StringNode)
		if !isField {
			return itemOf(node.Node)
		}
		if name.Value == "Values" && f.cloudWatchPart(node.Node) == oneSeries {
			return itsValues
		}
	case *ast.BuiltinNode:
		switch {
		case len(node.Arguments) == 0:
		case slices.Contains([]string{"first", "last", "find", "findLast"}, node.Name):
			return itemOf(node.Arguments[0])
		case slices.Contains([]string{"filter", "sortBy", "reverse"}, node.Name):
			return f.cloudWatchPart(node.Arguments[0])
		}
	}
	return ""
}

// checkCloudWatchCondition reports whether it found a mistake.
func (l *linter) checkCloudWatchCondition(at place, m *plan.MetricPlan, facts conditionFacts) bool {
	isValues := func(node ast.Node) bool { return facts.cloudWatchPart(node) == itsValues }
	for _, node := range slices.Concat(facts.numbers, slices.DeleteFunc(slices.Clone(facts.aggregated), isValues)) {
		if part := facts.cloudWatchPart(node); part != "" {
			l.report(at, Warning, ruleResultShape, "%s is %s, but the condition takes it for numbers; "+
				"write result[0].Values[0] for the newest value, or all(result[0].Values, {# < 1}) for every one", plaintext.Cut(node.String(), 80), part)
			return true
		}
	}
	i := slices.IndexFunc(facts.indexed, isValues)
	if i < 0 || slices.ContainsFunc(facts.guarded, isValues) || m.Settings.NoData != "" {
		return false
	}
	l.report(at, Warning, ruleUnguardedIndex, "%s[0] is an Error whenever the query finds no data; test len(%[1]s) > 0 first, or set the arg assay.noData",
		plaintext.Cut(facts.indexed[i].String(), 80))
	return true
}
