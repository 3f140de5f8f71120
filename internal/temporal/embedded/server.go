// Package embedded runs a Temporal server on SQLite, and its UI, inside this process and on
// loopback only. It is the one package that links the server, and it runs no worker.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/connect"
	"github.com/assay/assay/internal/temporal/embedded/layout"
)

// Options configure the server. The zero value gives a server in memory, on a free port, with no UI.
type Options struct {
	// DataDir holds the databases. Empty keeps them in memory.
	DataDir string
	// Port is the server's. Zero takes a free one.
	Port int
	// UIPort is the UI's. Zero leaves the UI out.
	UIPort int
	// CodecURL is where the UI has encrypted payloads decoded.
	CodecURL string
	// Retention is how long a finished run is kept. Zero leaves it as it is.
	Retention time.Duration
	Logger    *slog.Logger
}

// Server is a running Temporal server with the namespace "default".
type Server struct {
	Address string
	// UIURL is empty if there is no UI.
	UIURL string

	stop func()
}

// Stop ends the server and frees its ports and its data directory.
func (s *Server) Stop() { s.stop() }

// Start returns once the server takes requests.
func Start(ctx context.Context, options Options) (_ *Server, err error) {
	logger := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	var undo []func()
	server := &Server{stop: sync.OnceFunc(func() {
		for _, step := range slices.Backward(undo) {
			step()
		}
	})}
	defer func() {
		if err != nil {
			server.Stop()
		}
	}()

	store, err := openStore(options.DataDir)
	if err != nil {
		return nil, err
	}
	undo = append(undo, store.release)
	if err := checkPorts(options); err != nil {
		return nil, err
	}
	port := cmp.Or(options.Port, freeport.MustGetFreePort())
	server.Address = layout.Address(port)
	stopServices, err := startServices(port, store, logger)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded Temporal server: %w", err)
	}
	undo = append(undo, stopServices)
	if err := awaitServices(ctx, server.Address); err != nil {
		return nil, fmt.Errorf("starting the embedded Temporal server: %w", err)
	}
	if options.Retention != 0 {
		if err := setRetention(ctx, server.Address, options.Retention); err != nil {
			return nil, fmt.Errorf("setting the retention: %w", err)
		}
	}
	if options.UIPort != 0 {
		server.UIURL = "http://" + layout.Address(options.UIPort)
		undo = append(undo, startUI(server.Address, options))
		if err := awaitListener(ctx, options.UIPort); err != nil {
			return nil, fmt.Errorf("starting the Temporal UI: %w", err)
		}
	}
	return server, nil
}

// checkPorts must run before the server and the UI start, because they end the process when they cannot listen.
func checkPorts(options Options) error {
	if options.Port != 0 && options.Port == options.UIPort {
		return fmt.Errorf("--port and --ui-port are both %d", options.Port)
	}
	for _, wanted := range []struct {
		flag string
		port int
	}{{"--port", options.Port}, {"--ui-port", options.UIPort}} {
		listener, err := net.Listen("tcp", layout.Address(wanted.port))
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("port %d is in use; stop what listens there, or choose another with %s", wanted.port, wanted.flag)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", wanted.flag, err)
		}
		_ = listener.Close()
	}
	return nil
}

func startServices(port int, store *store, logger *slog.Logger) (stop func(), err error) {
	stopping, beginStop := context.WithCancel(context.Background())
	cfg, options := layout.OneHost(port, store.history, store.visibility, 1)
	services, err := newServer(cancelWith(stopping), append(options,
		temporal.WithConfig(cfg),
		temporal.WithLogger(serverLogger{logger: logger.With("component", "temporal-server"), stopping: stopping}),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
	)...)
	if err == nil {
		err = services.Start()
	}
	if err != nil {
		beginStop()
		return nil, err
	}
	return func() {
		beginStop()
		if err := services.Stop(); err != nil {
			logger.Warn("stopping the embedded Temporal server", "error", err)
		}
	}, nil
}

// cancelWith ends long polls when the server stops. Otherwise the shutdown would wait for them.
func cancelWith(stopping context.Context) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(stopping, cancel)()
		return handle(ctx, request)
	}
}

const startTimeout = time.Minute

func awaitServices(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	connection, err := connect.Dial(ctx, config.Config{}, connect.Options{Embedded: address, Lazy: true})
	if err != nil {
		return err
	}
	defer connection.Client.Close()
	return connection.Await(ctx, func(error) {})
}

func awaitListener(ctx context.Context, port int) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for ctx.Err() == nil {
		if connection, err := new(net.Dialer).DialContext(ctx, "tcp", layout.Address(port)); err == nil {
			return connection.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}
