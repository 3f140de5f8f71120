package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"

	"github.com/assay/assay/internal/measure/stall"
)

// quitGrace is how long a plugin has to exit by itself when the host closes.
const quitGrace = 2 * time.Second

// supervisor starts one plugin's process when it is needed, and replaces one that died or hung.
type supervisor struct {
	name    string
	path    string
	args    []string
	timeout time.Duration
	output  *output
	// life is the parent context of every process. close cancels it.
	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	current *process
	reaping sync.WaitGroup
	// startErr is the error of the last start. Calls that were waiting for that start return it, rather than each
	// trying again.
	startErr   error
	startEnded time.Time
}

type process struct {
	client  *goplugin.Client
	control goplugin.ClientProtocol
	calls   *rpc.Client
	// alive is cancelled when the process is killed. Its cause says why.
	alive context.Context
	kill  context.CancelCauseFunc
}

func (s *supervisor) call(ctx context.Context, method string, args, reply any) error {
	p, err := s.acquire()
	if err != nil {
		return err
	}
	if err := p.within(s.timeout, "ping", p.control.Ping); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err() // nobody waits for the work any more, so it must not begin
	}
	return p.within(s.timeout, method, func() error { return p.calls.Call("Plugin."+method, &args, reply) })
}

// within runs one step with a timeout. It kills the process if the step hangs or the connection breaks.
func (p *process) within(timeout time.Duration, step string, do func() error) error {
	watchdog := stall.AfterFunc(timeout, func() {
		p.kill(fmt.Errorf("%s gave no answer in %s (providers.plugin-timeout), so the plugin was stopped", step, timeout))
	})
	defer watchdog.Stop()
	done := make(chan error, 1)
	go func() { done <- do() }()
	select {
	case err := <-done:
		if err == nil {
			return nil
		}
		if _, refused := errors.AsType[rpc.ServerError](err); refused {
			return fmt.Errorf("%s: %w", step, err)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, rpc.ErrShutdown) {
			err = errors.New("the plugin exited; see the worker's log")
		}
		p.kill(fmt.Errorf("%s: %w", step, err))
	case <-p.alive.Done():
	}
	// Return only the text, because a wrapped context error would look like the caller's own cancellation.
	return errors.New(context.Cause(p.alive).Error())
}

func (s *supervisor) acquire() (*process, error) {
	arrived := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, errors.New("the worker is stopping")
	}
	if p := s.current; p != nil {
		if p.alive.Err() == nil && !p.client.Exited() {
			return p, nil
		}
		p.kill(errors.New("the plugin exited"))
	}
	if s.startErr == nil || !arrived.Before(s.startEnded) {
		s.current, s.startErr = s.start()
		s.startEnded = time.Now()
	}
	return s.current, s.startErr
}

func (s *supervisor) start() (*process, error) {
	p := &process{}
	p.alive, p.kill = context.WithCancelCause(s.life)
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: goplugin.PluginSet{serviceName: bareClient{}},
		Cmd: exec.CommandContext(p.alive, s.path, s.args...), StartTimeout: 2 * s.timeout, // the watchdog comes first
		Logger: hclog.NewNullLogger(), Stderr: s.output.stream(), SyncStdout: s.output.stream(), SyncStderr: s.output.stream(),
	})
	connected := make(chan struct{})
	s.reaping.Go(func() {
		<-connected
		<-p.alive.Done()
		p.reap()
	})
	err := p.within(s.timeout, "starting", func() error {
		defer close(connected)
		return p.connect()
	})
	var refusal rpcError
	if err == nil {
		err = p.within(s.timeout, "InitPlugin", func() error { return p.calls.Call("Plugin.InitPlugin", new(any), &refusal) })
	}
	if err == nil && refusal.ErrorString != "" {
		err = fmt.Errorf("InitPlugin: %s", refusal.ErrorString)
	}
	if err != nil {
		p.kill(err)
		return nil, err
	}
	return p, nil
}

func (p *process) connect() (err error) {
	if p.control, err = p.client.Client(); err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // pages of advice follow
		return fmt.Errorf("the binary does not answer as a metric plugin (%s)", strings.TrimSpace(cause))
	}
	dispensed, err := p.control.Dispense(serviceName)
	p.calls, _ = dispensed.(*rpc.Client) // bareClient gives nothing else
	return err
}

// reap frees what a killed process leaves behind.
func (p *process) reap() {
	endpoint := p.client.ReattachConfig()
	p.client.Kill()
	if endpoint != nil && endpoint.Addr.Network() == "unix" {
		_ = os.Remove(endpoint.Addr.String()) // a plugin that exited in good order removed it itself
	}
}

func (s *supervisor) close() {
	killTimer := time.AfterFunc(quitGrace, s.end)
	defer killTimer.Stop()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.current != nil {
			s.current.client.Kill()
		}
		s.end()
		s.reaping.Wait()
	}()
	select {
	case <-closed:
	case <-time.After(2 * quitGrace): // a child of the plugin can hold its pipes open for ever
	}
}
