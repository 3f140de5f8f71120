package contract

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// throughJSON checks that a payload survives, and returns what release 0.1.0 makes of it.
func throughJSON[Released, Payload any](t *testing.T, payload Payload) (released Released, err error) {
	encoded, err := json.Marshal(payload)
	require.NoError(t, err)
	var decoded Payload
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	assert.Equal(t, payload, decoded)
	return released, json.Unmarshal(encoded, &released)
}

func TestTheFirstReleaseReadsOnlyThePayloadsOfItsOwnRules(t *testing.T) {
	for rules, readable := range map[plan.Rules]bool{0: true, plan.Rules1: true, plan.Rules3: false} {
		ref := RunRef{Namespace: "shop", Name: "cart"}
		_, err := throughJSON[plainPreparation](t, Preparation{Run: ref, Rules: rules})
		assert.Equal(t, readable, err == nil, "rules %d", rules)

		_, err = throughJSON[plainRequest](t, MeasurementRequest{Run: ref, Task: run.Task{Number: 3, Metric: &plan.MetricPlan{Rules: rules}}})
		assert.Equal(t, readable, err == nil, "rules %d", rules)

		state := run.State{StartedAt: time.Unix(7, 0).UTC(), Memories: []run.Memory{{Waits: 2}}}
		checkpoint, err := throughJSON[plainCheckpoint](t, Checkpoint{Plan: plan.Plan{Rules: rules}, State: state, Base: "digest"})
		require.NoError(t, err, "an input that cannot be decoded would fail the workflow")
		assert.Equal(t, readable, len(checkpoint.State.Memories) == 1, "rules %d", rules)
	}
}
