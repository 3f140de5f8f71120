package contract

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func decoded[Payload any](t *testing.T, text string) (payload Payload) {
	require.NoError(t, json.Unmarshal([]byte(text), &payload))
	return payload
}

func TestStoredFormsAreRead(t *testing.T) {
	for _, text := range []string{`{"run": {"name": "cart"}}`, `[{"run": {"name": "cart"}}]`} {
		assert.Equal(t, "cart", decoded[Preparation](t, text).Run.Name)
		assert.Equal(t, "cart", decoded[CleanUp](t, `{"request": `+text+`}`).Request.Run.Name)
	}
	for _, key := range []string{"state", "versionedState"} {
		checkpoint := decoded[Checkpoint](t, `{"base": "digest", "`+key+`": {"status": {"phase": "Running"}}}`)
		assert.EqualValues(t, "Running", checkpoint.State.Status.Phase)
		assert.Equal(t, "digest", checkpoint.Base)
	}
}
