package manifest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/text/spelling"
)

// structField is a field of a Go struct, by its JSON tag.
type structField struct {
	goType   reflect.Type
	required bool
}

// scope is a struct that is being decoded.
type scope struct {
	field  string
	fields map[string]structField
}

var metricType = reflect.TypeFor[v1alpha1.Metric]()

// partial are the parts of a Rollout or an Experiment that have more fields than assay declares.
var partial = map[reflect.Type]bool{
	reflect.TypeFor[v1alpha1.RolloutSpec]():              true,
	reflect.TypeFor[v1alpha1.CanaryStrategy]():           true,
	reflect.TypeFor[v1alpha1.TrafficRouting]():           true,
	reflect.TypeFor[v1alpha1.ReplicaProgressThreshold](): true,
	reflect.TypeFor[v1alpha1.CanaryStep]():               true,
	reflect.TypeFor[v1alpha1.BlueGreenStrategy]():        true,
	reflect.TypeFor[ExperimentPods]():                    true,
}

// concernsAnalysis reports whether an undeclared field of a Rollout is a misplaced or misspelt
// one of its analyses, rather than one of Argo's own.
func concernsAnalysis(name string) bool {
	_, ofAnalysis := fieldsOf(reflect.TypeFor[v1alpha1.RolloutAnalysis]())[name]
	_, ofMetric := fieldsOf(metricType)[name]
	return ofAnalysis || ofMetric || name == "templateName" ||
		spelling.IsSlip(name, spelling.Nearest(name, []string{"analysis", "prePromotionAnalysis", "postPromotionAnalysis"}))
}

func fieldsOf(t reflect.Type) map[string]structField {
	fields := map[string]structField{}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && f.Anonymous {
			maps.Copy(fields, fieldsOf(f.Type))
		} else if name != "" && name != "-" {
			// Kubernetes' own tags do not say reliably what it requires.
			ours := t.PkgPath() == metricType.PkgPath() || t.PkgPath() == experimentStepType.PkgPath()
			fields[name] = structField{goType: f.Type, required: options == "" && ours}
		}
	}
	return fields
}

func (d *decoder) structure(n *node, t reflect.Type, field string) map[string]any {
	fields := fieldsOf(t)
	if t == reflect.TypeFor[v1alpha1.CanaryStep]() {
		fields["experiment"] = structField{goType: experimentStepType}
	}
	d.enclosing = append(d.enclosing, scope{field, fields})
	defer func() { d.enclosing = d.enclosing[:len(d.enclosing)-1] }()

	values := map[string]any{}
	allKnown := true
	for _, e := range d.entries(n, field) {
		f, known := fields[e.name]
		switch {
		case e.field == "status":
			if d.object.Kind == v1alpha1.KindRollout { // fieldRefs and pod hashes read it
				values[e.name] = d.dynamic(e.value, e.field)
			}
		case !known && partial[t] && !concernsAnalysis(e.name):
			values[e.name] = d.dynamic(e.value, e.field)
		case !known:
			allKnown = false
			d.unknownField(e)
		default:
			if value := d.fit(e.value, f.goType, e.field); value != nil {
				values[e.name] = value
			}
		}
	}
	// If a field is unknown, a missing one is most likely its correct spelling, so it is not reported too. Package
	// plan checks the fields that a metric needs.
	if allKnown && !partial[t] && t != metricType && t != reflect.TypeFor[v1alpha1.AnalysisRunSpec]() && !strings.Contains(field, ".provider.plugin.") {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if fields[name].required && n.get(name).isNull() {
				d.refuse(d.object.Line(field), strings.TrimPrefix(field+"."+name, "."), "the field %q is missing; add %[1]s, which is required", name)
			}
		}
	}
	return values
}

func (d *decoder) unknownField(e namedEntry) {
	severity := Error
	if d.object.Kind == KindSecret {
		severity = Warning // tools that encrypt Secrets add fields of their own
	}
	if d.problems <= maxProblems {
		d.report(severity, e.key.line, e.field, "unknown field %q; %s", plaintext.Cut(e.name, 80), d.remedy(e.name))
	}
}

