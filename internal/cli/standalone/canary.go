package standalone

import (
	"fmt"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/plan"
)

// checkCanary refuses a comparison of a live Rollout that is not being released. Both of its hashes
// are then the same, and each measurement would be an Error until the limit on those ended the run.
func (r Selection) checkCanary(source *rolloutSource, spec v1alpha1.AnalysisRunSpec) error {
	status := source.rollout.Status
	if status.CurrentPodHash != status.StableRS {
		return nil
	}
	planned, _ := plan.Check(spec, plan.Options{Defaults: r.Defaults}) // the spec has been validated
	for _, metric := range planned.Metrics {
		if metric.Kind != plan.KindCompare || metric.DryRun {
			continue
		}
		if config, err := compare.Parse(metric.Spec.Provider.Plugin[v1alpha1.PluginCompare]); err == nil && config.SameSides() {
			return fmt.Errorf("%s has no canary: its latest version (%s) is the stable one, so metric %q has nothing to compare; "+
				"run this during a release, or play past releases with 'assay backtest FILE --rollout %s'",
				source.place, status.StableRS, metric.Name(), source.rollout.Name)
		}
	}
	return nil
}
