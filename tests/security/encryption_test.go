package security

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/connect"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

func newKey(t *testing.T) (path string, keys connect.Keys) {
	path = filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(path, []byte(rand.Text()+rand.Text()), 0o600))
	keys, err := connect.LoadKeys([]string{path})
	require.NoError(t, err)
	return path, keys
}

func spec(t *testing.T, text string) (parsed v1alpha1.AnalysisRunSpec) {
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &parsed))
	return parsed
}

func TestEncryptedRunIsUnreadableWithoutItsKey(t *testing.T) {
	t.Parallel()
	metric, query, reply := plant("metric"), plant("query"), plant("reply")
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(reply.String()) }))
	defer backend.Close()
	keyFile, keys := newKey(t)
	dev := testenv.Dev(t, "--ui-port", "0", "--temporal-key-files", keyFile)

	// A failed run, because a failure's message would bypass a codec by default.
	started, err := (&runs.Launcher{Client: dev.Client, TaskQueue: "assay"}).Start(t.Context(), contract.Input{
		Run: contract.RunRef{Namespace: "shop", Name: "sealed", UID: "1"},
		Spec: spec(t, fmt.Sprintf(`metrics: [{name: %s, successCondition: result == "healthy", provider: {web: {url: "%s/%s"}}}]`,
			metric.head, backend.URL, query.head)),
	})
	require.NoError(t, err)
	var status v1alpha1.AnalysisRunStatus
	err = started.Get(t.Context(), &status)
	status, err = runs.Verdict(status, err)
	require.NoError(t, err)
	require.True(t, metric.in(status.Message), "%+v", status)

	stored, decoded := history(t, dev.Client, nil, started.GetID(), ""), history(t, dev.Client, keys, started.GetID(), "")
	require.Zero(t, dev.Stop())
	var disk strings.Builder
	files, err := filepath.Glob(filepath.Join(dev.DataDir, "*"))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		disk.Write(content)
	}
	require.True(t, strings.Contains(disk.String(), started.GetID()), "workflow ids are stored as they are")
	for _, text := range []planted{metric, query, reply} {
		assert.True(t, text.in(decoded), "the key reveals %s", text.head)
		text.assertAbsent(t, "the stored history", stored)
		assert.False(t, text.in(disk.String()), "the database holds %s", text.head)
	}
}
