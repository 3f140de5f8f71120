package runs

import (
	"slices"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
)

const clusterTemplatePrefix = "cluster/"

// TemplateName spells a template as an audit does.
func TemplateName(ref v1alpha1.AnalysisTemplateRef) string {
	if ref.ClusterScope {
		return clusterTemplatePrefix + ref.TemplateName
	}
	return ref.TemplateName
}

// UsedTemplate reports whether a run was built from a template. A bare name matches either kind.
func UsedTemplate(audit contract.Audit, name string) bool {
	return slices.Contains(audit.Templates, name) || slices.Contains(audit.Templates, clusterTemplatePrefix+name)
}
