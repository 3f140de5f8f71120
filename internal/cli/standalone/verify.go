package standalone

import (
	"errors"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/deploy"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/cli/manifest"
)

// verifyStage is the built-in assay-verify, as an analysis at the step where a live Rollout stands.
func (r Selection) verifyStage(source *rolloutSource) ([]rollout.Analysis, error) {
	if !source.live || r.Step != "" {
		return nil, errors.New("--verify takes a live Rollout and no --step; name one with --rollout, and leave out its file")
	}
	source.templates = func(ref v1alpha1.AnalysisTemplateRef) (v1alpha1.AnalysisTemplateSpec, error) {
		return manifest.Shipped(ref.TemplateName).Spec, nil
	}
	stage := rollout.Analysis{Kind: rollout.Step, Step: int(source.rollout.Status.CurrentStepIndex)}
	if source.rollout.Spec.Strategy.BlueGreen != nil {
		stage = rollout.Analysis{Kind: rollout.PrePromotion}
	}
	stage.Spec.Templates = []v1alpha1.AnalysisTemplateRef{{TemplateName: deploy.VerifyTemplate, ClusterScope: true}}
	return []rollout.Analysis{stage}, nil
}

// dropTraffic takes assay/traffic out of assay-verify if no Prometheus is known here, as the chart
// does. It returns a warning if it did.
func (r Selection) dropTraffic(stage rollout.Analysis, spec *v1alpha1.AnalysisRunSpec) []string {
	const metric = "traffic"
	shipped := slices.ContainsFunc(stage.Spec.Templates, func(ref v1alpha1.AnalysisTemplateRef) bool { return ref.TemplateName == deploy.VerifyTemplate })
	noAddress := slices.ContainsFunc(spec.Args, func(arg v1alpha1.Argument) bool {
		return arg.Name == "verify-prometheus" && arg.Value != nil && *arg.Value == ""
	})
	if !shipped || !noAddress || r.Prometheus != "" {
		return nil
	}
	spec.Metrics = slices.DeleteFunc(spec.Metrics, func(m v1alpha1.Metric) bool { return m.Name == metric })
	spec.Args = slices.DeleteFunc(spec.Args, func(arg v1alpha1.Argument) bool {
		return strings.HasPrefix(arg.Name, plan.SettingPrefix) && strings.HasSuffix(arg.Name, "."+metric)
	})
	return []string{"errors and latency are not judged, since no Prometheus is configured here; pass --providers-prometheus-address URL"}
}
