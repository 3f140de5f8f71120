//go:build e2e

package hold

import (
	"os/exec"
	"testing"

	"github.com/assay/assay/tests/testenv"
)

func kubectl(t testing.TB, namespace string, args ...string) *exec.Cmd {
	return testenv.Command(testenv.Need(t, "kubectl"), append([]string{"--namespace", namespace}, args...)...)
}
