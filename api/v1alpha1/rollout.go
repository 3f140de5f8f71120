package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout is the part of an Argo Rollout that assay reads. It is never written back whole, and it
// has no TypeMeta so that no CRD is generated from it.
//
// +kubebuilder:object:generate=false
type Rollout struct {
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   RolloutSpec   `json:"spec"`
	Status RolloutStatus `json:"status,omitzero"`
}

// RolloutSpec holds a Rollout's analyses, and what decides when they are due.
//
// +kubebuilder:object:generate=false
type RolloutSpec struct {
	Replicas *int32               `json:"replicas,omitempty"`
	Selector metav1.LabelSelector `json:"selector,omitzero"`
	Paused   bool                 `json:"paused,omitempty"`
	// ProgressDeadlineSeconds is 600 if it is not set.
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`
	Strategy                struct {
		Canary    *CanaryStrategy    `json:"canary,omitempty"`
		BlueGreen *BlueGreenStrategy `json:"blueGreen,omitempty"`
	} `json:"strategy"`
	Analysis struct {
		SuccessfulRunHistoryLimit   *int32 `json:"successfulRunHistoryLimit,omitempty"`
		UnsuccessfulRunHistoryLimit *int32 `json:"unsuccessfulRunHistoryLimit,omitempty"`
	} `json:"analysis,omitzero"`
	RollbackWindow struct {
		Revisions int32 `json:"revisions,omitempty"`
	} `json:"rollbackWindow,omitzero"`
}

// CanaryStrategy has an analysis at any of its steps, and one in the background.
//
// +kubebuilder:object:generate=false
type CanaryStrategy struct {
	Steps          []CanaryStep        `json:"steps,omitempty"`
	Analysis       *RolloutAnalysis    `json:"analysis,omitempty"`
	TrafficRouting TrafficRouting      `json:"trafficRouting,omitzero"`
	MaxSurge       *intstr.IntOrString `json:"maxSurge,omitempty"`
	// ReplicaProgressThreshold, if set, lets a step end before all its pods are available.
	ReplicaProgressThreshold *ReplicaProgressThreshold `json:"replicaProgressThreshold,omitempty"`
}

// TrafficRouting is the part of a canary's traffic router that assay reads.
//
// +kubebuilder:object:generate=false
type TrafficRouting struct {
	// MaxTrafficWeight is the weight that means all traffic. Zero means 100.
	MaxTrafficWeight int32 `json:"maxTrafficWeight,omitempty"`
}

// MaxWeight is the weight that means all traffic.
func (c *CanaryStrategy) MaxWeight() int32 {
	if c.TrafficRouting.MaxTrafficWeight == 0 {
		return 100
	}
	return c.TrafficRouting.MaxTrafficWeight
}

// ReplicaProgressThreshold has no content here.
//
// +kubebuilder:object:generate=false
type ReplicaProgressThreshold struct{}

// CanaryStep is any step. Other kinds than these have no content here.
//
// +kubebuilder:object:generate=false
type CanaryStep struct {
	Analysis   *RolloutAnalysis `json:"analysis,omitempty"`
	SetWeight  int32            `json:"setWeight,omitempty"`
	Pause      *PauseStep       `json:"pause,omitempty"`
	Experiment *ExperimentStep  `json:"experiment,omitempty"`
}

// ExperimentStep is the part of an Experiment that says when it ends.
//
// +kubebuilder:object:generate=false
type ExperimentStep struct {
	Duration string               `json:"duration,omitempty"`
	Analyses []ExperimentAnalysis `json:"analyses,omitempty"`
}

// ExperimentAnalysis is one of an Experiment's analyses.
//
// +kubebuilder:object:generate=false
type ExperimentAnalysis struct {
	Name                  string `json:"name"`
	RequiredForCompletion bool   `json:"requiredForCompletion,omitempty"`
}

// PauseStep waits for its duration, or without one until someone promotes the Rollout.
//
// +kubebuilder:object:generate=false
type PauseStep struct {
	// Duration is a number of seconds, or a text such as 10m.
	Duration *intstr.IntOrString `json:"duration,omitempty"`
}

// BlueGreenStrategy has an analysis on each side of the switch of the active Service.
//
// +kubebuilder:object:generate=false
type BlueGreenStrategy struct {
	PreviewReplicaCount   *int32           `json:"previewReplicaCount,omitempty"`
	PrePromotionAnalysis  *RolloutAnalysis `json:"prePromotionAnalysis,omitempty"`
	PostPromotionAnalysis *RolloutAnalysis `json:"postPromotionAnalysis,omitempty"`
}

// RolloutAnalysis asks for a run.
//
// +kubebuilder:object:generate=false
type RolloutAnalysis struct {
	Templates            []AnalysisTemplateRef  `json:"templates,omitempty"`
	Args                 []RolloutArgument      `json:"args,omitempty"`
	DryRun               []DryRun               `json:"dryRun,omitempty"`
	MeasurementRetention []MeasurementRetention `json:"measurementRetention,omitempty"`
	AnalysisRunMetadata  struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"analysisRunMetadata,omitzero"`
	// StartingStep is for background analysis only.
	StartingStep int32 `json:"startingStep,omitempty"`
}

