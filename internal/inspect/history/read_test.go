package history

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
)

// refusingTokens has four events, and refuses to go past the second in so many reads.
type refusingTokens struct {
	client.Client
	refusals int
	read     int64
}

func (c *refusingTokens) GetWorkflowHistory(context.Context, string, string, bool, enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	c.read = 0
	return c
}

func (c *refusingTokens) HasNext() bool { return c.read < 4 }

func (c *refusingTokens) Next() (*historypb.HistoryEvent, error) {
	if c.read++; c.read == 3 && c.refusals > 0 {
		c.refusals--
		return nil, serviceerror.NewInvalidArgument("the branch tokens don't match")
	}
	return &historypb.HistoryEvent{EventId: c.read}, nil
}

func TestARefusedPageTokenNeitherLosesNorRepeatsAnEvent(t *testing.T) {
	for refusals, want := range map[int][]int64{2: {1, 2, 3, 4}, 100: {1, 2}} {
		var seen []int64
		reader := &Reader{Client: &refusingTokens{refusals: refusals}}
		_, err := reader.scan(t.Context(), "id", position{}, true, func(event *historypb.HistoryEvent) error {
			seen = append(seen, event.GetEventId())
			return nil
		})
		assert.Equal(t, want, seen)
		assert.Equal(t, len(want) == 4, err == nil)
	}
}
