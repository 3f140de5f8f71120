package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

var root = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(module))), err
})

// Root returns the checkout's top folder.
func Root(t T) string {
	t.Helper()
	dir, err := root()
	must(t, err)
	return dir
}

// Binary returns the path of assay: $ASSAY_TEST_BINARY, or else one built from the checkout.
func Binary(t T) string {
	t.Helper()
	if path := os.Getenv("ASSAY_TEST_BINARY"); path != "" {
		return path
	}
	return Build(t, "./cmd/assay")
}

var built sync.Map

// Build builds a main package, such as "./examples/service", into the checkout's bin folder and
// returns its path. Test processes take turns, so only the first pays for the link.
func Build(t T, pkg string) string {
	t.Helper()
	path := filepath.Join(Root(t), "bin", filepath.Base(pkg))
	if _, done := built.Load(pkg); done {
		return path
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	release, err := lock(path+".lock", syscall.LOCK_EX)
	must(t, err)
	defer release()
	if _, done := built.Load(pkg); !done {
		build := exec.Command("go", "build", "-o", path, pkg)
		build.Dir, build.Env = Root(t), append(os.Environ(), "CGO_ENABLED=0")
		Output(t, build)
		built.Store(pkg, true)
	}
	return path
}

// ExternalBinary builds assay without the embedded server, as the chart runs it beside an external Temporal.
func ExternalBinary(t T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "assay")
	build := exec.Command("go", "build", "-tags", "noembed", "-ldflags", "-s -w", "-o", path, "./cmd/assay")
	build.Dir, build.Env = Root(t), append(os.Environ(), "CGO_ENABLED=0")
	Output(t, build)
	return path
}

// Tools returns the folder that tests/lab/install fills.
func Tools() string {
	home, _ := os.UserHomeDir() // with none, nothing is found there
	return cmp.Or(os.Getenv("ASSAY_TOOLS"), filepath.Join(home, ".cache", "assay-tools"))
}

// Need returns the path of a program, from the folder of tests/lab/install or else from PATH.
func Need(t T, program string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Tools(), "bin", program), program} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed; tests/lab/install installs what the tests need", program)
	return ""
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t T, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout)
}

func lock(path string, how int) (release func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, err
	}
	release = func() { _ = file.Close() }
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
