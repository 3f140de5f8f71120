package activities

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube/workloads"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/text/plaintext"
)

// auditTimeout is the most that the audit may delay a run. What cannot be read by then is left out.
const auditTimeout = 3 * time.Second

// auditOf finds out what a run judges, and by which templates.
func (a *Activities) auditOf(ctx context.Context, live *v1alpha1.AnalysisRun, read rolloutReader) (audit contract.Audit) {
	// A workflow that restarts keeps what its first start found, since the Rollout may have changed.
	_, started := runs.StartedUnder(live)
	if first, found := contract.AuditOf(live); started && found {
		return contract.Audit{Templates: bounded(first.Templates), Images: bounded(first.Images), Departure: first.Departure}
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	// A new run waits for its Rollout anyway. One that has started may need it only here, so the audit's limit applies.
	if live.Status.StartedAt != nil {
		read = a.ownerOf(ctx, live)
	}
	owner := a.rolloutOf(live, read)
	if owner == nil {
		return contract.Audit{Templates: bounded(strings.Split(live.Annotations[contract.AnnotationTemplates], ","))}
	}
	// Merging visits every template, also those that another includes. Its result is of no use here.
	_, _ = plan.Merge(plan.Call{Templates: owner.TemplatesOf(live)}, func(ref v1alpha1.AnalysisTemplateRef) (v1alpha1.AnalysisTemplateSpec, error) {
		audit.Templates = append(audit.Templates, runs.TemplateName(ref))
		return v1alpha1.AnalysisTemplateSpec{Templates: a.includedBy(ctx, live.Namespace, ref)}, nil
	})
	return contract.Audit{Templates: bounded(audit.Templates), Images: bounded(a.imagesOf(ctx, live, owner))}
}

// bounded keeps a list of names small enough for an annotation and a memo.
func bounded(names []string) (kept []string) {
	const mostNames, longestName = 64, 512
	for _, name := range names {
		if name = plaintext.Cut(strings.TrimSpace(name), longestName); name != "" && len(kept) < mostNames && !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// rolloutOf returns nil if the run has no Rollout, or if that cannot be read.
func (a *Activities) rolloutOf(live *v1alpha1.AnalysisRun, read rolloutReader) (found *rollout.Rollout) {
	object, err := read()
	if object != nil {
		found, err = rollout.Decode(object.Object)
	}
	if err != nil {
		a.opts.Logger.Warn("The audit lacks what the Rollout would tell", "run", live.Namespace+"/"+live.Name, "error", err)
	}
	return found
}

// includedBy lists by name, because a worker has the verb list on templates and not get.
func (a *Activities) includedBy(ctx context.Context, namespace string, ref v1alpha1.AnalysisTemplateRef) []v1alpha1.AnalysisTemplateRef {
	resource := v1alpha1.AnalysisTemplates
	if ref.ClusterScope {
		resource, namespace = v1alpha1.ClusterAnalysisTemplates, ""
	}
	found, err := a.cluster.Dynamic.Resource(resource).Namespace(namespace).
		List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, ref.TemplateName).String()})
	var template v1alpha1.AnalysisTemplate
	if err != nil || len(found.Items) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(found.Items[0].Object, &template) != nil {
		return nil
	}
	return template.Spec.Templates
}

// imagesOf prefers the ReplicaSet, which also covers a workloadRef and a Rollout that has moved on.
func (a *Activities) imagesOf(ctx context.Context, live *v1alpha1.AnalysisRun, owner *rollout.Rollout) (images []string) {
	var pod corev1.PodSpec
	name := owner.Name + "-" + live.Labels[v1alpha1.LabelPodTemplateHash]
	if set, err := a.cluster.Core.AppsV1().ReplicaSets(live.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
		pod = set.Spec.Template.Spec
	} else if spec, _, _ := unstructured.NestedMap(owner.Object, "spec", "template", "spec"); owner.Releasing(live) {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod) // a pod that cannot be read has no images to record
	}
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		images = append(images, container.Image)
	}
	return images
}

// terminationCause is empty unless the run has spec.terminate, and a Rollout or another workload.
func (a *Activities) terminationCause(ctx context.Context, live *v1alpha1.AnalysisRun) rollout.TerminationCause {
	if !live.Spec.Terminate {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	if owner := a.rolloutOf(live, a.ownerOf(ctx, live)); owner != nil {
		return owner.TerminationCause(live)
	}
	ref := runs.Identify(live, contract.Cluster)
	if ref.WorkloadKind == "" {
		return ""
	}
	// If the workload cannot be read, the cause that passes nothing is the safe one.
	if w, err := (workloads.Reader{Cluster: a.cluster, Namespace: ref.Namespace}).Workload(ctx, ref.Workload()); err == nil && w.RunName() == live.Name {
		return rollout.CauseManual
	}
	return rollout.CauseSuperseded
}
