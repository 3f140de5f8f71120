// Package v1alpha1 declares the argoproj.io/v1alpha1 objects that assay reads and writes.
// It holds no logic. Go field names match those of Argo Rollouts, because metric plugins
// receive these types through gob, which matches fields by name.
//
// +kubebuilder:object:generate=true
// +groupName=argoproj.io
package v1alpha1

import "k8s.io/apimachinery/pkg/runtime/schema"

// GroupVersion is the API group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}

// The resources, as the dynamic client addresses them.
var (
	AnalysisRuns             = GroupVersion.WithResource("analysisruns")
	AnalysisTemplates        = GroupVersion.WithResource("analysistemplates")
	ClusterAnalysisTemplates = GroupVersion.WithResource("clusteranalysistemplates")
	Experiments              = GroupVersion.WithResource("experiments")
	Rollouts                 = GroupVersion.WithResource("rollouts")
)

// The kinds, as manifests and owner references name them.
const (
	KindAnalysisRun             = "AnalysisRun"
	KindAnalysisTemplate        = "AnalysisTemplate"
	KindClusterAnalysisTemplate = "ClusterAnalysisTemplate"
	KindRollout                 = "Rollout"
	KindExperiment              = "Experiment"
)

// Labels and annotations that Argo Rollouts puts on a run.
const (
	LabelInstanceID      = "argo-rollouts.argoproj.io/controller-instance-id"
	LabelPodTemplateHash = "rollouts-pod-template-hash"
	LabelRolloutType     = "rollout-type"
	LabelStepIndex       = "step-index"
	AnnotationRevision   = "rollout.argoproj.io/revision"
)
