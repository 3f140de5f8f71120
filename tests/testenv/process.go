package testenv

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Command is exec.Command in an environment with none of the user's settings for assay, Temporal
// or Kubernetes. Inside the lab, KUBECONFIG is the lab's. Append to its Env for more.
func Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"ASSAY_", "TEMPORAL_", "ARGO_ROLLOUTS_", "KUBERNETES_"}, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	})
	command.Env = append(command.Env, "KUBECONFIG="+cmp.Or(labKubeconfig(), os.DevNull), "TEMPORAL_CONFIG_FILE="+os.DevNull)
	command.SysProcAttr = endWithParent()
	return command
}

// Process is a program in the background. It is killed when the test ends, and if the test failed
// the end of its log is shown. One goroutine at a time may stop and start it.
type Process struct {
	t       T
	model   *exec.Cmd
	logFile string
	ready   func() error
	current *exec.Cmd
	exited  chan struct{}
}

// Start starts a program in the environment of Command.
func Start(t T, program string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, Command(program, args...))
}

// StartCommand starts a command with its Path, Args, Env, Dir and SysProcAttr.
func StartCommand(t T, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, model: command, logFile: filepath.Join(t.TempDir(), "log")}
	p.Start()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			log := p.Log()
			t.Logf("end of the log of %v:\n%s", command, log[max(0, len(log)-8<<10):])
		}
	})
	return p
}

// Start starts the program again, after Kill or Stop, and waits until it is ready as it was before.
func (p *Process) Start() {
	p.t.Helper()
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	command := &exec.Cmd{
		Path: p.model.Path, Args: p.model.Args, Env: p.model.Env, Dir: p.model.Dir, SysProcAttr: p.model.SysProcAttr,
		Stdout: log, Stderr: log,
	}
	must(p.t, command.Start())
	exited := make(chan struct{})
	p.current, p.exited = command, exited
	go func() {
		_ = command.Wait() // Wait reports the exit code
		close(exited)
	}()
	if p.ready != nil {
		p.await(p.ready)
	}
}

// Restart kills the program with SIGKILL, if it runs, and starts it again.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.Start()
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM, waits for the end and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.current.Process.Signal(signal) }

// Wait waits for the end and returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(WaitLimit):
		p.t.Fatalf("%v still runs after %v", p.model, WaitLimit)
	}
	return p.current.ProcessState.ExitCode()
}

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// PID is that of the latest start.
func (p *Process) PID() int { return p.current.Process.Pid }

// PeakMiB is the most memory that the process has had resident. It needs Linux.
func (p *Process) PeakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	must(p.t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(peak, &kib)
	must(p.t, err)
	return kib / 1024
}

// Log returns standard output and error so far, of every start.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logFile)
	must(p.t, err)
	return string(log)
}

// AwaitLog returns once the log holds the text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	p.await(func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// AwaitReady returns once check returns nil, as each later Start then does.
func (p *Process) AwaitReady(check func() error) {
	p.t.Helper()
	p.ready = check
	p.await(check)
}

func (p *Process) await(check func() error) {
	p.t.Helper()
	Await(p.t, func() error {
		p.t.Helper()
		running, err := p.Running(), check()
		if err != nil && !running {
			p.t.Fatalf("%v ended (%v): %v", p.model, p.current.ProcessState, err)
		}
		return err
	})
}

// Get returns the body of a 200 reply. Any other reply is an error.
func Get(url string) (string, error) {
	reply, err := (&http.Client{Timeout: 30 * time.Second}).Get(url)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, reply.Status, body)
	}
	return string(body), err
}

// Answers is a check, for Await or AwaitReady, that a URL answers 200.
func Answers(url string) func() error {
	return func() error {
		_, err := Get(url)
		return err
	}
}
