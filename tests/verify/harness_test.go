//go:build e2e

// Package verify_test tries assay/pods, assay/logs and assay/traffic on real pods, programs and servers.
package verify_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/tests/testenv"
)

var ctx = context.Background()

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // these tests mostly wait
	os.Exit(m.Run())
}

// target is an entry of Prometheus's HTTP service discovery.
type target struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// prometheus starts a server that scrapes, once a second, whatever discover returns at the time.
func prometheus(t *testing.T, discover func() []target) string {
	return monitoring{}.start(t, discover)
}

// monitoring is what else a Prometheus has: scrape jobs and rules as YAML, and a data directory.
type monitoring struct{ jobs, rules, storage string }

func (m monitoring) start(t *testing.T, discover func() []target) string {
	discovery := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(append([]target{}, discover()...))
	}))
	t.Cleanup(discovery.Close)
	address := testenv.FreeAddress(t)
	rules := file(t, "rules.yml", `{groups: [{name: test, interval: 1s, rules: [%s]}]}`, m.rules)
	config := file(t, "prometheus.yml", `{global: {scrape_interval: 1s}, rule_files: [%q],
		scrape_configs: [{job_name: test, http_sd_configs: [{url: %q, refresh_interval: 1s}]}, %s]}`, rules, discovery.URL, m.jobs)
	process := testenv.Start(t, testenv.Need(t, "prometheus"), "--config.file", config, "--storage.tsdb.path", cmp.Or(m.storage, t.TempDir()),
		"--web.listen-address", address, "--scrape.discovery-reload-interval", "100ms", "--enable-feature", "native-histograms")
	process.AwaitReady(testenv.Answers("http://" + address + "/-/ready"))
	return "http://" + address
}

// file takes YAML whose tabs are only the indentation of Go source.
func file(t *testing.T, name, format string, args ...any) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(yamlOf(format, args...)), 0o600))
	return path
}

func yamlOf(format string, args ...any) string {
	return "---\n" + strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", " ")
}

// assayRun returns the status with which `assay run` ends.
func assayRun(t *testing.T, args ...string) v1alpha1.AnalysisRunStatus {
	t.Helper()
	output, err := testenv.Command(testenv.Binary(t), append([]string{"run", "-o", "json"}, args...)...).Output()
	var run v1alpha1.AnalysisRun
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && len(output) == 0 {
		t.Fatalf("assay run: %s", exit.Stderr)
	}
	require.NoError(t, json.Unmarshal(output, &run))
	return run.Status
}

func lastOf(result v1alpha1.MetricResult) v1alpha1.Measurement {
	return result.Measurements[len(result.Measurements)-1]
}
