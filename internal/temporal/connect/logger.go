package connect

import (
	"context"
	"log/slog"
	"slices"

	"go.temporal.io/sdk/log"
)

// levelTrace is `--log-level debug-4`: the SDK has a line for every timer and activity.
const levelTrace = slog.LevelDebug - 4

// sdkLogger lowers the SDK's own news, such as a poller starting, to debugging output.
type sdkLogger struct {
	*slog.Logger
	// ofRun is set in a workflow or an activity, where the news is assay's and keeps its level.
	ofRun bool
}

func (l sdkLogger) Debug(message string, keyvals ...any) {
	l.Log(context.Background(), levelTrace, message, keyvals...)
}

func (l sdkLogger) Info(message string, keyvals ...any) {
	if l.ofRun {
		l.Logger.Info(message, keyvals...)
	} else {
		l.Logger.Debug(message, keyvals...)
	}
}

func (l sdkLogger) With(keyvals ...any) log.Logger {
	return sdkLogger{Logger: l.Logger.With(keyvals...), ofRun: l.ofRun || slices.Contains(keyvals, any("WorkflowID"))}
}