// remedy says where an unknown field belongs, or else what to write in its place.
func (d *decoder) remedy(name string) string {
	here := d.enclosing[len(d.enclosing)-1]
	known := slices.Sorted(maps.Keys(here.fields))
	nearest := spelling.Nearest(name, known)
	if name == here.field {
		return fmt.Sprintf("%s is nested in itself, so move what it holds up one level", name)
	}
	if nearest != "" && strings.EqualFold(name, nearest) {
		return fmt.Sprintf("the nearest is %q", nearest)
	}
	_, ofMetric := fieldsOf(metricType)[name]
	_, inReference := here.fields["templateName"]
	switch inRollout := d.object.Kind == v1alpha1.KindRollout; {
	case name == "name" && inReference:
		return `write "templateName"`
	case name == "analysis" && nearest == "analyses":
		return `write "analyses"`
	case ofMetric && name != "name" && (inReference || inRollout):
		return "it belongs to a metric, so set it inside the template or pass it as an arg"
	case name == "secretKeyRef" && inRollout:
		return "a Rollout cannot pass a Secret, so put the secretKeyRef in the template's args"
	}
	for _, outer := range slices.Backward(d.enclosing[:len(d.enclosing)-1]) {
		if _, found := outer.fields[name]; found && name != "name" {
			if outer.field == "" {
				return "it belongs at the top level, so indent it less"
			}
			return fmt.Sprintf("it belongs directly under %s, so indent it less", outer.field)
		}
	}
	if !spelling.IsSlip(name, nearest) {
		for _, inner := range known {
			if _, found := fieldsOf(here.fields[inner].goType)[name]; found && here.field != "" && !strings.HasSuffix(here.field, ".provider") {
				return fmt.Sprintf("it belongs under %s, so move it there", inner)
			}
		}
		if _, hasMetrics := here.fields["metrics"]; hasMetrics && ofMetric {
			return "it belongs to a metric, so indent it under one"
		}
	}
	const worthListing = 12
	switch {
	case nearest != "":
		return fmt.Sprintf("the nearest is %q", nearest)
	case len(known) > 0 && len(known) <= worthListing:
		return "remove it, or write one of " + strings.Join(known, ", ")
	}
	return "remove it"
}

// mismatch reports a value of the wrong shape, and leaves it out.
func (d *decoder) mismatch(n *node, field, wanted string) any {
	line := d.object.Line(field)
	text, isString := n.value.(string)
	switch {
	case d.object.Kind == KindSecret:
		d.refuse(line, field, "the value is %s; write %s", describe(n), wanted)
	case unquotedTag(n) != "":
		d.refuse(line, field, "YAML reads %[1]s as a map; put it in quotes, as in %[1]q", unquotedTag(n))
	case isString && len(plan.References(text)) > 0:
		d.refuse(line, field, "the field cannot take an arg; write %s", wanted)
	case isString && (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).ShortTag() != "!!str":
		d.refuse(line, field, "the value is the string %q; write %s, without quotes", text, wanted)
	case isString:
		d.refuse(line, field, "the value is the string %q; write %s", plaintext.Cut(text, 80), wanted)
	case n.kind == yaml.ScalarNode:
		d.refuse(line, field, "the value is %s; write %s", n.text, wanted)
	default:
		d.refuse(line, field, "the value is %s; write %s", describe(n), wanted)
	}
	return nil
}

// unquotedTag returns the {{…}} that YAML has read as a map whose only key is a map.
func unquotedTag(n *node) string {
	if len(n.entries) != 1 || !n.entries[0].value.isNull() || len(n.entries[0].key.entries) != 1 {
		return ""
	}
	return "{{" + plaintext.Cut(n.entries[0].key.entries[0].key.text, 80) + "}}"
}

func describe(n *node) string {
	switch n.value.(type) {
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case int64, float64:
		return "a number"
	}
	return map[yaml.Kind]string{yaml.MappingNode: "a map", yaml.SequenceNode: "a list", yaml.ScalarNode: "null"}[n.kind]
}

// keysOf names a struct's first few keys, to show what kind of map is wanted.
func keysOf(t reflect.Type) string {
	const shown = 3
	if t.Kind() != reflect.Struct {
		return ""
	}
	var names []string
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && len(names) < shown {
			names = append(names, name)
		}
	}
	return " with keys such as " + strings.Join(names, ", ")
}
