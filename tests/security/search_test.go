package security

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/internal/temporal/connect"
)

// planted is a Secret value. Its ends are letters and digits, which URL and JSON encodings leave
// alone, and its middle is what they change. So a search for the ends finds every such form, and
// also a value that was cut in two. None of this shares code with the scrubber.
type planted struct{ head, tail string }

func plant(name string) planted { return planted{"hd7" + name + "Q4xz9K", "tl3" + name + "W8vy2M"} }

func (p planted) String() string { return p.head + `/+ "&<=é\?` + p.tail }

func (p planted) in(text string) bool {
	for _, end := range []string{p.head, p.tail} {
		if strings.Contains(text, end) {
			return true
		}
		// Base64 has three alignments. One of these starts where a group of three bytes does.
		for skip := range 3 {
			groups := []byte(end[skip : skip+(len(end)-skip)/3*3])
			if strings.Contains(text, base64.StdEncoding.EncodeToString(groups)) || strings.Contains(text, base64.URLEncoding.EncodeToString(groups)) {
				return true
			}
		}
	}
	return false
}

func (p planted) assertAbsent(t *testing.T, place, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if !assert.False(t, p.in(line), "%s holds %s: %.1500s", place, p.head, line) {
			return
		}
	}
}

func TestSearchFindsEveryForm(t *testing.T) {
	secret := plant("arg")
	quoted, err := json.Marshal(secret.String())
	require.NoError(t, err)
	for _, form := range []string{secret.String(), secret.String()[:20], url.QueryEscape(secret.String()), string(quoted)} {
		assert.True(t, secret.in(form), form)
		for _, prefix := range []string{"", "a", "ab"} {
			assert.True(t, secret.in(base64.StdEncoding.EncodeToString([]byte(prefix+form))), "base64 of %s", prefix+form)
		}
	}
	assert.False(t, secret.in(plant("other").String()))
}

// history returns a workflow's events as text, each with its payloads as the keys decode them.
func history(t *testing.T, temporal client.Client, keys connect.Keys, workflowID, runID string) string {
	var text bytes.Buffer
	for events := temporal.GetWorkflowHistory(t.Context(), workflowID, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		fmt.Fprintln(&text, event)
		require.NoError(t, proxy.VisitPayloads(t.Context(), event, proxy.VisitPayloadsOptions{
			Visitor: func(_ *proxy.VisitPayloadsContext, payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
				if len(keys) == 0 {
					return payloads, nil // the event's text has them as they are stored
				}
				decoded, err := keys.Decode(payloads)
				for _, payload := range decoded {
					text.Write(append(slices.Clone(payload.GetData()), '\n'))
				}
				return payloads, err
			},
		}))
	}
	return text.String()
}
