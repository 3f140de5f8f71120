//go:build !noembed

package cli

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/assay/assay/internal/temporal/embedded"
)

// startEmbedded starts a Temporal server in memory, on a free port and with no UI. Dial it with
// connect.Options.Embedded.
func startEmbedded(ctx context.Context, logger *slog.Logger) (address string, stop func(), err error) {
	server, err := startServer(ctx, embedded.Options{Logger: logger})
	if err != nil {
		return "", nil, err
	}
	return server.Address, server.Stop, nil
}

func startServer(ctx context.Context, options embedded.Options) (*embedded.Server, error) {
	// The server makes much garbage and keeps little, so memory buys CPU cheaply.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	return embedded.Start(ctx, options)
}
