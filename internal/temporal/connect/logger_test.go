package connect

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
)

func TestOnlyTheSDKsOwnNewsIsQuiet(t *testing.T) {
	var out strings.Builder
	worker := log.With(sdkLogger{Logger: slog.New(slog.NewTextHandler(&out, nil))}, "TaskQueue", "assay")
	worker.Info("Started Worker")
	worker.Warn("Failed to poll")
	log.With(worker, "WorkflowID", "shop/check").Info("Analysis finished")

	require.NotContains(t, out.String(), "Started Worker")
	require.Contains(t, out.String(), `level=WARN msg="Failed to poll" TaskQueue=assay`)
	require.Contains(t, out.String(), `level=INFO msg="Analysis finished" TaskQueue=assay WorkflowID=shop/check`)
}
