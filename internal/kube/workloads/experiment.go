package workloads

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stretchr/objx"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/verify/workload"
)

// ErrNoSides is an error of Release that trying again cannot mend.
var ErrNoSides = errors.New("it must have one canary template and at most one baseline; name them canary and baseline, " +
	"or name the pods with the label selectors canary and stable")

// ExperimentOf returns the name of the Experiment that owns a run, or "".
func ExperimentOf(run metav1.Object) string {
	if owner := metav1.GetControllerOfNoCopy(run); owner != nil && owner.Kind == "Experiment" {
		return owner.Name
	}
	return ""
}

// experiment is the part of an Argo Experiment that says which pods it has.
type experiment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Templates []struct {
			Name     string               `json:"name"`
			Selector metav1.LabelSelector `json:"selector"`
		} `json:"templates"`
	} `json:"spec"`
	Status struct {
		TemplateStatuses []struct {
			Name            string `json:"name"`
			PodTemplateHash string `json:"podTemplateHash"`
			ServiceName     string `json:"serviceName"`
		} `json:"templateStatuses"`
	} `json:"status"`
}

// experimentRelease compares an Experiment's canary with its baseline, or without one with its Rollout's stable pods.
func (r Reader) experimentRelease(ctx context.Context) (workload.Release, error) {
	var e experiment
	object, err := r.get(ctx, v1alpha1.Experiments, r.Experiment)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &e)
	}
	if err != nil {
		return workload.Release{}, fmt.Errorf("reading the run's Experiment: %w", err)
	}
	release, roles := workload.Release{}, map[string]string{}
	if owner := metav1.GetControllerOfNoCopy(&e); owner != nil && owner.Kind == "Rollout" {
		live, err := r.rollout(ctx, owner.Name)
		if err != nil {
			return workload.Release{}, err
		}
		step := fmt.Sprintf("spec.strategy.canary.steps[%d].experiment.templates", live.Status.CurrentStepIndex)
		for _, template := range objx.New(live.Object).Get(step).ObjxMapSlice() {
			roles[template.Get("name").Str()] = template.Get("specRef").Str()
		}
		release.Stable, release.StableSet = selectorOf(live.Spec.Selector, live.Status.StableRS), live.Name+"-"+live.Status.StableRS
	}
	release.Name, release.Experiment = e.Name, true
	canaries, baselines := 0, 0
	for _, template := range e.Spec.Templates {
		// A step copies the hash of the Rollout's ReplicaSet into the selector, but the pods get another. The
		// status has that only for a template with a Service, so the pods are told apart by their owner.
		delete(template.Selector.MatchLabels, v1alpha1.LabelPodTemplateHash)
		template.Selector.MatchExpressions = append(template.Selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: v1alpha1.LabelPodTemplateHash, Operator: metav1.LabelSelectorOpExists})
		selector, service := metav1.FormatLabelSelector(&template.Selector), ""
		for _, status := range e.Status.TemplateStatuses {
			if status.Name == template.Name && status.PodTemplateHash != "" {
				selector, service = selectorOf(template.Selector, status.PodTemplateHash), status.ServiceName
			}
		}
		if replicaSet := e.Name + "-" + template.Name; isBaseline(template.Name, roles[template.Name]) {
			release.Stable, release.StableSet, release.StableService, baselines = selector, replicaSet, service, baselines+1
		} else {
			release.Canary, release.CanarySet, release.CanaryService, canaries = selector, replicaSet, service, canaries+1
		}
	}
	if canaries != 1 || baselines > 1 {
		return workload.Release{}, fmt.Errorf("Experiment %s: %w", e.Name, ErrNoSides) //nolint:staticcheck // Experiment is a kind's name
	}
	return release, nil
}

// isBaseline goes by the specRef that a Rollout's step gives a template, and else by its name.
func isBaseline(name, specRef string) bool {
	if specRef != "" {
		return specRef == "stable"
	}
	return strings.Contains(name, "baseline") || strings.Contains(name, "stable")
}
