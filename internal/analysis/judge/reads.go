package judge

import (
	"slices"

	"github.com/expr-lang/expr/ast"
)

// reads is how a condition's text uses the result.
type reads struct {
	// result says that it uses result or series at all.
	result bool
	// first and last say that it picks that item of a list, and more that it looks at any other.
	first, last, more bool
	asksAboutNaN      bool
}

func (r reads) with(other reads) reads {
	return reads{r.result || other.result, r.first || other.first, r.last || other.last, r.more || other.more, r.asksAboutNaN || other.asksAboutNaN}
}

// oneEnd reports whether only the first item is read, or only the last.
func (r reads) oneEnd() bool { return r.first != r.last && !r.more }

type readsFinder struct {
	reads
	// uses says of each mention of the list whether it is known to look at no item but an end.
	uses map[ast.Node]bool
}

func findReads(root ast.Node) reads {
	finder := &readsFinder{uses: map[ast.Node]bool{}}
	ast.Walk(&root, finder)
	for _, explained := range finder.uses {
		finder.result, finder.more = true, finder.more || !explained
	}
	return finder.reads
}

// Visit sees a mention before the expression around it.
func (f *readsFinder) Visit(place *ast.Node) {
	switch node := (*place).(type) {
	case *ast.IdentifierNode:
		if node.Value == "result" || node.Value == "series" {
			f.uses[node] = false
		}
		f.asksAboutNaN = f.asksAboutNaN || node.Value == "isNaN"
	case *ast.StringNode:
		f.asksAboutNaN = f.asksAboutNaN || node.Value == "NaN"
	case *ast.MemberNode:
		f.use(node.Node, node.Property.String())
	case *ast.BuiltinNode:
		if len(node.Arguments) == 1 {
			f.use(node.Arguments[0], node.Name)
		}
	case *ast.CallNode:
		if len(node.Arguments) == 1 {
			f.use(node.Arguments[0], node.Callee.String())
		}
	case *ast.BinaryNode:
		f.useLength(node.Left, node.Right)
		f.useLength(node.Right, node.Left)
		if node.Operator == "==" || node.Operator == "!=" {
			f.use(node.Left, node.Right.String())
			// Only NaN differs from itself.
			f.asksAboutNaN = f.asksAboutNaN || (pathOf(node.Left) != "" && node.Left.String() == node.Right.String())
		}
	}
}

// useLength notes a test for an empty list. A condition that counts further expects several series.
func (f *readsFinder) useLength(side, other ast.Node) {
	length, isCall := side.(*ast.BuiltinNode)
	number, isNumber := other.(*ast.IntegerNode)
	if isCall && length.Name == "len" && len(length.Arguments) == 1 && isNumber && number.Value <= 1 {
		f.use(length.Arguments[0], "[]")
	}
}

// use notes an index, a function or a constant that is applied to the list.
func (f *readsFinder) use(list ast.Node, how string) {
	if call, isCall := list.(*ast.CallNode); isCall && call.Callee.String() == "default" && len(call.Arguments) > 0 {
		list = call.Arguments[0]
	}
	if _, mentioned := f.uses[list]; !mentioned {
		return
	}
	first, last := how == "0" || how == "first", slices.Contains([]string{"-1", "last", "len(result) - 1"}, how)
	f.first, f.last = f.first || first, f.last || last
	f.uses[list] = first || last || slices.Contains([]string{"isNil", "nil", "[]"}, how)
}
