package view

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
)

// Gauge reads from a metric's values the one number that its conditions are about.
type Gauge struct {
	Thresholds []Threshold
	// path leads into the value, by keys and by indexes in decimal.
	path []string
	// lowest says which of several numbers is the worst.
	lowest bool
}

// Threshold is a number that a condition compares the result with.
type Threshold struct {
	Value float64
	// Label is such as "succeeds < 0.05".
	Label string
	// Below says that the label speaks of the values under the threshold.
	Below bool
}

// comparison is `result… operator number`.
type comparison struct {
	path     []string
	operator string
	number   float64
}

// GaugeOf finds the simple comparisons in a metric's conditions. The first says what to read.
func GaugeOf(metric *plan.MetricPlan) Gauge {
	var gauge Gauge
	if !metric.Judged() {
		return gauge
	}
	for _, condition := range []struct{ verb, text string }{
		{"succeeds", metric.Spec.SuccessCondition}, {"fails", metric.Spec.FailureCondition},
	} {
		tree, err := parser.Parse(condition.text)
		if err != nil {
			continue
		}
		for _, c := range comparisons(tree.Node, nil) {
			if len(gauge.Thresholds) == 0 {
				gauge.path, gauge.lowest = c.path, strings.HasPrefix(c.operator, ">") == (condition.verb == "succeeds")
			}
			if slices.Equal(c.path, gauge.path) {
				label := condition.verb + " " + c.operator + " " + judge.FormatFloat(c.number)
				gauge.Thresholds = append(gauge.Thresholds, Threshold{Value: c.number, Label: label, Below: strings.HasPrefix(c.operator, "<")})
			}
		}
	}
	return gauge
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}

// comparisons looks through and, or, all and any. Each is the path of the list that # runs over.
func comparisons(node ast.Node, each []string) []comparison {
	switch node := node.(type) {
	case *ast.BinaryNode:
		if slices.Contains([]string{"&&", "||", "and", "or"}, node.Operator) {
			return append(comparisons(node.Left, each), comparisons(node.Right, each)...)
		}
		operator, subject, bound := node.Operator, node.Left, node.Right
		if _, first := literal(subject); first {
			operator, subject, bound = mirrored[operator], bound, subject
		}
		path, isResult := pathOf(subject, each)
		if number, isNumber := literal(bound); isResult && isNumber && mirrored[operator] != "" {
			return []comparison{{path, operator, number}}
		}
	case *ast.BuiltinNode:
		if (node.Name == "all" || node.Name == "any") && len(node.Arguments) == 2 {
			if list, isResult := pathOf(node.Arguments[0], each); isResult {
				return comparisons(node.Arguments[1], list)
			}
		}
	case *ast.PredicateNode:
		return comparisons(node.Node, each)
	}
	return nil
}

func literal(node ast.Node) (float64, bool) {
	switch node := node.(type) {
	case *ast.IntegerNode:
		return float64(node.Value), true
	case *ast.FloatNode:
		return node.Value, true
	case *ast.UnaryNode:
		number, isNumber := literal(node.Node)
		return -number, isNumber && node.Operator == "-"
	}
	return 0, false
}

// pathOf returns where in the result an expression reads, if that is all it does. The path is never nil then.
func pathOf(node ast.Node, each []string) ([]string, bool) {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		return []string{}, node.Value == "result"
	case *ast.PointerNode:
		return each, each != nil && node.Name == ""
	case *ast.ChainNode:
		return pathOf(node.Node, each)
	case *ast.MemberNode:
		path, isResult := pathOf(node.Node, each)
		switch key := node.Property.(type) {
		case *ast.StringNode:
			return append(slices.Clip(path), key.Value), isResult
		case *ast.IntegerNode:
			return append(slices.Clip(path), strconv.Itoa(key.Value)), isResult
		}
	case *ast.CallNode:
		if slices.Contains([]string{"asFloat", "asInt", "default"}, node.Callee.String()) && len(node.Arguments) > 0 {
			return pathOf(node.Arguments[0], each)
		}
	case *ast.BuiltinNode:
		if node.Name == "float" && len(node.Arguments) == 1 {
			return pathOf(node.Arguments[0], each)
		}
	}
	return nil, false
}

// Read returns the number in a measurement's value, or the worst of several.
func (g Gauge) Read(value string) (float64, bool) {
	numbers := numbersAt(judge.ParseResult(value), g.path)
	switch {
	case len(numbers) == 0:
		return 0, false
	case g.lowest:
		return slices.Min(numbers), true
	default:
		return slices.Max(numbers), true
	}
}

func numbersAt(value any, path []string) []float64 {
	switch value := value.(type) {
	case []any:
		if len(path) > 0 {
			if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(value) {
				return numbersAt(value[i], path[1:])
			}
		}
		var numbers []float64
		for _, item := range value {
			numbers = append(numbers, numbersAt(item, path)...)
		}
		return numbers
	case map[string]any:
		if len(path) > 0 {
			return numbersAt(value[path[0]], path[1:])
		}
	case string:
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			return numbersAt(number, path)
		}
	case float64:
		// Beyond this a chart's range would overflow.
		const largest = 1e150
		if len(path) == 0 && math.Abs(value) < largest {
			return []float64{value}
		}
	}
	return nil
}

// Figure writes a number to four significant digits.
func Figure(number float64) string {
	if size := math.Abs(number); size >= 1e4 && size < 1e12 {
		return strconv.FormatFloat(number, 'f', 0, 64)
	}
	return strconv.FormatFloat(number, 'g', 4, 64)
}
