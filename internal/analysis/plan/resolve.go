package plan

import (
	"slices"

	"github.com/assay/assay/api/v1alpha1"
)

// FindMetric returns the named metric of a spec with its args and settings filled in, or nil, and
// the spec's args. It serves to check that a frozen metric is what the spec asks for. It validates
// nothing, so a stricter release cannot end a run that has started.
func FindMetric(spec v1alpha1.AnalysisRunSpec, name string, opts Options) (*MetricPlan, []v1alpha1.Argument, []SecretArg) {
	// The other metrics matter only if the name itself comes from an arg.
	if i := slices.IndexFunc(spec.Metrics, func(m v1alpha1.Metric) bool { return m.Name == name }); i >= 0 {
		spec.Metrics = spec.Metrics[i : i+1]
	}
	c := newChecker(spec, opts)
	c.declareArgs()
	c.substitute()
	i := slices.Index(c.metricNames(), name)
	if i < 0 {
		return nil, nil, nil
	}
	metric := &c.plan.Metrics[i]
	metric.Settings = settingsFor(metric, slices.Concat(c.readSettings()))
	return metric, c.plan.Args, c.plan.Secrets
}
