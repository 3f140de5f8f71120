package testenv

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/connect"
)

// Daemon is a running `assay worker`, `assay watch` or `assay dev`.
type Daemon struct {
	*Process
	// MetricsURL is the base of /metrics, /healthz and /readyz.
	MetricsURL string
}

// Assay is the path of an assay binary. The functions Launch, Serve and Dev use this checkout's.
type Assay string

// LastRelease returns the source folder and the binary of the last release, built from git history.
func LastRelease(t T) (source string, binary Assay) {
	t.Helper()
	source = strings.TrimSpace(Output(t, exec.Command(filepath.Join(Root(t), "tests", "lab", "release"))))
	return source, Assay(filepath.Join(source, "bin", "assay"))
}

// Launch starts a long-lived command of assay, such as "worker", and does not wait for it.
func Launch(t T, command string, args ...string) *Daemon {
	t.Helper()
	return Assay(Binary(t)).Launch(t, command, args...)
}

// Launch is the function Launch for this binary.
func (a Assay) Launch(t T, command string, args ...string) *Daemon {
	t.Helper()
	address := FreeAddress(t)
	args = append([]string{command, "--metrics-address", address}, args...)
	return &Daemon{Process: Start(t, string(a), args...), MetricsURL: "http://" + address}
}

// Serve is Launch, and then waits until the command is ready.
func Serve(t T, command string, args ...string) *Daemon {
	t.Helper()
	return Assay(Binary(t)).Serve(t, command, args...)
}

// Serve is the function Serve for this binary.
func (a Assay) Serve(t T, command string, args ...string) *Daemon {
	t.Helper()
	daemon := a.Launch(t, command, args...)
	daemon.AwaitReady(Answers(daemon.MetricsURL + "/readyz"))
	return daemon
}

// DevServer is a running `assay dev`. A restart keeps its ports and its data.
type DevServer struct {
	*Daemon
	Address, UIURL, DataDir string
	// Client has the payload keys that the arguments name.
	Client     client.Client
	Connection *connect.Connection
}

// Dev starts `assay dev` on free ports and a new data directory, unless args name others.
func Dev(t T, args ...string) *DevServer {
	t.Helper()
	return Assay(Binary(t)).Dev(t, args...)
}

// Dev is the function Dev for this binary.
func (a Assay) Dev(t T, args ...string) *DevServer {
	t.Helper()
	args = append([]string{
		"--data-dir", t.TempDir(), "--port", strconv.Itoa(FreePort(t)), "--ui-port", strconv.Itoa(FreePort(t)),
	}, args...)
	flags := pflag.NewFlagSet("dev", pflag.ContinueOnError)
	config.AddFlags(flags, ^config.Group(0))
	must(t, flags.Parse(args))
	cfg, err := config.Load(flags)
	must(t, err)

	dev := &DevServer{
		Daemon:  a.Serve(t, "dev", args...),
		Address: loopback(cfg.Dev.Port),
		UIURL:   "http://" + loopback(cfg.Dev.UIPort),
		DataDir: cfg.Dev.DataDir,
	}
	dev.Connection = dial(t, cfg, dev.Address)
	dev.Client = dev.Connection.Client
	// After a restart the client may still be waiting to dial again.
	serving := dev.ready
	dev.AwaitReady(func() error {
		_, err := dev.Client.CheckHealth(context.Background(), nil)
		return errors.Join(err, serving())
	})
	return dev
}

func dial(t T, cfg config.Config, address string) *connect.Connection {
	t.Helper()
	connection, err := connect.Dial(context.Background(), cfg, connect.Options{Embedded: address, Lazy: true})
	must(t, err)
	t.Cleanup(connection.Client.Close)
	return connection
}

// Dial connects to a Temporal server with no payload key.
func Dial(t T, address string) *connect.Connection { return dial(t, config.Config{}, address) }
