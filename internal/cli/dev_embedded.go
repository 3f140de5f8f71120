//go:build !noembed

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/connect"
	"github.com/assay/assay/internal/temporal/embedded"
	"github.com/assay/assay/internal/temporal/embedded/layout"
)

func runDev(ctx context.Context, cfg config.Config, logger *slog.Logger) error {
	if cfg.Temporal.Address != "" && cfg.Temporal.Address != layout.Address(cfg.Dev.Port) {
		logger.Warn("assay dev runs a server of its own; to use this one, run assay worker and assay watch", "ignored", cfg.Temporal.Address)
	}
	parts := []part{workerPart}
	if cfg.Dev.Watch {
		parts = append(parts, starterPart)
	} else if cfg.CreateRuns || cfg.InstanceID != "" {
		return errors.New("--create-runs and --instance-id need --watch")
	}
	dir, err := dataDir(cfg.Dev)
	if err != nil {
		return err
	}
	options := embedded.Options{DataDir: dir, Port: cfg.Dev.Port, UIPort: cfg.Dev.UIPort, Retention: cfg.Dev.Retention, Logger: logger}

	keys, err := connect.LoadKeys(cfg.Temporal.KeyFiles)
	if err != nil {
		return err
	}
	if len(keys) > 0 && cfg.Dev.UIPort != 0 {
		endpoint := keys.Endpoint(cfg.UIURL, "http://"+layout.Address(cfg.Dev.UIPort), fmt.Sprintf("http://localhost:%d", cfg.Dev.UIPort))
		var stop func()
		if options.CodecURL, stop, err = serveHTTP(layout.Address(0), endpoint); err != nil {
			return fmt.Errorf("codec endpoint: %w", err)
		}
		defer stop()
	}

	server, err := startServer(ctx, options)
	if err != nil && ctx.Err() != nil {
		return nil // what a signal cut short has not failed
	}
	if err != nil {
		return err
	}
	defer server.Stop()
	logger.Info("Temporal started", "address", server.Address, "ui", cmp.Or(server.UIURL, "off"), "data", dir)
	cfg.UIURL = cmp.Or(cfg.UIURL, server.UIURL)
	// These ask for no login, so a template must not be able to call them.
	for _, own := range []string{"http://" + server.Address, server.UIURL, options.CodecURL} {
		if address, err := url.Parse(own); err == nil && address.Port() != "" {
			cfg.Providers.OwnPorts = append(cfg.Providers.OwnPorts, address.Port())
		}
	}
	if err := completeDevPages(&cfg.Pages, dir); err != nil {
		return err
	}
	return serve(ctx, cfg, logger, server.Address, withPages(cfg, parts...)...)
}

func dataDir(dev config.Dev) (string, error) {
	if dev.DataDir != "" {
		return dev.DataDir, nil
	}
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		return filepath.Join(data, "assay"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; pass --data-dir", err)
	}
	return filepath.Join(home, ".local", "share", "assay"), nil
}
