package workflows_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/tests/replay"
)

func readHistory(t *testing.T, path string) *historypb.History {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(unzipped, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return history
}

// TestStoredHistoriesReplay checks today's code against the histories of every release.
// `make record-histories` adds those of a new release. Old ones are never recorded again.
func TestStoredHistoriesReplay(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(path, func(t *testing.T) { require.NoError(t, replay.Check(readHistory(t, path))) })
	}
}

// Each case edits one thing that a history stored, as if other rules had written it. The commands
// stay the same, so Temporal's own replay would accept the history.
func TestReplayNoticesADifferentDecision(t *testing.T) {
	type event = historypb.HistoryEvent
	verdict := func(e *event) *commonpb.Payloads {
		return e.GetWorkflowExecutionFailedEventAttributes().GetFailure().GetApplicationFailureInfo().GetDetails()
	}
	result := func(e *event) *commonpb.Payloads { return e.GetWorkflowExecutionCompletedEventAttributes().GetResult() }
	checkpoint := func(e *event) *commonpb.Payloads {
		return e.GetWorkflowExecutionContinuedAsNewEventAttributes().GetInput()
	}
	publication := func(e *event) *commonpb.Payloads {
		if scheduled := e.GetActivityTaskScheduledEventAttributes(); scheduled.GetActivityType().GetName() == contract.ActivityPublish {
			return scheduled.GetInput()
		}
		return nil
	}
	for name, c := range map[string]struct {
		history  string
		payloads func(*event) *commonpb.Payloads
		from, to string
	}{
		"verdict":                 {"failure-last", verdict, `"phase":"Failed"`, `"phase":"Successful"`},
		"counter":                 {"failure-last", verdict, `"failed":2`, `"failed":3`},
		"message":                 {"failure-last", verdict, `failureLimit (1)`, `the limit`},
		"result of a pass":        {"approval-last", result, `on-call`, `nobody`},
		"published status":        {"failure-last", publication, `"failed":2`, `"failed":3`},
		"counter in a checkpoint": {"rollover-before", checkpoint, `"consecutiveSuccess":`, `"consecutiveSuccess":9`},
	} {
		t.Run(name, func(t *testing.T) {
			history, edited := readHistory(t, "testdata/0.1.0/"+c.history+".json.gz"), false
			for _, e := range history.Events {
				for _, payload := range c.payloads(e).GetPayloads() {
					edited = edited || bytes.Contains(payload.Data, []byte(c.from))
					payload.Data = bytes.ReplaceAll(payload.Data, []byte(c.from), []byte(c.to))
				}
			}
			require.True(t, edited, "the history does not hold %s", c.from)
			require.ErrorIs(t, replay.Check(history), replay.ErrDifferent)
		})
	}
}
