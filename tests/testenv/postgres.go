package testenv

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"go.temporal.io/sdk/client"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/temporal/connect"
)

// TemporalServer is a Temporal server process with the namespace "default" and no assay in it. Kill, Start and
// Restart act on the server only, and its database stays up.
type TemporalServer struct {
	*Process
	Address    string
	Client     client.Client
	Connection *connect.Connection
	Postgres   *Process
}

// TemporalOnPostgres starts PostgreSQL and a Temporal server on it. The args go to
// ./temporalserver; without any, assay's search attributes are registered.
func TemporalOnPostgres(t T, args ...string) *TemporalServer {
	t.Helper()
	program, databasePort, port := Build(t, "./tests/testenv/temporalserver"), FreePort(t), FreePort(t)
	server := &TemporalServer{Address: loopback(port), Postgres: Postgres(t, databasePort)}
	server.Process = Start(t, program, append([]string{"--port", strconv.Itoa(port), "--postgres", loopback(databasePort)}, args...)...)
	server.AwaitReady(func() error {
		// Connect anew each time, so that gRPC's back-off does not delay the check.
		connection, err := connect.Dial(context.Background(), config.Config{}, connect.Options{Embedded: server.Address})
		if err != nil {
			return err
		}
		defer connection.Client.Close()
		return connection.Check(context.Background())
	})
	server.Connection = dial(t, config.Config{}, server.Address)
	server.Client = server.Connection.Client
	return server
}

// Postgres starts an empty PostgreSQL server that trusts the user "temporal".
func Postgres(t T, port int) *Process {
	t.Helper()
	dir := tempDir(t)
	var owner *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		account, err := user.Lookup("postgres")
		must(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		must(t, os.Chown(dir, uid, gid))
		owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	command := func(program string, args ...string) *exec.Cmd {
		// Debian keeps the server's programs off PATH.
		if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program); len(found) > 0 {
			program = found[len(found)-1]
		}
		command := Command(Need(t, program), args...)
		command.Dir, command.SysProcAttr.Credential = dir, owner
		return command
	}
	Output(t, command("initdb", "--pgdata", dir, "--username", "temporal", "--auth", "trust", "--no-sync", "--no-locale", "--encoding", "UTF8"))
	process := StartCommand(t, command("postgres", "-D", dir, "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", ""))
	t.Cleanup(func() {
		process.Signal(syscall.SIGQUIT) // unlike SIGKILL, it frees the shared memory
		process.Wait()
	})
	process.AwaitReady(func() error {
		return command("pg_isready", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-U", "temporal", "-d", "postgres").Run()
	})
	return process
}
