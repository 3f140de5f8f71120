package judge

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/text/plaintext"
)

const wayBack = `. For Argo's result, set the arg assay.noData to "evaluate"`

// doubt replaces a measurement whose conditions gave their answer without evidence.
func (t trial) doubt(m v1alpha1.Measurement, reading Reading, found []explanation, scrubber *Scrubber) (_ v1alpha1.Measurement, inDoubt bool) {
	if t.metric.Settings.TrustConditions {
		return m, false
	}
	var uses reads
	for _, e := range found {
		uses = uses.with(t.judge.tracer(e.text).reads)
	}
	if m.Phase == v1alpha1.PhaseSuccessful {
		if i := slices.IndexFunc(found, func(e explanation) bool { return e.unlike != "" }); i >= 0 {
			if m.Phase = v1alpha1.PhaseError; !reading.KeepValue {
				m.Value = ""
			}
			m.Message = fmt.Sprintf("%s (%s) would pass only because it compares unlike types: %s%s",
				found[i].field, plaintext.OneLine(scrubber.Excerpt(found[i].text, 500)), found[i].unlike, wayBack)
			return m, true
		}
		onlyNaN := uses.result && reading.empty() && holdsNaN(reading.Result)
		if !uses.asksAboutNaN && (onlyNaN || slices.ContainsFunc(found, func(e explanation) bool { return e.nan })) {
			return t.withoutData(m, reading, scrubber), true
		}
	}
	if dissent := t.dissent(reading, m.Phase, uses, scrubber); dissent != "" {
		m.Phase, m.Message = v1alpha1.PhaseInconclusive, dissent+wayBack
		return m, true
	}
	return m, false
}

func holdsNaN(result any) bool {
	switch result := result.(type) {
	case []float64:
		return slices.ContainsFunc(result, func(number float64) bool { return isNaN(number) })
	case []any:
		return slices.ContainsFunc(result, isNaN)
	default:
		return isNaN(result)
	}
}

// withoutData is the measurement of a pass that rests on NaN.
func (t trial) withoutData(m v1alpha1.Measurement, reading Reading, scrubber *Scrubber) v1alpha1.Measurement {
	lack := "measured " + shown(reading, scrubber) + ", where NaN is no data"
	if policy := t.metric.Settings.NoData; policy != "" {
		return applyNoData(policy, lack, m)
	}
	m.Phase = v1alpha1.PhaseInconclusive
	m.Message = lack + ` and passes no condition; test it with isNaN, or set the arg assay.noData to "wait"` + wayBack
	return m
}

// dissent names a series that would have given the opposite phase, had it come in the place of the
// only one that the conditions read. A series without data has no say.
func (t trial) dissent(reading Reading, phase v1alpha1.Phase, uses reads, scrubber *Scrubber) string {
	contrary := map[v1alpha1.Phase]v1alpha1.Phase{v1alpha1.PhaseSuccessful: v1alpha1.PhaseFailed, v1alpha1.PhaseFailed: v1alpha1.PhaseSuccessful}[phase]
	candidates := reading.Unordered
	if len(candidates) < 2 || contrary == "" || (!reading.Dropped && !uses.oneEnd()) {
		return ""
	}
	read, place := candidates[0], "first"
	last := uses.last && !reading.Dropped
	if last {
		read, place = candidates[len(candidates)-1], "last"
	}
	cure := "make the query return one series"
	if !reading.Dropped {
		cure += ", or judge each with all(result, …)"
	}
	inPlace := replaceEnd(reading, last)
	for i, other := range candidates {
		if (Reading{Result: other.Result}).empty() {
			continue
		}
		result, series := inPlace(i)
		if given, _, _ := t.decide(result, series); given == contrary { // an error has no phase
			verbs := map[v1alpha1.Phase]string{v1alpha1.PhaseSuccessful: "passes", v1alpha1.PhaseFailed: "fails"}
			return fmt.Sprintf("only the %s of %d series is judged, and they have no order: %s %s, but %s %s; %s",
				place, len(candidates), read.describe(scrubber), verbs[phase], other.describe(scrubber), verbs[contrary], cure)
		}
	}
	return ""
}

// replaceEnd returns a function that gives the variables with one candidate at the end that is read.
// The lists keep their length, which a condition may test.
func replaceEnd(reading Reading, last bool) func(candidate int) (result any, series []Series) {
	if reading.Dropped {
		return func(i int) (any, []Series) { return reading.Unordered[i].Result, nil }
	}
	end := func(length int) int {
		if last {
			return length - 1
		}
		return 0
	}
	whole, series := reflect.ValueOf(reading.Result), slices.Clone(reading.Series)
	list := reflect.AppendSlice(reflect.MakeSlice(whole.Type(), 0, whole.Len()), whole)
	return func(i int) (any, []Series) {
		items := reflect.ValueOf(reading.Unordered[i].Result)
		list.Index(end(list.Len())).Set(items.Index(end(items.Len())))
		if len(series) > 0 {
			series[end(len(series))] = reading.Series[i]
		}
		return list.Interface(), series
	}
}

func (c Candidate) describe(scrubber *Scrubber) string {
	name := plaintext.OneLine(scrubber.Excerpt(cmp.Or(c.Name, seriesName(c.Labels)), 200))
	return name + " with " + showValue(c.Result, scrubber)
}
