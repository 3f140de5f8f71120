package manifest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/assay/assay/api/v1alpha1"
)

// maxProblems is how many problems of one object are reported.
const maxProblems = 100

// decoder converts one object's nodes to the JSON values that its Go types expect. It reports and leaves out
// what does not fit, so that one pass finds every problem. Its methods return nil for a value that is left
// out.
type decoder struct {
	set      *Set
	object   *Object
	problems int
	// enclosing are the structs around the node at hand, outermost first.
	enclosing []scope
}

func (d *decoder) report(severity Severity, line int, field, format string, args ...any) {
	if d.problems++; d.problems > maxProblems+1 {
		return
	} else if d.problems > maxProblems {
		severity, format, args = Error, "the object has over %d problems; fix these to see the rest", []any{maxProblems}
	}
	problem := d.object.Problem(severity, field, format, args...)
	problem.Line = line
	d.set.Problems = append(d.set.Problems, problem)
}

func (d *decoder) refuse(line int, field, format string, args ...any) {
	d.report(Error, line, field, format, args...)
}

// builtIn are the bodies under provider.plugin whose fields are known.
var builtIn = map[string]reflect.Type{
	v1alpha1.PluginApproval: reflect.TypeFor[v1alpha1.ApprovalMetric](),
	v1alpha1.PluginCompare:  reflect.TypeFor[v1alpha1.CompareMetric](),
	v1alpha1.PluginWorkflow: reflect.TypeFor[v1alpha1.WorkflowMetric](),
}

// selfDecoding says what to write for the types that read their own JSON.
var selfDecoding = map[reflect.Type]string{
	reflect.TypeFor[intstr.IntOrString](): "a whole number or a string",
	reflect.TypeFor[resource.Quantity]():  "a quantity such as 100m or 64Mi",
	reflect.TypeFor[metav1.Time]():        "a time such as 2026-01-02T15:04:05Z",
}

func (d *decoder) fit(n *node, t reflect.Type, field string) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case n.isNull():
		return nil
	case t == reflect.TypeFor[json.Number]() && n.kind == yaml.ScalarNode:
		return d.dynamic(n, field)
	case selfDecoding[t] != "":
		encoded, err := json.Marshal(n.value)
		if n.kind != yaml.ScalarNode || err != nil || json.Unmarshal(encoded, reflect.New(t).Interface()) != nil {
			return d.mismatch(n, field, selfDecoding[t])
		}
		return n.value
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return d.dynamic(n, field)
	case t == reflect.TypeFor[[]byte]():
		if _, err := base64.StdEncoding.DecodeString(n.text); err != nil || n.kind != yaml.ScalarNode {
			d.refuse(d.object.Line(field), field, "the value is not base64; encode it, or move it under stringData")
			return nil
		}
		return n.text
	case t.Kind() == reflect.Slice:
		return d.list(n, t.Elem(), field)
	case t.Kind() != reflect.Struct && t.Kind() != reflect.Map:
		return d.primitive(n, t, field)
	case n.kind != yaml.MappingNode || unquotedTag(n) != "":
		return d.mismatch(n, field, "a map"+keysOf(t))
	case t.Kind() == reflect.Map:
		return d.dictionary(n, t.Elem(), field)
	}
	return d.structure(n, t, field)
}

func (d *decoder) primitive(n *node, t reflect.Type, field string) any {
	switch t.Kind() {
	case reflect.String:
		if n.kind != yaml.ScalarNode {
			return d.mismatch(n, field, "a string")
		}
		if _, isString := n.value.(string); isString {
			return n.value
		}
		fix := fmt.Sprintf("write %q", n.text)
		if d.object.Kind == KindSecret {
			fix = "put it in quotes"
		}
		d.report(Tolerated, d.object.Line(field), field, "YAML reads this as %s, but a cluster takes only a string here; %s", describe(n), fix)
		return n.text
	case reflect.Bool:
		if _, isBool := n.value.(bool); !isBool {
			return d.mismatch(n, field, "true or false")
		}
	default:
		number, isWhole := n.value.(int64)
		if !isWhole {
			return d.mismatch(n, field, "a whole number")
		}
		if zero := reflect.Zero(t); zero.CanInt() && zero.OverflowInt(number) {
			return d.mismatch(n, field, fmt.Sprintf("a whole number of %d bits", t.Bits()))
		}
	}
	return n.value
}

