package activities

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

// apiTimeout bounds one call to the API server.
const apiTimeout = 8 * time.Second

// serves reports whether this worker acts on the run's object for this workflow.
func (a *Activities) serves(run contract.RunRef, workflowID string) bool {
	cfg := a.opts.Config
	if a.cluster == nil || (cfg.Namespace != "" && cfg.Namespace != run.Namespace) {
		return false
	}
	if run.Origin == contract.Cluster {
		return !cfg.Shadow && workflowID == runs.WorkflowID(run)
	}
	return run.Origin == contract.Shadow && cfg.Shadow
}

// object reads the run's AnalysisRun. One that this worker does not serve counts as gone, unless
// it is the run's own workflow that asks: then another worker may serve it, and the call is repeated.
func (a *Activities) object(ctx context.Context, run contract.RunRef, workflowID string) (*v1alpha1.AnalysisRun, error) {
	if !a.serves(run, workflowID) {
		return nil, a.refusal(run, workflowID)
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return a.cluster.GetRun(ctx, run)
}

func (a *Activities) refusal(run contract.RunRef, workflowID string) error {
	switch {
	case run.Origin != contract.Cluster || workflowID != runs.WorkflowID(run):
		return kube.ErrGone
	case a.cluster == nil:
		return a.noCluster
	default:
		return fmt.Errorf("this worker does not serve the runs of namespace %s; give each installation its own task queue", run.Namespace)
	}
}

// access is one activity's right to Secrets and Jobs. Anyone who reaches Temporal can make up a
// request, so for a run with an object, the request must say what that object says.
type access struct {
	*Activities
	request    contract.MeasurementRequest
	workflowID string
	// These are set once the request has been checked against the object.
	live       *v1alpha1.AnalysisRun
	liveMetric *plan.MetricPlan
	liveArgs   []v1alpha1.Argument
}

// permit checks the right to use a namespace. Its error is a measure.OwnFault or a measure.Fatal.
func (x *access) permit(ctx context.Context, namespace string) error {
	if x.request.Run.Origin == contract.Standalone {
		return x.permitStandalone(namespace)
	}
	if x.live != nil {
		return nil
	}
	live, err := x.object(ctx, x.request.Run, x.workflowID)
	if errors.Is(err, kube.ErrGone) {
		return measure.Fatal("Refused: " + err.Error())
	}
	if err != nil {
		return &measure.OwnFault{Cause: err}
	}
	asked := x.request.Task.Metric
	planned, err := x.resolve(ctx, live, max(asked.Rules, plan.Rules1))
	if err != nil {
		return err
	}
	i := slices.IndexFunc(planned.Metrics, func(m plan.MetricPlan) bool { return m.Name() == asked.Name() })
	if i < 0 || planned.Metrics[i].Kind != asked.Kind || !sameMetric(planned.Metrics[i].Spec, asked.Spec) || !slices.Equal(planned.Secrets, x.request.Secrets) {
		return measure.Fatal(fmt.Sprintf("Refused: metric %q or its args are not those of the live AnalysisRun. "+
			"A run that uses Secrets or Jobs cannot be edited once it has started.", asked.Name()))
	}
	x.live, x.liveMetric, x.liveArgs = live, &planned.Metrics[i], planned.Args
	return nil
}

// sameMetric compares as JSON, since free-form fields may be spelt differently after a trip through Temporal.
func sameMetric(a, b v1alpha1.Metric) bool {
	decoded := func(metric v1alpha1.Metric) (document any) {
		encoded, _ := json.Marshal(metric)     // the API types always encode
		_ = json.Unmarshal(encoded, &document) // and that is JSON
		return document
	}
	return equality.Semantic.DeepEqual(decoded(a), decoded(b))
}

func (a *Activities) permitStandalone(namespace string) error {
	if a.opts.Local != nil || a.opts.Config.Worker.AllowsStandalone(namespace) {
		return nil
	}
	return measure.Fatal(fmt.Sprintf("Refused: a run with no AnalysisRun gets Secrets and Jobs only where worker.standalone-namespaces "+
		"allows it, and that does not list %q", namespace))
}

// secret is the providers.SecretReader of a request.
func (x *access) secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	if err := x.permit(ctx, namespace); err != nil {
		return nil, err
	}
	return x.readSecret(ctx, namespace, name)
}

// readSecret checks no right. A Secret that is missing or forbidden is the template's fault;
// an API server that does not answer is ours.
func (a *Activities) readSecret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	if local := a.opts.Local; local != nil {
		for _, secret := range local.Secrets {
			if secret.Name == name && (secret.Namespace == "" || secret.Namespace == namespace) {
				return secret.Data, nil
			}
		}
	}
	if a.cluster == nil {
		return nil, fmt.Errorf("secret %q is not among the files, and %w", name, a.noCluster)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q cannot name a Secret", name)
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	secret, err := a.cluster.Core.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, a.blame(fmt.Errorf("reading Secret %s/%s: %w", namespace, name, err))
	}
	return secret.Data, nil
}

// blame marks a failed read as assay's own fault, unless repeating it cannot help or a person is waiting.
func (a *Activities) blame(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || a.opts.Local != nil {
		return err
	}
	return &measure.OwnFault{Cause: err}
}

// resolvedSpecs saves resolving a run's args anew for each of its measurements.
type resolvedSpecs = lru.Cache[[sha256.Size]byte, plan.Plan]

func newResolvedSpecs() *resolvedSpecs {
	specs, _ := lru.New[[sha256.Size]byte, plan.Plan](1024) // only a size below one fails
	return specs
}

// resolve returns what the object asks for under the run's own rules. It validates nothing, so an
// upgrade with a stricter validation cannot end a run that has started.
func (a *Activities) resolve(ctx context.Context, live *v1alpha1.AnalysisRun, rules plan.Rules) (plan.Plan, error) {
	fieldArgs, pinned := kube.PinnedFieldArgs(live)
	if !pinned && hasFieldArgs(live.Spec) {
		binding, err := a.bind(ctx, live)
		if err != nil {
			return plan.Plan{}, err
		}
		fieldArgs = binding.FieldArgs
	}
	encoded, _ := json.Marshal([]any{live.Spec.Metrics, live.Spec.Args, fieldArgs, rules}) // the API types always encode
	key := sha256.Sum256(encoded)
	resolved, cached := a.resolved.Get(key)
	if !cached {
		// A Job stays on the target that was the default when its run started. A new default that
		// hides logs does apply at once.
		defaults := maps.Clone(a.opts.Config.Defaults)
		maps.DeleteFunc(defaults, func(setting, _ string) bool { return strings.EqualFold(setting, "target") })
		resolved = plan.Resolve(live.Spec, plan.Options{Rules: rules, Defaults: defaults, FieldArgs: fieldArgs})
		a.resolved.Add(key, resolved)
	}
	return resolved, nil
}
