package control

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/kube"
)

// TemplateSource reads from the API server, so that a template applied with its Rollout is never missed.
func (p *Process) TemplateSource(ctx context.Context, namespace string) plan.TemplateSource {
	return func(ref v1alpha1.AnalysisTemplateRef) (v1alpha1.AnalysisTemplateSpec, error) {
		client := p.Cluster.Dynamic.Resource(v1alpha1.AnalysisTemplates).Namespace(namespace)
		if ref.ClusterScope {
			client = p.Cluster.Dynamic.Resource(v1alpha1.ClusterAnalysisTemplates)
		}
		var template v1alpha1.AnalysisTemplate
		object, err := client.Get(ctx, ref.TemplateName, metav1.GetOptions{})
		if err != nil {
			return template.Spec, err
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &template); err != nil {
			return template.Spec, fmt.Errorf("%s %s: %w", object.GetKind(), ref.TemplateName, err)
		}
		return template.Spec, nil
	}
}

// CreateRun creates a run, unless one of its name exists.
func (p *Process) CreateRun(ctx context.Context, run *v1alpha1.AnalysisRun) error {
	encoded, err := json.Marshal(run)
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(encoded); err != nil {
		return err
	}
	_, err = p.RunClient(run).Create(ctx, object, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err == nil {
		p.Logger.Info("created the run", "run", cache.MetaObjectToName(run).String())
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
