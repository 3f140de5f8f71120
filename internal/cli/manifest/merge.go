package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// Merged is a run's spec, with the objects that its parts came from.
type Merged struct {
	Spec v1alpha1.AnalysisRunSpec
	// Templates are those that went into Spec.
	Templates []*Template
	// From asked for the merge, or is itself the spec if there are no Templates.
	From *Object
}

// Source finds templates among the files, preferring those closest to from.
func (s *Set) Source(from *Object) plan.TemplateSource {
	return s.source(&Merged{From: from})
}

func (s *Set) source(into *Merged) plan.TemplateSource {
	return func(ref v1alpha1.AnalysisTemplateRef) (v1alpha1.AnalysisTemplateSpec, error) {
		template, err := s.Find(ref, into.From)
		if err != nil {
			return v1alpha1.AnalysisTemplateSpec{}, err
		}
		into.Templates = append(into.Templates, template)
		return template.Spec, nil
	}
}

// Merge is plan.Merge over the files. Args that get no value are no error here: they stay in the spec.
func (s *Set) Merge(call plan.Call, from *Object) (Merged, error) {
	merged := Merged{From: from}
	spec, err := plan.Merge(call, s.source(&merged))
	if _, unresolved := errors.AsType[plan.UnresolvedArgsError](err); unresolved {
		err = nil
	}
	merged.Spec = spec
	return merged, err
}

// Origin returns the object and the field that a field of the spec, such as metrics[2].count, came from. If no
// template holds that field, it returns From and "".
func (m Merged) Origin(field string) (*Object, string) {
	if len(m.Templates) == 0 {
		return m.From, strings.TrimSuffix("spec."+field, ".")
	}
	list, rest, _ := strings.Cut(field, "[")
	number, rest, _ := strings.Cut(rest, "]")
	names := namesIn(list, m.Spec.Metrics, m.Spec.Args, m.Spec.DryRun, m.Spec.MeasurementRetention)
	if index, err := strconv.Atoi(number); err == nil && index < len(names) {
		for _, t := range m.Templates {
			own := namesIn(list, t.Spec.Metrics, t.Spec.Args, t.Spec.DryRun, t.Spec.MeasurementRetention)
			if i := slices.Index(own, names[index]); i >= 0 {
				return t.Object, fmt.Sprintf("spec.%s[%d]%s", list, i, rest)
			}
		}
	}
	return m.From, ""
}

// namesIn returns the names of the entries of one list of a spec. After a merge they are unique.
func namesIn(list string, metrics []v1alpha1.Metric, args []v1alpha1.Argument, dryRun []v1alpha1.DryRun, retention []v1alpha1.MeasurementRetention) []string {
	switch list {
	case "metrics":
		return names(metrics, func(m v1alpha1.Metric) string { return m.Name })
	case "args":
		return ArgNames(args)
	case "dryRun":
		return names(dryRun, func(r v1alpha1.DryRun) string { return r.MetricName })
	case "measurementRetention":
		return names(retention, func(r v1alpha1.MeasurementRetention) string { return r.MetricName })
	}
	return nil
}

// ArgNames returns the name of each arg.
func ArgNames(args []v1alpha1.Argument) []string {
	return names(args, func(a v1alpha1.Argument) string { return a.Name })
}

func names[T any](items []T, name func(T) string) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = name(item)
	}
	return all
}
