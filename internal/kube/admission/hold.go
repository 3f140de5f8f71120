package admission

import (
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
)

// Hold is the policy that keeps a canary on its step while its background analysis cannot vouch
// for it. It denies the update of the Rollout's status that would advance it. Argo keeps trying
// that update, so the release goes on by itself.
const Hold = "hold"

// Reason says in one word why a Rollout is held.
type Reason string

// The reasons, in the order in which the policy checks them.
const (
	ReasonAssayDown       Reason = "AssayDown"
	ReasonNotStarted      Reason = "NotStarted"
	ReasonStalled         Reason = "Stalled"
	ReasonMissingEvidence Reason = "MissingEvidence"
	ReasonNotPassed       Reason = "NotPassed"
)

const denialPrefix = "assay holds this release ("

// Denial is the hold's answer to an update.
type Denial struct {
	Reason Reason
	Detail string
}

// DenialOf reads an error from the API server. It reports false unless a hold caused it.
func DenialOf(err error) (Denial, bool) {
	if err == nil {
		return Denial{}, false
	}
	_, rest, _ := strings.Cut(err.Error(), denialPrefix)
	reason, detail, found := strings.Cut(rest, "): ")
	return Denial{Reason: Reason(reason), Detail: detail}, found
}

func holdObjects(in Installation) []runtime.Object {
	heartbeat := in.heartbeatObject()
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		ParamKind: &admissionv1.ParamKind{APIVersion: heartbeat.APIVersion, Kind: heartbeat.Kind},
		MatchConstraints: &admissionv1.MatchResources{
			ResourceRules: argoResource("rollouts/status", admissionv1.Update),
			ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: rollout.LabelHold, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"false"}},
			}},
		},
		MatchConditions: holdConditions(in),
		Variables:       holdVariables(in),
		Validations:     holdValidations(),
	}
	// Allow, so that deleting the heartbeat or its namespace lifts every hold.
	parameter := &admissionv1.ParamRef{Name: heartbeat.Name, Namespace: heartbeat.Namespace, ParameterNotFoundAction: ptr.To(admissionv1.AllowAction)}
	// The heartbeat comes last for kubectl delete, since a starter restores it while the binding exists.
	return append(in.policyAndBinding(Hold, spec, parameter), heartbeat)
}

// holdConditions select the updates that advance a release which this installation judges. One
// false condition admits the update even if another cannot be evaluated, so an abort always works.
func holdConditions(in Installation) []admissionv1.MatchCondition {
	return []admissionv1.MatchCondition{
		{Name: "not-aborted-or-forced", Expression: expression(`
			!object.?status.?abort.orValue(false) &&
			!object.?status.?promoteFull.orValue(false) && !oldObject.?status.?promoteFull.orValue(false)`)},
		{Name: "advances", Expression: expression(`
			object.?status.?currentStepIndex.orValue(0) > oldObject.?status.?currentStepIndex.orValue(0) ||
			object.?status.?stableRS.orValue('') != oldObject.?status.?stableRS.orValue('')`)},
		// This leaves out a first deploy, a return to the stable revision, and the start of a new one.
		{Name: "release-under-way", Expression: expression(`
			object.?status.?currentPodHash.orValue('') == oldObject.?status.?currentPodHash.orValue('') &&
			oldObject.?status.?stableRS.orValue('') != '' &&
			oldObject.?status.?stableRS.orValue('') != object.?status.?currentPodHash.orValue('')`)},
		{Name: "has-background-analysis", Expression: expression(`
			size(object.spec.?strategy.?canary.?analysis.?templates.orValue([])) > 0`)},
		{Name: "reaches-starting-step", Expression: expression(`
			size(object.spec.?strategy.?canary.?steps.orValue([])) == 0 ||
			object.?status.?currentStepIndex.orValue(0) >= object.spec.?strategy.?canary.?analysis.?startingStep.orValue(0)`)},
		// A run gets its instance label from the first of these three places that has one.
		{Name: "run-is-for-this-instance", Expression: expression(`
			object.spec.?selector.?matchLabels[?%[1]q].orValue(
			object.spec.?strategy.?canary.?analysis.?analysisRunMetadata.?labels[?%[1]q].orValue(
			dyn(object.metadata).?labels[?%[1]q].orValue(''))) == %[2]q`, v1alpha1.LabelInstanceID, in.InstanceID)},
	}
}

