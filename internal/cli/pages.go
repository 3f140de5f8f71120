package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/inspect/pagelink"
	"github.com/assay/assay/internal/inspect/pages"
)

// withPages adds the server of the runs' pages to a command's parts, if it is asked for.
func withPages(cfg config.Config, parts ...part) []part {
	if cfg.Pages.Address == "" {
		return parts
	}
	return append(parts, part{name: "pages", run: servePages})
}

func servePages(ctx context.Context, d *daemon, started func()) error {
	settings := d.cfg.Pages
	if settings.URL == "" {
		return errors.New("--pages-address needs --pages-url, the address at which people reach the pages")
	}
	signer, err := pagelink.New(settings.URL, settings.KeyFile)
	if err != nil {
		return err
	}
	options := pages.Options{Runs: readerOf(d.temporal, d.cfg), Signer: signer, BaseURL: settings.URL, Logger: d.logger}
	if settings.LogsTokenFile != "" {
		if options.LogsToken, err = pagelink.ReadSecret(settings.LogsTokenFile); err != nil {
			return fmt.Errorf("--pages-logs-token-file: %w", err)
		}
	}
	listener, err := net.Listen("tcp", settings.Address)
	if err != nil {
		return fmt.Errorf("--pages-address: %w", err)
	}
	started()
	return pages.Serve(ctx, listener, options)
}

// completeDevPages lets `assay dev` serve pages with --pages-address alone. The key is kept with its data.
func completeDevPages(settings *config.Pages, dataDir string) error {
	if settings.Address != "" && settings.URL == "" {
		host, port, _ := net.SplitHostPort(settings.Address) // the configuration is valid
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "localhost"
		}
		settings.URL = "http://" + net.JoinHostPort(host, port)
	}
	if settings.URL == "" || settings.KeyFile != "" {
		return nil
	}
	settings.KeyFile = filepath.Join(dataDir, "pages.key")
	if err := pagelink.CreateKey(settings.KeyFile); err != nil {
		return fmt.Errorf("the key of the pages: %w", err)
	}
	return nil
}
