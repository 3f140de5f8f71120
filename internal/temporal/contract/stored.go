package contract

import (
	"bytes"
	"encoding/json"

	"github.com/assay/assay/internal/analysis/run"
)

// Only stored histories need this file. Release 0.3.0 wrapped two inputs in a list of one, and kept
// a checkpoint's state under another key. Nothing writes those forms any more.

func unmarshalUnwrapping(data []byte, into any) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, &[1]any{into})
	}
	return json.Unmarshal(data, into)
}

// UnmarshalJSON also reads what release 0.3.0 stored.
func (p *Preparation) UnmarshalJSON(data []byte) error {
	type plain Preparation
	return unmarshalUnwrapping(data, (*plain)(p))
}

// UnmarshalJSON also reads what release 0.3.0 stored.
func (r *MeasurementRequest) UnmarshalJSON(data []byte) error {
	type plain MeasurementRequest
	return unmarshalUnwrapping(data, (*plain)(r))
}

// UnmarshalJSON also reads what release 0.3.0 stored.
func (c *Checkpoint) UnmarshalJSON(data []byte) error {
	type plain Checkpoint
	return json.Unmarshal(data, &struct {
		*plain
		VersionedState *run.State `json:"versionedState"`
	}{(*plain)(c), &c.State})
}
