package cached

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/approval"
)

// Approval is a question that an open run waits on.
type Approval struct {
	run.Question
	// Answer is nil until somebody has written one on the run.
	Answer *approval.Annotation
}

// waitingApprovals decodes only those runs that have an approval under way.
func waitingApprovals(object *unstructured.Unstructured) []Approval {
	if !asksAnything(object) {
		return nil
	}
	decoded, _ := kube.DecodeRun(object) // a broken spec still gives the status
	if decoded == nil {
		return nil
	}
	var approvals []Approval
	for _, question := range run.Waiting(decoded.Status) {
		waiting := Approval{Question: question}
		if answer, found := approval.Find(decoded, question); found {
			waiting.Answer = &answer
		}
		approvals = append(approvals, waiting)
	}
	return approvals
}

func asksAnything(object *unstructured.Unstructured) bool {
	for _, result := range Field[[]any](object.Object, "status", "metricResults") {
		if measurements := Field[[]any](result, "measurements"); len(measurements) > 0 {
			last := measurements[len(measurements)-1]
			if Field[string](last, "finishedAt") == "" && Field[string](last, "metadata", run.KeyPrompt) != "" {
				return true
			}
		}
	}
	return false
}
