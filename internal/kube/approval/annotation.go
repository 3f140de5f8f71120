// Package approval passes a person's decision through the API server: the answer to an approval as an
// annotation on the AnalysisRun, and an accepted finding as one on the Rollout. Admission policies decide
// who may write one, and allow only the writer's own name in it.
package approval

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/analysis/run"
)

// KeyPrefix starts the key of every answer.
const KeyPrefix = "approval.assay/"

// The lines of an answer's value. The policy reads them by these numbers.
const (
	LineVerb = iota
	LineName
	LineBindings
	lineReason // and all that follow
)

const (
	verbApproved = "approved"
	verbRejected = "rejected"
)

// Annotation is an answer as an AnalysisRun holds it.
type Annotation struct {
	Approved   bool
	By, Reason string
	// Bindings are the UIDs of the policy's bindings, each of which demands its own. Nobody can know a
	// UID before the binding exists, so an answer that was planted earlier never counts as verified.
	Bindings []string
}

// Key names the annotation that answers a question. It depends on the run's UID and on the whole
// question, so an answer fits no other run and no other question.
func Key(object metav1.Object, question run.Question) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %q %d %q", object.GetUID(), question.Metric, question.AskedAt.Unix(), question.Prompt))
	return fmt.Sprintf("%s%x", KeyPrefix, digest[:16])
}

// Find returns the answer to a question, if the run has a well-formed one.
func Find(object metav1.Object, question run.Question) (Annotation, bool) {
	lines := strings.SplitN(object.GetAnnotations()[Key(object, question)], "\n", lineReason+1)
	if len(lines) <= lineReason || (lines[LineVerb] != verbApproved && lines[LineVerb] != verbRejected) {
		return Annotation{}, false
	}
	return Annotation{
		Approved: lines[LineVerb] == verbApproved, By: lines[LineName], Reason: lines[lineReason],
		Bindings: strings.Split(lines[LineBindings], " "),
	}, true
}

func (a Annotation) value() string {
	verb := verbRejected
	if a.Approved {
		verb = verbApproved
	}
	return strings.Join([]string{verb, strings.ReplaceAll(a.By, "\n", " "), strings.Join(a.Bindings, " "), a.Reason}, "\n")
}

// Answer is what the annotation means to the run. binding is what Binding returns now.
func (a Annotation) Answer(question run.Question, binding string) run.Answer {
	return run.Answer{
		Metric: question.Metric, Approved: a.Approved, By: a.By, Reason: a.Reason,
		Verified: binding != "" && slices.Contains(a.Bindings, binding),
	}
}
