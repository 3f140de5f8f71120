package judge

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/analysis/plan"
)

// shape is the type of a value, in a template author's words. It is empty for nil, times and durations.
type shape string

const (
	shapeNumber  shape = "a number"
	shapeText    shape = "text"
	shapeBoolean shape = "a boolean"
	shapeList    shape = "a list"
	shapeObject  shape = "an object"
)

func shapeOf(x any) shape {
	switch x.(type) {
	case time.Time, time.Duration:
		return ""
	case bool:
		return shapeBoolean
	case string:
		return shapeText
	}
	if _, isNumber := plan.ToFloat(x); isNumber {
		return shapeNumber
	}
	switch reflect.ValueOf(x).Kind() {
	case reflect.Slice:
		return shapeList
	case reflect.Map, reflect.Struct:
		return shapeObject
	default:
		return ""
	}
}

// mismatchWarning finds a comparison that is false whatever is measured. The compiler cannot refuse
// one whose types only show in the data, as with result.down == 'true'.
func (t trial) mismatchWarning(result any, series []Series) string {
	var warnings []string
	for _, condition := range t.conditions() {
		if found := t.mismatch(condition.text, t.variables(result, series), true); found != "" {
			warnings = append(warnings, condition.field+" compares values that cannot be equal: "+found)
		}
	}
	return strings.Join(warnings, "; ")
}

var indexedResult = regexp.MustCompile(`\bresult\s*\[`)

// advice says what to write instead of a condition that could not be evaluated, after a semicolon.
func (t trial) advice(err error, result any, series []Series) string {
	failure, _ := errors.AsType[*conditionError](err)
	if result == nil {
		return "; write default(result, 0) to judge no data as 0, or set the arg assay.noData"
	}
	if found := t.mismatch(failure.text, t.variables(result, series), false); found != "" {
		return "; " + found
	}
	switch has := shapeOf(result); {
	case failure.compiled || has == "":
		return ""
	case has == shapeNumber && indexedResult.MatchString(failure.text):
		return "; result is a number, so write it without an index"
	default:
		return "; result is " + string(has)
	}
}

// mismatch describes an operation on unlike types, and how to mend it. A condition that held or did
// not gives its first such comparison. One that broke gives its last, which is where it stopped.
func (t trial) mismatch(text string, variables map[string]any, evaluated bool) (found string) {
	tracer := t.judge.tracer(text)
	if tracer == nil || (evaluated && !equalityOperator.MatchString(text)) {
		return ""
	}
	tracer.run(variables, operationObserver(func(seen operation) {
		if found == "" || !evaluated {
			found = cmp.Or(strayWhiteSpace(seen), t.unlikeTypes(seen), found)
		}
	}))
	return found
}

var equalityOperator = regexp.MustCompile(`[=!]=|\bin\b`)

// sides puts the variable of an operation first. Two lists are compared item by item.
func (o operation) sides() (left, right operand) {
	left, right = o.left, o.right
	if left.path == "" && right.path != "" {
		left, right = right, left
	}
	if shapeOf(left.value) == shapeList && shapeOf(right.value) == shapeList {
		if first, other := firstItem(left), firstItem(right); first.value != nil && other.value != nil {
			return first, other
		}
	}
	return left, right
}

// strayWhiteSpace describes two texts that differ only by white space around the variable.
func strayWhiteSpace(seen operation) string {
	left, right := seen.sides()
	a, _ := left.value.(string)
	b, isText := right.value.(string)
	if !isText || left.path == "" || a == b || strings.TrimSpace(a) != b || seen.operator == "in" || slices.Contains(textOperators, seen.operator) {
		return ""
	}
	return fmt.Sprintf("%s has white space around it, so write trim(%[1]s)", left.path)
}

// unlikeTypes describes an operation on values of unlike types, and how to mend it.
func (t trial) unlikeTypes(seen operation) string {
	switch seen.operator {
	case "asInt", "asFloat":
		if shapeOf(seen.left.value) == shapeText {
			return ""
		}
		return t.mend(seen.left, shapeNumber)
	case "isNaN", "isInf":
		return t.mend(seen.left, shapeNumber)
	case "in":
		return t.describeMembership(seen.left, seen.right)
	}
	if !slices.Contains(valueOperators, seen.operator) {
		return ""
	}
	left, right := seen.sides()
	if wanted := shapeOf(right.value); right.path != "" && (wanted == shapeList || wanted == shapeObject) {
		left, right = right, left
	}
	return t.mend(left, shapeOf(right.value))
}

// describeMembership reports `x in list` if no item that it looks at has the type of x.
func (t trial) describeMembership(needle, list operand) string {
	const mostChecked = 100
	first := firstItem(list)
	if first.value == nil || shapeOf(needle.value) == "" {
		return ""
	}
	items := reflect.ValueOf(list.value)
	for i := range min(items.Len(), mostChecked) {
		if shapeOf(items.Index(i).Interface()) == shapeOf(needle.value) {
			return ""
		}
	}
	if needle.path == "" && list.path != "" {
		return fmt.Sprintf("%s holds %s, not %s", list.path, shapeOf(first.value), shapeOf(needle.value))
	}
	return t.mend(needle, shapeOf(first.value))
}

// firstItem has no value unless the operand is a list with items.
func firstItem(list operand) (item operand) {
	if items := reflect.ValueOf(list.value); items.Kind() == reflect.Slice && items.Len() > 0 {
		item.value = items.Index(0).Interface()
	}
	if list.path != "" {
		item.path = list.path + "[0]"
	}
	return item
}

// mend says how to get a value of the wanted shape from an operand that has another.
func (t trial) mend(side operand, wanted shape) string {
	has, path := shapeOf(side.value), side.path
	if has == "" || wanted == "" || has == wanted {
		return ""
	}
	if path == "" {
		return fmt.Sprintf("%s stands where %s is expected", has, wanted)
	}
	fix := ""
	isSeries := func(x any) bool {
		return t.metric.Kind == plan.KindCloudWatch && reflect.ValueOf(x).Kind() == reflect.Struct && shapeOf(x) == shapeObject
	}
	switch {
	case isSeries(firstItem(side).value):
		fix = "write " + path + "[0].Values[0] for the newest point"
	case isSeries(side.value):
		fix = "write " + path + ".Values[0] for the newest point"
	case has == shapeList:
		fix = fmt.Sprintf("write %s[0] for its first item, or all(%[1]s, …) for every one", path)
	case has == shapeObject:
		fix = "name one of its fields, as in " + path + ".name"
	case has == shapeText && wanted == shapeNumber:
		fix = "write asFloat(" + path + ")"
	case has == shapeText && wanted == shapeBoolean:
		fix = "put the other value in quotes"
	case wanted == shapeText && slices.Contains([]shape{shapeNumber, shapeBoolean}, has):
		fix = "write the other value without quotes"
	case has == shapeBoolean && wanted == shapeNumber:
		fix = "compare it with true or false"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s is %s, not %s, so %s", path, has, wanted, fix), ", so ")
}

// ignoredPathWarning reports conditions that were written for a JSON field and got a whole text instead.
func ignoredPathWarning(metric *plan.MetricPlan, reading Reading, scrubber *Scrubber) string {
	web := metric.Spec.Provider.Web
	if !reading.NotJSON || web == nil || web.JSONPath == "" || metric.Spec.SuccessCondition+metric.Spec.FailureCondition == "" {
		return ""
	}
	return "the reply was not JSON, so jsonPath was ignored and result is the text " + quoted(reading.Value, scrubber)
}