// RolloutArgument is an arg that a Rollout passes to its templates. No value means "".
//
// +kubebuilder:object:generate=false
type RolloutArgument struct {
	Name      string `json:"name"`
	Value     string `json:"value,omitempty"`
	ValueFrom struct {
		// PodTemplateHashValue is Stable or Latest.
		PodTemplateHashValue string    `json:"podTemplateHashValue,omitempty"`
		FieldRef             *FieldRef `json:"fieldRef,omitempty"`
	} `json:"valueFrom,omitzero"`
}

// RolloutStatus says how far a release has come. Its nested objects are never omitted. Otherwise a patch
// computed between two statuses could delete a whole object, with the fields that are not declared here.
//
// +kubebuilder:object:generate=false
type RolloutStatus struct {
	// ObservedGeneration is a number, written as a string.
	ObservedGeneration string             `json:"observedGeneration,omitempty"`
	Phase              string             `json:"phase,omitempty"`
	Message            string             `json:"message,omitempty"`
	CurrentPodHash     string             `json:"currentPodHash,omitempty"`
	StableRS           string             `json:"stableRS,omitempty"`
	CurrentStepIndex   int32              `json:"currentStepIndex"`
	Abort              bool               `json:"abort,omitempty"`
	AbortedAt          *metav1.Time       `json:"abortedAt,omitempty"`
	PromoteFull        bool               `json:"promoteFull,omitempty"`
	ControllerPause    bool               `json:"controllerPause,omitempty"`
	PauseConditions    []PauseCondition   `json:"pauseConditions,omitempty"`
	Conditions         []RolloutCondition `json:"conditions,omitempty"`
	Canary             struct {
		CurrentStepAnalysisRunStatus       *RolloutRunStatus `json:"currentStepAnalysisRunStatus,omitempty"`
		CurrentBackgroundAnalysisRunStatus *RolloutRunStatus `json:"currentBackgroundAnalysisRunStatus,omitempty"`
		CurrentExperiment                  string            `json:"currentExperiment,omitempty"`
	} `json:"canary"`
	BlueGreen struct {
		ActiveSelector                 string            `json:"activeSelector,omitempty"`
		PrePromotionAnalysisRunStatus  *RolloutRunStatus `json:"prePromotionAnalysisRunStatus,omitempty"`
		PostPromotionAnalysisRunStatus *RolloutRunStatus `json:"postPromotionAnalysisRunStatus,omitempty"`
	} `json:"blueGreen"`
}

// RolloutCondition has all of Argo's fields, because a patch replaces the whole list.
//
// +kubebuilder:object:generate=false
type RolloutCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	LastUpdateTime     metav1.Time `json:"lastUpdateTime"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message"`
}

// PauseCondition is one reason for which a Rollout waits.
//
// +kubebuilder:object:generate=false
type PauseCondition struct {
	Reason    string      `json:"reason"`
	StartTime metav1.Time `json:"startTime"`
}

// RolloutRunStatus is a Rollout's record of a current run.
//
// +kubebuilder:object:generate=false
type RolloutRunStatus struct {
	Name    string `json:"name"`
	Status  Phase  `json:"status"`
	Message string `json:"message,omitempty"`
}
