package commands_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/tests/testenv"
)

// template writes an AnalysisTemplate with the given metrics, each in YAML's flow style.
func template(t *testing.T, name string, metrics ...string) string {
	file := filepath.Join(t.TempDir(), name+".yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil,
		"{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: %s}, spec: {metrics: [%s]}}", name, strings.Join(metrics, ",")), 0o600))
	return file
}

// counting is a metric whose values are 1, 2, 3 and so on.
func counting(t *testing.T, name, fields string) string {
	return fmt.Sprintf(`{name: %s, %s, provider: {web: {url: "%s/counter/%s/%s"}}}`, name, fields, backend.URL, t.Name(), name)
}

const approval = `{name: gate, provider: {plugin: {assay/approval: {}}}}`

func start(t *testing.T, args ...string) *testenv.Process {
	return testenv.Start(t, testenv.Binary(t), append(args, "--temporal-address", dev.Address)...)
}

// assay returns the stdout of a command, once it succeeds.
func assay(t *testing.T, args ...string) (stdout string) {
	testenv.Await(t, func() error {
		out, err := testenv.Command(testenv.Binary(t), append(args, "--temporal-address", dev.Address)...).Output()
		stdout = string(out)
		return err
	})
	return stdout
}

func get(t *testing.T, args ...string) (record history.Record) {
	require.NoError(t, json.Unmarshal([]byte(assay(t, append([]string{"get", "-o", "json"}, args...)...)), &record))
	return record
}
