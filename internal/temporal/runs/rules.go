package runs

import (
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/temporal/contract"
)

// StartedUnder returns the version of the rules that an AnalysisRun follows, if a workflow has
// written to it. Annotations that were copied from another run do not count.
func StartedUnder(object metav1.Object) (rules plan.Rules, started bool) {
	annotations := object.GetAnnotations()
	if !strings.HasSuffix(annotations[contract.AnnotationWorkflowID], "/"+string(object.GetUID())) {
		return 0, false
	}
	version, _ := strconv.Atoi(annotations[contract.AnnotationRules]) // release 0.1.0 wrote none
	return max(plan.Rules(version), plan.Rules1), true
}
