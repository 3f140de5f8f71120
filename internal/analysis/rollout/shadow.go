package rollout

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/text/plaintext"
)

// ShadowSpec removes the metrics that are not safe to measure twice, and returns their names. It also removes
// the rules and settings that apply only to them, because a run refuses one that matches no metric.
func ShadowSpec(spec v1alpha1.AnalysisRunSpec) (safe v1alpha1.AnalysisRunSpec, skipped []string) {
	plan, _ := plan.Check(spec, plan.Options{Open: true}) // the shadow's own plan reports the problems
	safe = *spec.DeepCopy()
	var kept []string
	for i := range slices.Backward(plan.Metrics) {
		if metric := &plan.Metrics[i]; metric.ReadOnly() {
			kept = append(kept, metric.Name())
		} else {
			skipped = slices.Insert(skipped, 0, metric.Name())
			safe.Metrics = slices.Delete(safe.Metrics, i, i+1)
		}
	}
	onlySkipped := func(pattern string) bool {
		rule, err := regexp.Compile(pattern)
		return err == nil && slices.ContainsFunc(skipped, rule.MatchString) && !slices.ContainsFunc(kept, rule.MatchString)
	}
	safe.DryRun = slices.DeleteFunc(safe.DryRun, func(rule v1alpha1.DryRun) bool { return onlySkipped(rule.MetricName) })
	safe.MeasurementRetention = slices.DeleteFunc(safe.MeasurementRetention, func(rule v1alpha1.MeasurementRetention) bool { return onlySkipped(rule.MetricName) })
	safe.Args = withoutSettingsFor(skipped, safe.Args)
	return safe, skipped
}

func withoutSettingsFor(skipped []string, args []v1alpha1.Argument) (kept []v1alpha1.Argument) {
	isSkipped := func(name string) bool { return slices.Contains(skipped, strings.TrimSpace(name)) }
	for _, arg := range args {
		rest, isSetting := strings.CutPrefix(arg.Name, plan.SettingPrefix)
		setting, metric, _ := strings.Cut(rest, ".")
		if isSetting && setting == "after" && arg.Value != nil {
			arg.Value = new(strings.Join(slices.DeleteFunc(strings.Split(*arg.Value, ","), isSkipped), ","))
		}
		if !isSetting || !isSkipped(metric) {
			kept = append(kept, arg)
		}
	}
	return kept
}

// Verdict is one engine's conclusion about a run.
type Verdict struct {
	Phase       v1alpha1.Phase `json:"phase"`
	Explanation string         `json:"explanation,omitempty"`
}

// Explain gives a status's message, and what each metric counted and last measured.
func Explain(status v1alpha1.AnalysisRunStatus) Verdict {
	const longestValue = 100
	var parts []string
	if status.Message != "" {
		parts = append(parts, status.Message)
	}
	for i := range status.MetricResults {
		result := &status.MetricResults[i]
		part := fmt.Sprintf("%s: %d successful, %d failed, %d inconclusive, %d errors",
			result.Name, result.Successful, result.Failed, result.Inconclusive, result.Error)
		if last := run.Last(result); last != nil && last.Value != "" {
			part += ", last value " + plaintext.Cut(last.Value, longestValue)
		}
		parts = append(parts, part)
	}
	return Verdict{Phase: status.Phase, Explanation: plaintext.Cut(strings.Join(parts, "; "), plan.MaxMessage)}
}

// Outcome says how a shadow's verdict relates to Argo's.
type Outcome string

// The outcomes.
const (
	Agreed   Outcome = "agreed"
	Differed Outcome = "differed"
	// Skipped means that the shadow did not measure what decided the run.
	Skipped Outcome = "skipped"
)

// Comparison holds a shadow's verdict and Argo's. It is stored in workflow histories, so its JSON must stay readable.
type Comparison struct {
	Outcome Outcome  `json:"outcome,omitempty"`
	Argo    Verdict  `json:"argo"`
	Assay   Verdict  `json:"assay,omitzero"`
	Skipped []string `json:"skippedMetrics,omitempty"`
	// Evidence is how many measurements Argo took of the other metrics.
	Evidence int32 `json:"argoMeasurements,omitempty"`
}

// Compare begins a comparison from a run that Argo has finished. If Argo's verdict came only from metrics that
// the shadow skips, the outcome is already Skipped.
func Compare(run *v1alpha1.AnalysisRun) Comparison {
	_, skipped := ShadowSpec(run.Spec)
	comparison := Comparison{Argo: Explain(run.Status), Skipped: skipped, Evidence: measurements(run.Status, skipped)}
	decidedBy := func(isSkipped bool) bool {
		return slices.ContainsFunc(run.Status.MetricResults, func(result v1alpha1.MetricResult) bool {
			return !result.DryRun && result.Phase == run.Status.Phase && slices.Contains(skipped, result.Name) == isSkipped
		})
	}
	if run.Status.Phase != v1alpha1.PhaseSuccessful && decidedBy(true) && !decidedBy(false) {
		comparison.Outcome = Skipped
	}
	return comparison
}

// With completes a comparison with the shadow's status, which may still be Running.
func (c Comparison) With(shadow v1alpha1.AnalysisRunStatus) Comparison {
	c.Assay = Explain(shadow)
	switch {
	case c.Outcome == Skipped:
	case c.Assay.Phase == c.Argo.Phase:
		c.Outcome = Agreed
	case !shadow.Phase.Final() && measurements(shadow, nil) < c.Evidence:
		c.Outcome = Skipped // it only fell behind
	default:
		c.Outcome = Differed
	}
	return c
}

func measurements(status v1alpha1.AnalysisRunStatus, skipped []string) (count int32) {
	for i := range status.MetricResults {
		if result := &status.MetricResults[i]; !slices.Contains(skipped, result.Name) {
			count += result.Count + result.Error
		}
	}
	return count
}
