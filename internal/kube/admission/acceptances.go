package admission

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube/approval"
)

// acceptances is installed with Approvals. It vouches for the name on an accepted finding, and for
// whether that person may approve. It judges only an acceptance that names its binding and its Rollout,
// so one that Git or a backup brings is let through, and counts as not verified.
const acceptances = "acceptances"

func acceptancesObjects(in Installation) []runtime.Object {
	line := func(number int) string { return expression(`variables.after[k].split('\n')[?%d].orValue('')`, number) }
	names := func(uid string) string { return expression("%s in %s.split(' ')", uid, line(approval.LineBindings)) }
	return in.ownParameter(acceptances, admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: append(
			argoResource(v1alpha1.Rollouts.Resource, admissionv1.Create, admissionv1.Update),
			argoResource(v1alpha1.AnalysisRuns.Resource, admissionv1.Update)...)},
		// A worker may patch only runs, so it sends its probe there.
		MatchConditions: []admissionv1.MatchCondition{{Name: "rollout-or-probe", Expression: "request.resource.resource == 'rollouts' || request.dryRun"}},
		Variables: append(changedAnnotations(), admissionv1.Variable{
			Name: "claims", Expression: expression("variables.changed.filter(k, k.startsWith('%s') && %s && %s)",
				approval.AcceptancePrefix, names("params.metadata.uid"), names("dyn(object).metadata.?uid.orValue('none')")),
		}),
		Validations: []admissionv1.Validation{
			denyAnswer(expression("variables.changed.all(k, k != '%s' || %s)", approval.AcceptanceProbe, names("params.metadata.uid")),
				expression("'%s' + params.metadata.uid", approval.DenialLacksBinding)),
			denyAnswer(expression("variables.claims.all(k, %s == request.userInfo.username)", line(approval.LineName)),
				"'an acceptance must carry the name of its sender, ' + request.userInfo.username"),
			denyAnswer(expression(`variables.claims.all(k, %s != '%s') ||
					authorizer.group('%s').resource('%s').namespace(request.namespace).check('approve').allowed()`,
				line(approval.LineVerb), approval.VerbAcceptedAsApprover, v1alpha1.GroupVersion.Group, v1alpha1.AnalysisRuns.Resource), lacksApprove),
		},
	})
}
