//go:build e2e

package providers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/measure/providers"
	"github.com/assay/assay/tests/testenv"
)

// graphite starts graphite-web on series that have one point each, from the last minute.
func graphite(t *testing.T, points map[string]int) string {
	dir, address := t.TempDir(), testenv.FreeAddress(t)
	for name, value := range points {
		file := filepath.Join(dir, "whisper", strings.ReplaceAll(name, ".", "/")+".wsp")
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		testenv.Output(t, testenv.Command(testenv.Need(t, "whisper-create"), file, "10s:1h"))
		testenv.Output(t, testenv.Command(testenv.Need(t, "whisper-update"), file, fmt.Sprintf("%d:%d", time.Now().Unix()/30*30-10, value)))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test_settings.py"), fmt.Appendf(nil, `
STORAGE_DIR = LOG_DIR = CONF_DIR = %q
SECRET_KEY = "test"
CARBONLINK_HOSTS = []
`, dir), 0o600))
	command := testenv.Command(testenv.Need(t, "graphite-manage"), "runserver", "--noreload", address)
	command.Env = append(command.Env, "GRAPHITE_SETTINGS_MODULE=test_settings", "PYTHONPATH="+dir)
	testenv.StartCommand(t, command).AwaitReady(testenv.Answers("http://" + address + "/version"))
	return "http://" + address
}

func TestGraphite(t *testing.T) {
	t.Parallel()
	address := graphite(t, map[string]int{"good.responses.200": 99, "good.responses.500": 1, "bad.responses.200": 3, "bad.responses.503": 1})
	args := []string{example(t, "graphite.yaml"), "--arg", "address=" + address}
	assert.Equal(t, "[1.000000]", run(t, 0, nil, append(args, "--arg", "service=good")...)[0].Measurements[0].Value)

	provider := func(query string) v1alpha1.MetricProvider {
		return v1alpha1.MetricProvider{Graphite: &v1alpha1.GraphiteMetric{Address: address, Query: query}}
	}
	for query, value := range map[string]string{
		"target=good.responses.200&from=-50min&until=-40min":                         "[]",
		`target=grep(alias(good.responses.200, "a; b #1 & 5%"), "a;\sb\s#1\s&\s5%")`: "[99.000000]",
		"target=scale(scale(good.responses.200, 1e308), 10)":                         "[+Inf]",
	} {
		reading, err := fetch(t, provider(query))
		if assert.NoError(t, err, query) {
			assert.Equal(t, value, reading.Value, query)
		}
	}
	reading, err := fetch(t, provider("target=bad.responses.*"))
	require.NoError(t, err)
	assert.Equal(t, []float64{3}, reading.Result)
	assert.Equal(t, "1", reading.Metadata["droppedSeries"])

	_, err = fetch(t, provider("target=absent"))
	assert.ErrorIs(t, err, providers.ErrNoData)
	_, err = fetch(t, provider("target=frobnicate(good.responses.200)"))
	assert.ErrorContains(t, err, "frobnicate")
}
