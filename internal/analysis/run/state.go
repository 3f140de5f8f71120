package run

import (
	"encoding/json"
	"time"

	"github.com/assay/assay/api/v1alpha1"
)

// State is everything that a Run knows. It survives JSON, so it serves as a checkpoint.
type State struct {
	Status v1alpha1.AnalysisRunStatus `json:"status"`
	// StartedAt has the fractions of a second that the status lacks.
	StartedAt time.Time `json:"startedAt"`
	// Memories are in the order of the plan's metrics.
	Memories []Memory `json:"memories"`

	// Terminated is spec.terminate.
	Terminated bool `json:"terminated,omitempty"`
	// Ending is set once nothing new may start. Calls that were due by EndingSince still go out.
	Ending      bool      `json:"ending,omitempty"`
	EndingSince time.Time `json:"endingSince,omitzero"`
	// Forced is a verdict from outside the metrics. Only a worse one of theirs beats it.
	Forced *Forced `json:"forced,omitempty"`
	// HeldSince is when the release became ready for full traffic. It is zero while the run vouches.
	HeldSince time.Time `json:"heldSince,omitzero"`
}

// Forced is a phase and message that a run must end with.
type Forced struct {
	Phase   v1alpha1.Phase `json:"phase"`
	Message string         `json:"message"`
}

// Memory is what a run knows of a metric beyond its status.
type Memory struct {
	// FinishedAt is the exact end of the last finished measurement.
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// SucceededAt is that of the last successful one.
	SucceededAt time.Time `json:"succeededAt,omitzero"`
	// LastLookAt is when the release asked for a look ahead of the schedule, until that is taken.
	LastLookAt time.Time `json:"lastLookAt,omitzero"`
	// Took is how long the last call took. It is zero before the first.
	Took time.Duration `json:"took,omitempty"`
	// NotBefore and ThrottledSince are set while a 429 is waited out.
	NotBefore      time.Time `json:"notBefore,omitzero"`
	ThrottledSince time.Time `json:"throttledSince,omitzero"`

	// Delay is set while a fault of assay's own keeps the next call from starting, and names that fault.
	Delay string `json:"delay,omitempty"`

	FailureStreak int32 `json:"failureStreak,omitempty"`
	// Waits counts the measurements that only waited for data.
	Waits    int32           `json:"waits,omitempty"`
	Previous []string        `json:"previous,omitempty"`
	Carry    json.RawMessage `json:"carry,omitempty"`

	// IgnoredAnswer tells of the latest answer to an approval that had no effect.
	IgnoredAnswer string `json:"ignoredAnswer,omitempty"`

	// Unconfirmed marks a start that was given up, and may or may not have made its Job.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Overdue says what the metric was waiting for when its deadline passed.
	Overdue string `json:"overdue,omitempty"`
	// Reason explains a final phase. It is Incidental if that only follows from the run's end.
	Reason     string `json:"reason,omitempty"`
	Incidental bool   `json:"incidental,omitempty"`
}
