package lint

import (
	"regexp"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// anyTag matches any {{…}} that is left in a text after planning. plan.References says which are args.
var anyTag = regexp.MustCompile(`\{\{[^{}]*\}\}`)

// withStandIns puts a number in place of each arg that has no value yet, so that a condition parses.
func withStandIns(condition string) string { return anyTag.ReplaceAllString(condition, "1") }

// conditionFacts is what a condition does with its variables.
type conditionFacts struct {
	// numbers are the parts that it uses as a number.
	numbers []ast.Node
	// indexed are the lists that it takes an item of by position, and guarded those whose length it tests.
	indexed, guarded []ast.Node
	// guardedLate is a list that it indexes before it tests the length.
	guardedLate ast.Node
	// aggregated are the lists whose items it adds up or compares, as in max(result).
	aggregated []ast.Node
	// listOf maps each # in a predicate to the list that it is an item of.
	listOf map[*ast.PointerNode]ast.Node
	// comparedWithStatus are the parts that it compares with an HTTP status, such as 200.
	comparedWithStatus []ast.Node
	// reads are the variables and functions that it uses and does not declare.
	reads map[string]bool
	// narrows names a call of default or isNil on something other than the whole result.
	narrows string
}

// readCondition learns nothing from a condition that does not parse, which the engine reports.
func readCondition(text string) conditionFacts {
	facts := conditionFacts{reads: map[string]bool{}, listOf: map[*ast.PointerNode]ast.Node{}}
	if tree, err := parser.Parse(withStandIns(text)); err == nil {
		ast.Walk(&tree.Node, &facts)
	}
	return facts
}

// Visit sees the nodes from left to right, each after those inside it. That is the order of evaluation.
func (f *conditionFacts) Visit(node *ast.Node) {
	switch node := (*node).(type) {
	case *ast.IdentifierNode:
		f.reads[node.Value] = true
	case *ast.VariableDeclaratorNode:
		delete(f.reads, node.Name)
	case *ast.MemberNode:
		switch node.Property.(type) {
		case *ast.IntegerNode, *ast.UnaryNode:
			f.indexed = append(f.indexed, node.Node)
		}
	case *ast.BuiltinNode:
		f.visitBuiltin(node)
	case *ast.CallNode:
		f.visitCall(node)
	case *ast.BinaryNode:
		f.visitOperand(node.Operator, node.Left, node.Right)
		f.visitOperand(node.Operator, node.Right, node.Left)
	}
}

func (f *conditionFacts) visitBuiltin(call *ast.BuiltinNode) {
	if len(call.Arguments) == 0 {
		return
	}
	first := call.Arguments[0]
	switch call.Name {
	case "len", "count", "any":
		f.guard(first)
	case "abs", "ceil", "floor", "round", "float", "int":
		f.numbers = append(f.numbers, first)
	case "max", "min", "sum", "mean", "median":
		if len(call.Arguments) == 1 {
			f.aggregated = append(f.aggregated, first)
		}
	}
	for i := range call.Arguments[1:] {
		if _, isPredicate := call.Arguments[1+i].(*ast.PredicateNode); isPredicate {
			ast.Walk(&call.Arguments[1+i], itemBinder{f.listOf, first})
		}
	}
}

// itemBinder binds to a list each # that no predicate further in has bound already.
type itemBinder struct {
	listOf map[*ast.PointerNode]ast.Node
	list   ast.Node
}

func (b itemBinder) Visit(node *ast.Node) {
	if pointer, ok := (*node).(*ast.PointerNode); ok && pointer.Name == "" && b.listOf[pointer] == nil {
		b.listOf[pointer] = b.list
	}
}

func (f *conditionFacts) guard(list ast.Node) {
	// Comparing every pair would be slow for a generated condition, and no written one is this long.
	const most = 100
	if f.guardedLate == nil && len(f.guarded) < most {
		same := func(other ast.Node) bool { return withoutDefault(other).String() == withoutDefault(list).String() }
		if slices.ContainsFunc(f.indexed, same) && !slices.ContainsFunc(f.guarded, same) {
			f.guardedLate = list
		}
	}
	f.guarded = append(f.guarded, list)
}

func (f *conditionFacts) visitCall(call *ast.CallNode) {
	if len(call.Arguments) == 0 {
		return
	}
	switch name := call.Callee.String(); name {
	case "asInt", "asFloat", "isNaN", "isInf":
		f.numbers = append(f.numbers, call.Arguments[0])
	case "default", "isNil":
		if !isResult(call.Arguments[0]) {
			f.narrows = name
		}
	}
}

func (f *conditionFacts) visitOperand(operator string, operand, other ast.Node) {
	if slices.Contains([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, operator) && isHTTPStatus(other) {
		f.comparedWithStatus = append(f.comparedWithStatus, withoutConversion(operand))
	}
	switch operator {
	case "<", "<=", ">", ">=", "+", "-", "*", "/":
		f.numbers = append(f.numbers, operand)
	case "==", "!=":
		switch other.(type) {
		case *ast.IntegerNode, *ast.FloatNode, *ast.UnaryNode:
			f.numbers = append(f.numbers, operand)
		case *ast.ArrayNode:
			f.guard(operand)
		}
	}
}

// withoutDefault returns x for default(x, y), which leaves a list as it is, even an empty one.
func withoutDefault(node ast.Node) ast.Node {
	if call, ok := node.(*ast.CallNode); ok && call.Callee.String() == "default" && len(call.Arguments) > 0 {
		return call.Arguments[0]
	}
	return node
}

func isResult(node ast.Node) bool {
	identifier, ok := withoutDefault(node).(*ast.IdentifierNode)
	return ok && identifier.Value == "result"
}
