package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// clause is a part of a condition that is true or false: a test, or a connective over further clauses.
type clause struct {
	// decisive is the outcome of a child that settles a connective alone: false for && and all,
	// true for ||, any and none. It is nil where every child counts.
	decisive *bool
	loop     bool

	// subject is what a test looks at, and is empty for a connective. [#0] stands for the index of
	// the outermost loop, [#1] for that of the next.
	subject string
	// operator has the subject on its left, and any enclosing ! folded in. It is empty if the
	// subject is itself true or false.
	operator         string
	swapped, negated bool
	// computed says that a side is neither read from a variable as it is, nor a constant.
	computed bool
	// guard marks a test that only makes sure of data, such as len(result) > 0.
	guard bool
	// twin marks one of result.up == true and result.up == "true", which together expect either type.
	twin bool
}

var (
	mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=", "in": "contains"}
	opposite = map[string]string{"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
)

// scope is what surrounds a clause.
type scope struct {
	negated bool
	// item spells #, and depth counts the loops.
	item  string
	depth int
	// aliases spell the variables that let gave to a path.
	aliases map[string]string
}

type clauseFinder struct {
	found map[ast.Node]*clause
	// equalities are the tests of a subject against a constant, by both without any quotes.
	equalities map[string][]equality
}

type equality struct {
	clause *clause
	quoted bool
}

// findClauses follows a condition through its connectives, down to its tests.
func findClauses(root ast.Node) map[ast.Node]*clause {
	finder := clauseFinder{found: map[ast.Node]*clause{}, equalities: map[string][]equality{}}
	finder.find(root, scope{})
	for _, alike := range finder.equalities {
		for _, one := range alike {
			one.clause.twin = slices.ContainsFunc(alike, func(other equality) bool { return other.quoted != one.quoted })
		}
	}
	return finder.found
}

func (f clauseFinder) find(node ast.Node, in scope) {
	connect := func(connective clause, children ...ast.Node) {
		f.found[node] = &connective
		for _, child := range children {
			f.find(child, in)
		}
	}
	switch node := node.(type) {
	case *ast.UnaryNode:
		in.negated = !in.negated
		connect(clause{}, node.Node)
		return
	case *ast.ConditionalNode:
		connect(clause{}, node.Cond, node.Exp1, node.Exp2)
		return
	case *ast.VariableDeclaratorNode:
		if pathOf(node.Value) != "" {
			alias := in.spell(node.Value)
			in.aliases = maps.Collect(maps.All(in.aliases))
			in.aliases[node.Name] = alias
		}
		connect(clause{}, node.Expr)
		return
	case *ast.BinaryNode:
		if or := node.Operator == "||" || node.Operator == "or"; or || node.Operator == "&&" || node.Operator == "and" {
			connect(clause{decisive: &or}, node.Left, node.Right)
			return
		}
		if mirrored[node.Operator] != "" || slices.Contains(textOperators, node.Operator) {
			f.found[node] = f.comparison(node, in)
			return
		}
	case *ast.BuiltinNode:
		if slices.Contains([]string{"all", "any", "none"}, node.Name) && len(node.Arguments) == 2 {
			if predicate, written := node.Arguments[1].(*ast.PredicateNode); written {
				in.item, in.depth = fmt.Sprintf("%s[#%d]", in.spell(node.Arguments[0]), in.depth), in.depth+1
				in.negated = in.negated != (node.Name == "none")
				connect(clause{decisive: new(node.Name != "all"), loop: true}, predicate.Node)
				return
			}
		}
	}
	f.found[node] = &clause{}
	if !isConstant(node) {
		_, isCall := node.(*ast.CallNode)
		f.found[node] = &clause{subject: in.spell(node), negated: in.negated, guard: isCall && pathOf(node) == ""}
	}
}

func (f clauseFinder) comparison(node *ast.BinaryNode, in scope) *clause {
	subject, bound := node.Left, node.Right
	test := &clause{operator: node.Operator, negated: in.negated}
	if isConstant(subject) && isConstant(bound) {
		return &clause{}
	}
	if mirror := mirrored[node.Operator]; mirror != "" && isConstant(subject) {
		subject, bound, test.operator, test.swapped = bound, subject, mirror, true
	}
	test.subject = in.spell(subject)
	test.computed = pathOf(subject) == "" || (pathOf(bound) == "" && !isConstant(bound))
	test.guard = bound.String() == "nil" || (strings.HasPrefix(test.subject, "len(") && bound.String() == "0")
	if test.operator == "==" || test.operator == "!=" {
		_, quoted := bound.(*ast.StringNode)
		key := test.subject + " " + strings.Trim(bound.String(), `"`)
		f.equalities[key] = append(f.equalities[key], equality{test, quoted})
	}
	if in.negated {
		if inverse, known := opposite[test.operator]; known {
			test.operator = inverse
		} else {
			test.operator = "not " + test.operator
		}
	}
	return test
}

func isConstant(node ast.Node) bool {
	return ast.Find(node, func(part ast.Node) bool {
		switch part.(type) {
		case *ast.IdentifierNode, *ast.PointerNode:
			return true
		}
		return false
	}) == nil
}

// spell writes an expression with # and aliases filled in, and without its conversions.
func (in scope) spell(node ast.Node) string {
	call := func(name string, arguments []ast.Node) string {
		if len(arguments) > 0 && slices.Contains([]string{"asFloat", "float", "default"}, name) {
			return in.spell(arguments[0])
		}
		if len(arguments) == 1 {
			return name + "(" + in.spell(arguments[0]) + ")"
		}
		return node.String()
	}
	side := func(part ast.Node) string {
		if _, nested := part.(*ast.BinaryNode); nested {
			return "(" + in.spell(part) + ")"
		}
		return in.spell(part)
	}
	switch node := node.(type) {
	case *ast.PointerNode:
		if node.Name == "" && in.item != "" {
			return in.item
		}
	case *ast.IdentifierNode:
		if alias, known := in.aliases[node.Value]; known {
			return alias
		}
	case *ast.ChainNode:
		return in.spell(node.Node)
	case *ast.MemberNode:
		return (&ast.MemberNode{Node: &ast.IdentifierNode{Value: side(node.Node)}, Property: node.Property}).String()
	case *ast.BinaryNode:
		return side(node.Left) + " " + node.Operator + " " + side(node.Right)
	case *ast.CallNode:
		return call(node.Callee.String(), node.Arguments)
	case *ast.BuiltinNode:
		return call(node.Name, node.Arguments)
	}
	return node.String()
}
