package contract

import (
	"bytes"
	"encoding/json"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// During an upgrade, workers of release 0.1.0 share a task queue with newer ones. They know nothing
// of rules versions, and would apply their own rules to any payload that they can read. So the
// payloads of a run with newer rules have a shape on which such a worker fails its task, and
// Temporal gives that task to another worker.

// marshalFor encodes an activity's input. Under Rules3 and later it is a list of one, which
// release 0.1.0 cannot decode.
func marshalFor(rules plan.Rules, input any) ([]byte, error) {
	if rules.AtLeast(plan.Rules3) {
		return json.Marshal([1]any{input})
	}
	return json.Marshal(input)
}

func unmarshalInput(data []byte, into any) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, &[1]any{into})
	}
	return json.Unmarshal(data, into)
}

type (
	plainPreparation Preparation
	plainRequest     MeasurementRequest
	plainCheckpoint  Checkpoint
)

// MarshalJSON keeps the preparation from workers that lack its rules.
func (p Preparation) MarshalJSON() ([]byte, error) { return marshalFor(p.Rules, plainPreparation(p)) }

// UnmarshalJSON reads a preparation of any version.
func (p *Preparation) UnmarshalJSON(data []byte) error {
	return unmarshalInput(data, (*plainPreparation)(p))
}

// Rules is the version of the rules that the request's run follows.
func (r MeasurementRequest) Rules() plan.Rules {
	if r.Task.Metric == nil {
		return plan.Rules1 // a request to remove all Jobs, which every version does alike
	}
	return r.Task.Metric.Rules
}

// MarshalJSON keeps the request from workers that lack its rules.
func (r MeasurementRequest) MarshalJSON() ([]byte, error) {
	return marshalFor(r.Rules(), plainRequest(r))
}

// UnmarshalJSON reads a request of any version.
func (r *MeasurementRequest) UnmarshalJSON(data []byte) error {
	return unmarshalInput(data, (*plainRequest)(r))
}

// storedCheckpoint has the state under one of two keys. A checkpoint must stay decodable, because
// an input that a worker cannot decode fails the whole workflow. With no "state", release 0.1.0
// fails only its task.
type storedCheckpoint struct {
	plainCheckpoint
	Rules1State    *run.State `json:"state,omitempty"`
	VersionedState *run.State `json:"versionedState,omitempty"`
}

// MarshalJSON keeps the checkpoint from workers that lack its rules.
func (c Checkpoint) MarshalJSON() ([]byte, error) {
	if c.Plan.Rules.AtLeast(plan.Rules3) {
		return json.Marshal(storedCheckpoint{plainCheckpoint: plainCheckpoint(c), VersionedState: &c.State})
	}
	return json.Marshal(plainCheckpoint(c))
}

// UnmarshalJSON reads a checkpoint of any version.
func (c *Checkpoint) UnmarshalJSON(data []byte) error {
	var state run.State
	stored := storedCheckpoint{Rules1State: &state, VersionedState: &state}
	err := json.Unmarshal(data, &stored)
	*c = Checkpoint(stored.plainCheckpoint)
	c.State = state
	return err
}