// list keeps a zero value in place of a bad item, so that the others keep their indexes.
func (d *decoder) list(n *node, itemType reflect.Type, field string) any {
	if n.kind != yaml.SequenceNode {
		return d.mismatch(n, field, `a list, with "- " before each item`)
	}
	items := make([]any, len(n.items))
	for i, item := range n.items {
		if d.problems > maxProblems {
			return items[:i] // no more would be reported, and each zero value takes memory
		}
		at := d.enterItem(field, i, item)
		if item.isNull() {
			d.refuse(item.line, at, "the item is empty; fill it in or remove it")
		}
		items[i] = d.fit(item, itemType, at)
	}
	return items
}

func (d *decoder) dictionary(n *node, valueType reflect.Type, field string) map[string]any {
	values := map[string]any{}
	for _, e := range d.entries(n, field) {
		t := valueType
		if body, known := builtIn[e.name]; known && strings.HasSuffix(field, ".provider.plugin") {
			t = body
		}
		if value := d.fit(e.value, t, e.field); value != nil || t.Kind() != reflect.String {
			values[e.name] = value
		}
	}
	return values
}

// dynamic converts a node that may hold any JSON, such as a web metric's jsonBody.
func (d *decoder) dynamic(n *node, field string) any {
	switch {
	case unquotedTag(n) != "":
		return d.mismatch(n, field, "a string")
	case n.kind == yaml.MappingNode:
		values := map[string]any{}
		for _, e := range d.entries(n, field) {
			values[e.name] = d.dynamic(e.value, e.field)
		}
		return values
	case n.kind == yaml.SequenceNode:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = d.dynamic(item, d.enterItem(field, i, item))
		}
		return items
	}
	if number, ok := n.value.(float64); ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
		d.refuse(n.line, field, "JSON has no such number; put it in quotes")
		return nil
	}
	return n.value
}

func (d *decoder) enterItem(list string, index int, item *node) (field string) {
	return d.enter(list, fmt.Sprintf("[%d]", index), item.line)
}

// enter returns the path of a part of a field, and remembers its line.
func (d *decoder) enter(field, part string, line int) string {
	if len(field)+len(part) > maxFieldPath {
		return field
	}
	field = strings.TrimPrefix(field+part, ".")
	d.object.lines[field] = line
	return field
}

type namedEntry struct {
	entry
	name, field string
}

// entries returns a map's entries, the last of each key only, and remembers their lines.
func (d *decoder) entries(n *node, field string) []namedEntry {
	var kept []namedEntry
	position := map[string]int{}
	for _, e := range n.entries {
		if e.key.kind != yaml.ScalarNode || e.key.isNull() {
			d.refuse(e.key.line, field, "a key is %s; put it in quotes", describe(e.key))
			continue
		}
		name := fmt.Sprint(e.key.value)
		named := namedEntry{entry: e, name: name, field: d.enter(field, "."+name, e.key.line)}
		i, repeated := position[name]
		if !repeated {
			position[name] = len(kept)
			kept = append(kept, named)
			continue
		}
		d.checkRepeat(kept[i], named)
		kept[i] = named
	}
	return kept
}

func (d *decoder) checkRepeat(first, second namedEntry) {
	switch {
	case first.merged:
	case second.merged:
		d.report(Warning, first.key.line, first.field, "for kubectl, and so for assay, the << below overrides this key; move the << above it")
	case first.name == first.field:
		d.refuse(second.key.line, second.field, "the key is also on line %d; put a line of --- between objects", first.key.line)
	default:
		d.refuse(second.key.line, second.field, `the key is also on line %d; remove one, or start a new list item with "- "`, first.key.line)
	}
}
