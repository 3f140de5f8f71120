package plan

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"
)

// Condition is a compiled successCondition or failureCondition.
type Condition struct {
	program       *vm.Program
	ReadsPrevious bool
	ReadsResponse bool
}

// freeNames collects the variables that an expression reads but does not declare with let.
type freeNames map[string]bool

// Visit sees a declaration after the uses inside it.
func (names freeNames) Visit(node *ast.Node) {
	switch node := (*node).(type) {
	case *ast.IdentifierNode:
		if _, seen := names[node.Value]; !seen {
			names[node.Value] = true
		}
	case *ast.VariableDeclaratorNode:
		names[node.Name] = false
	}
}

// Compile compiles a condition of a metric of this kind, for a result of any type.
func Compile(kind Kind, text string) (*Condition, error) {
	return compile(kind, text, types.Any, types.Array(types.Any), UntypedFunctions())
}

// ValueTypes are the Go types of what a provider fetched. A nil type is that of a nil value.
type ValueTypes struct{ Result, Series reflect.Type }

// CompileTyped compiles a condition against the types of an actual result, as Argo Rollouts does.
// Comparing unlike types, such as a list with a number, is then an error instead of false.
func CompileTyped(kind Kind, text string, actual ValueTypes) (*Condition, error) {
	typeOf := func(t reflect.Type) types.Type {
		if t == nil {
			return types.Nil
		}
		return types.TypeOf(reflect.Zero(t).Interface())
	}
	return compile(kind, text, typeOf(actual.Result), typeOf(actual.Series), conditionFunctions(new(func(float64) bool)))
}

func compile(kind Kind, text string, result, series types.Type, options []expr.Option) (*Condition, error) {
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, plainError(err)
	}
	// assay's own variables exist only where they are read, so that a template written for
	// Argo may still declare one of their names.
	reads := freeNames{}
	ast.Walk(&tree.Node, reads)
	env := types.Map{"result": result}
	if reads["previous"] {
		env["previous"] = types.Array(types.Any)
	}
	if reads["series"] && kind == KindPrometheus {
		env["series"] = series
	}
	if reads["response"] && kind == KindWeb {
		env["response"] = types.Map{"status": types.Int}
	}
	program, err := expr.Compile(text, append([]expr.Option{expr.Env(env)}, options...)...)
	if err != nil {
		return nil, plainError(err)
	}
	return &Condition{program: program, ReadsPrevious: reads["previous"], ReadsResponse: reads["response"]}, nil
}

// compileWithStandIns compiles a condition whose args may not all have values yet.
func compileWithStandIns(kind Kind, text string) (*Condition, error) {
	compiled, err := Compile(kind, argTag.ReplaceAllString(text, "1"))
	if err != nil && isDeferred(text) {
		return Compile(kind, argTag.ReplaceAllString(text, "result"))
	}
	return compiled, err
}

func (c *Condition) neverBoolean() bool {
	kind := c.program.Node().Type().Kind()
	return kind == reflect.Int || kind == reflect.Int64 || kind == reflect.Float64 || kind == reflect.String
}

// Holds evaluates the condition.
func (c *Condition) Holds(env map[string]any) (bool, error) {
	output, err := expr.Run(c.program, env)
	if err != nil {
		return false, plainError(err)
	}
	holds, ok := output.(bool)
	if !ok {
		return false, fmt.Errorf("expected bool, but got %T", output)
	}
	return holds, nil
}

// plainError drops expr's drawing of the source, which spans lines and may cut a Secret in two.
func plainError(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s (%d:%d)", located.Message, located.Line, located.Column+1)
	}
	cause, _, _ := strings.Cut(err.Error(), "\n") // after a panic of its own, the rest is a stack
	return errors.New(cause)
}
