package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/temporal/contract"
)

// access is one activity's right to Secrets and Jobs. Anyone who reaches Temporal can make up a
// request, so for a run with an object, the request must say what that object says.
type access struct {
	*Activities
	request    contract.MeasurementRequest
	workflowID string
	// These are set once the request has been checked against the object, whose args are then resolved.
	live       *v1alpha1.AnalysisRun
	liveMetric *plan.MetricPlan
}

// check comes before a measurement that is known to use a Secret, a Job, pods or the worker's own
// identity. Any other costs the API server nothing, unless its provider asks for a Secret.
func (x *access) check(ctx context.Context) error {
	metric := x.request.Task.Metric
	if len(x.request.Secrets) == 0 && !privileged(metric) {
		return nil
	}
	switch err := x.permit(ctx, x.request.Run.Namespace); {
	case err == nil && metric.Kind == plan.KindPlugin:
		return x.loadPlugins(ctx)
	case err == nil && metric.Kind.Verifies():
		return x.permitPods(ctx, x.request.Run, x.podNamespace())
	default:
		return err
	}
}

func (x *access) podNamespace() string {
	return cmp.Or(x.request.Task.Metric.Target().Namespace, x.request.Run.Namespace)
}

// privileged reports whether a metric reaches into the cluster, or may draw on the worker's environment or cloud role.
func privileged(metric *plan.MetricPlan) bool {
	provider, none := metric.Spec.Provider, v1alpha1.Sigv4{}
	switch metric.Kind {
	case plan.KindJob, plan.KindPlugin, plan.KindCloudWatch, plan.KindDatadog:
		return true
	case plan.KindWeb:
		return provider.Web.Authentication.Sigv4 != none
	case plan.KindPrometheus:
		return provider.Prometheus.Authentication.Sigv4 != none
	case plan.KindCompare:
		var body struct{ Prometheus v1alpha1.PrometheusMetric }
		return json.Unmarshal(provider.Plugin[v1alpha1.PluginCompare], &body) != nil || body.Prometheus.Authentication.Sigv4 != none
	default:
		return metric.Kind.Verifies()
	}
}

// permit checks the right to use a namespace. Its error is a measure.OwnFault or a measure.Fatal.
func (x *access) permit(ctx context.Context, namespace string) error {
	if x.request.Run.Origin == contract.Standalone {
		return x.permitStandalone(x.request.Run, namespace)
	}
	if x.live != nil {
		return nil
	}
	live, err := x.sharedObject(ctx)
	if errors.Is(err, kube.ErrGone) {
		return measure.Fatal("Refused: " + err.Error())
	}
	if err != nil {
		return &measure.OwnFault{Cause: err}
	}
	var binding rollout.Binding
	if hasFieldArgs(live.Spec) {
		if binding, err = bindingOf(live, x.ownerOf(ctx, live)); err != nil {
			return err
		}
	}
	// A Job stays on the target that was the default when its run started. A new default that
	// hides logs does apply at once.
	defaults := maps.Clone(x.opts.Config.Defaults)
	maps.DeleteFunc(defaults, func(setting, _ string) bool { return strings.EqualFold(setting, "target") })
	asked := x.request.Task.Metric
	stated, args, secrets := plan.FindMetric(live.Spec, asked.Name(), plan.Options{Rules: max(asked.Rules, plan.Rules1), Defaults: defaults, FieldArgs: binding.FieldArgs})
	if stated == nil || stated.Kind != asked.Kind || !sameMetric(stated.Spec, asked.Spec) || !slices.Equal(secrets, x.request.Secrets) {
		return measure.Fatal(fmt.Sprintf("Refused: metric %q or its args are not those of the live AnalysisRun. "+
			"A run that uses Secrets or Jobs cannot be edited once it has started.", asked.Name()))
	}
	live.Spec.Args = args
	x.live, x.liveMetric = live, stated
	return nil
}

// sharedObject is object, with one request for the metrics that are measured together.
func (x *access) sharedObject(ctx context.Context) (*v1alpha1.AnalysisRun, error) {
	run := x.request.Run
	if err := x.checkServed(ctx, run, x.workflowID); err != nil {
		return nil, err
	}
	live, err := kube.SharedRead(ctx, x.cluster, fmt.Sprintf("run %q %q %q", run.Namespace, run.Name, run.UID), func(ctx context.Context) (*v1alpha1.AnalysisRun, error) {
		return x.cluster.GetRun(ctx, run)
	})
	return live.DeepCopy(), err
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

// permitStandalone checks the right to a namespace for a run with no object. Any other run passes.
func (a *Activities) permitStandalone(run contract.RunRef, namespace string) error {
	if run.Origin != contract.Standalone || a.opts.Local != nil || a.opts.Config.Worker.AllowsStandalone(namespace) {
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
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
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
