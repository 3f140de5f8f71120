package plan

import (
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/expr-lang/expr"
)

// conditionFunctions are the functions that Argo Rollouts adds to expr. The compiler checks
// calls of isNaN and isInf against the given signature.
func conditionFunctions(floatTestSignature any) []expr.Option {
	return []expr.Option{
		unary("asInt", asInt),
		unary("asFloat", asFloat),
		expr.Function("isNaN", floatTest(math.IsNaN), floatTestSignature),
		expr.Function("isInf", floatTest(func(f float64) bool { return math.IsInf(f, 0) }), floatTestSignature),
		unary("isNil", func(x any) (bool, error) { return IsNil(x), nil }),
		expr.Function("default", func(args ...any) (any, error) {
			if IsNil(args[0]) {
				return args[1], nil
			}
			return Deref(args[0]), nil
		}, new(func(any, any) any)),
	}
}

// UntypedFunctions are Argo's functions, for a result of any type.
func UntypedFunctions() []expr.Option { return conditionFunctions(new(func(any) bool)) }

func unary[T any](name string, f func(any) (T, error)) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) { return f(Deref(args[0])) }, new(func(any) T))
}

func floatTest(test func(float64) bool) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		x := Deref(args[0])
		number, ok := ToFloat(x)
		if !ok {
			return false, fmt.Errorf("expected a number, but got %T", x)
		}
		return test(number), nil
	}
}

// ToFloat converts a number of any Go type.
func ToFloat(x any) (float64, bool) {
	switch value := reflect.ValueOf(x); {
	case value.CanFloat():
		return value.Float(), true
	case value.CanInt():
		return float64(value.Int()), true
	case value.CanUint():
		return float64(value.Uint()), true
	}
	return 0, false
}

func asFloat(x any) (float64, error) {
	if text, ok := x.(string); ok {
		return strconv.ParseFloat(text, 64)
	}
	if number, ok := ToFloat(x); ok {
		return number, nil
	}
	return 0, fmt.Errorf("asFloat does not take %T", x)
}

func asInt(x any) (int64, error) {
	if text, ok := x.(string); ok {
		return strconv.ParseInt(text, 10, 64)
	}
	if value := reflect.ValueOf(x); value.CanInt() {
		return value.Int(), nil
	}
	number, ok := ToFloat(x)
	if !ok {
		return 0, fmt.Errorf("asInt does not take %T", x)
	}
	// Go leaves this conversion to the processor, and amd64's answer would pass any upper bound.
	if math.IsNaN(number) || math.Abs(number) >= math.MaxInt64 {
		return 0, fmt.Errorf("asInt cannot make a whole number of %v", number)
	}
	return int64(number), nil
}

// IsNil reports whether a result is nil, or a nil pointer, map or slice.
func IsNil(x any) bool {
	switch value := reflect.ValueOf(x); value.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Pointer, reflect.Map, reflect.Slice:
		return value.IsNil()
	default:
		return false
	}
}

// Deref returns what a result points at, or the result itself if it is no pointer.
func Deref(x any) any {
	value := reflect.ValueOf(x)
	if value.Kind() != reflect.Pointer {
		return x
	}
	if value.IsNil() {
		return nil
	}
	return value.Elem().Interface()
}