func holdVariables(in Installation) []admissionv1.Variable {
	const record = "object.status.?canary.?currentBackgroundAnalysisRunStatus"
	return []admissionv1.Variable{
		{Name: "steps", Expression: "object.spec.strategy.canary.?steps.orValue([])"},
		{Name: "oldStep", Expression: "oldObject.status.?currentStepIndex.orValue(0)"},
		{Name: "newStep", Expression: "object.status.?currentStepIndex.orValue(0)"},
		{Name: "runName", Expression: record + ".?name.orValue('')"},
		{Name: "runPhase", Expression: record + ".?status.orValue('')"},
		{Name: "runMessage", Expression: record + ".?message.orValue('')"},
		{Name: "runIsDue", Expression: expression(`
			size(variables.steps) == 0 || variables.oldStep >= object.spec.strategy.canary.analysis.?startingStep.orValue(0)`)},
		{Name: "fullWeight", Expression: "object.spec.strategy.canary.?trafficRouting.?maxTrafficWeight.orValue(100)"},
		// The CEL of Kubernetes 1.30 cannot slice a list, so a jump is assumed to pass every step.
		{Name: "toFullTraffic", Expression: expression(`
			variables.newStep >= size(variables.steps) ||
			object.status.?stableRS.orValue('') != oldObject.status.stableRS ||
			(variables.newStep > variables.oldStep + 1 ? variables.steps : [variables.steps[variables.newStep]])
			.exists(step, step.?setWeight.orValue(0) >= variables.fullWeight)`)},
		// CEL has no clock. The newest time in the object is that of the update being judged.
		{Name: "times", Expression: expression(`
			dyn(object.metadata).?managedFields.orValue([]).filter(entry, has(entry.time)).map(entry, timestamp(entry.time)) +
			object.status.?conditions.orValue([]).map(condition, timestamp(condition.lastUpdateTime))`)},
		{Name: "heartbeat", Expression: "dyn(params.metadata).?annotations.orValue({})"},
		{Name: "heartbeatIsFresh", Expression: expression(`
			%[1]q in variables.heartbeat && !variables.times.exists(time, time > timestamp(variables.heartbeat[%[1]q]))`, annotationExpiresAt)},
		// A rollback within rollbackWindow skips to the end and gets no run. Argo names a run in every
		// other update. With --create-runs, a missing run means that only while assay is up.
		{Name: "fastRollback", Expression: expression(`
			variables.runName == '' && variables.newStep >= size(variables.steps) &&
			object.spec.?rollbackWindow.?revisions.orValue(0) > 0 && (%q == 'argo' || variables.heartbeatIsFresh)`, in.RunCreator)},
	}
}

func holdValidations() []admissionv1.Validation {
	return []admissionv1.Validation{
		holdIf(ReasonAssayDown,
			`variables.runPhase in ['', 'Pending', 'Running'] && !variables.fastRollback && !variables.heartbeatIsFresh`,
			expression(`%[1]q in variables.heartbeat ?
			'assay has not been able to measure since ' + string(variables.heartbeat[%[1]q]) : 'assay has not been able to measure yet'`, annotationRenewedAt)),
		holdIf(ReasonNotStarted,
			`variables.runPhase in ['', 'Pending'] && variables.runIsDue && !variables.fastRollback`,
			`'its background analysis has not started'`),
		holdIf(ReasonStalled,
			expression(`variables.runPhase == 'Running' &&
			dyn(params.metadata).?annotations[?%q].orValue('').contains(dyn(object.metadata).uid)`, annotationStalled),
			`'the run ' + variables.runName + ' is overdue with its measurements'`),
		holdIf(ReasonMissingEvidence,
			expression(`variables.runPhase == 'Running' && variables.toFullTraffic && variables.runMessage.startsWith(%q)`, run.WaitingPrefix),
			`'the run ' + variables.runName + ' does not allow full traffic yet. ' + variables.runMessage`),
		// Argo pauses for an Inconclusive run, but still leaves a step that is complete.
		holdIf(ReasonNotPassed,
			`variables.runPhase in ['Failed', 'Error'] || (variables.runPhase == 'Inconclusive' && variables.toFullTraffic)`,
			`'the run ' + variables.runName + ' ended ' + variables.runPhase`),
	}
}

// holdIf denies an update for which the condition is true. The detail is an expression too.
func holdIf(reason Reason, condition, detail string) admissionv1.Validation {
	prefix := denialPrefix + string(reason) + "): "
	return admissionv1.Validation{
		Expression:        expression("!(%s)", condition),
		MessageExpression: expression("%q + (%s)", prefix, detail),
		Message:           prefix + "see its background AnalysisRun",
		Reason:            ptr.To(metav1.StatusReasonForbidden),
	}
}
