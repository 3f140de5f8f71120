package deploy

import (
	_ "embed"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
)

//go:embed chart/files/verify.yaml
var verifyFile []byte

// VerifyTemplate is the name of the template that holds all the others.
const VerifyTemplate = rollout.VerifyTemplate

// Templates returns the analysis templates that the chart installs, by name. VerifyTemplate
// includes assay/traffic only if a Prometheus is configured.
func Templates(prometheus bool) map[string]v1alpha1.AnalysisTemplateSpec {
	var file struct {
		Args  []v1alpha1.Argument             `json:"args"`
		Parts []v1alpha1.AnalysisTemplateSpec `json:"parts"`
	}
	if err := yaml.UnmarshalStrict(verifyFile, &file); err != nil {
		panic(fmt.Sprintf("the built-in templates do not decode: %v", err))
	}
	templates, all := map[string]v1alpha1.AnalysisTemplateSpec{}, v1alpha1.AnalysisTemplateSpec{Args: slices.Clone(file.Args)}
	for _, part := range file.Parts {
		name := part.Metrics[0].Name
		templates["assay-"+name] = v1alpha1.AnalysisTemplateSpec{Args: slices.Concat(file.Args, part.Args), Metrics: part.Metrics}
		if name == "traffic" && !prometheus {
			continue
		}
		all.Metrics = append(all.Metrics, part.Metrics...)
		for _, arg := range part.Args {
			if !slices.ContainsFunc(all.Args, func(other v1alpha1.Argument) bool { return other.Name == arg.Name }) {
				all.Args = append(all.Args, arg)
			}
		}
	}
	templates[VerifyTemplate] = all
	for _, metric := range all.Metrics {
		all.DryRun = append(all.DryRun, v1alpha1.DryRun{MetricName: "^" + metric.Name + "$"})
	}
	templates[rollout.ObserveTemplate] = all
	return templates
}
