// Package conformance plays the cases of testdata through the real workflow.
package conformance

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
)

// testCase is described in testdata/README.md.
type testCase struct {
	Name           string
	Spec           json.RawMessage
	Replies        map[string][]reply
	Secrets        map[string]map[string]string
	TerminateAfter *int
	Want           struct {
		Phase             v1alpha1.Phase
		MessageStartsWith string
		StatusContains    []string
		StatusLacks       []string
		Metrics           map[string]map[string]json.RawMessage
	}
}

func loadCases(t *testing.T) []testCase {
	t.Helper()
	var all []testCase
	for _, file := range []string{"testdata/recorded.json", "testdata/improved.json", "testdata/typed.json", "testdata/defaults.json", "testdata/reported.json"} {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		decoder := json.NewDecoder(bytes.NewReader(content))
		decoder.DisallowUnknownFields()
		var cases []testCase
		require.NoError(t, decoder.Decode(&cases), file)
		all = append(all, cases...)
	}
	require.Len(t, all, 170)
	return all
}

func (c testCase) needsPods() bool { return strings.HasPrefix(c.Name, "job-") }

func secretsOf(cases []testCase, namespace string) []corev1.Secret {
	var secrets []corev1.Secret
	for _, c := range cases {
		for name, values := range c.Secrets {
			secret := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string][]byte{}}
			for key, value := range values {
				secret.Data[key] = []byte(value)
			}
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// play runs all cases at once, since they mostly wait. execute takes one spec to its verdict.
func play(t *testing.T, cases []testCase, execute func(t *testing.T, c testCase, spec []byte) v1alpha1.AnalysisRunStatus) {
	var all sync.WaitGroup
	for _, c := range cases {
		all.Go(func() {
			t.Run(c.Name, func(t *testing.T) {
				spec := bytes.ReplaceAll(c.Spec, []byte("$SERVER"), []byte(serveReplies(t, c.Replies)))
				c.check(t, execute(t, c, spec))
			})
		})
	}
	all.Wait()
}

func (c testCase) dueToTerminate(status v1alpha1.AnalysisRunStatus) bool {
	measurements := 0
	for _, result := range status.MetricResults {
		measurements += len(result.Measurements)
	}
	return c.TerminateAfter != nil && status.Phase == v1alpha1.PhaseRunning && measurements >= *c.TerminateAfter
}

func (c testCase) check(t *testing.T, status v1alpha1.AnalysisRunStatus) {
	text := encode(t, status)
	assert.Equal(t, c.Want.Phase, status.Phase)
	assert.NotNil(t, status.CompletedAt, "completedAt")
	assert.True(t, strings.HasPrefix(status.Message, c.Want.MessageStartsWith), "the message does not start with %q", c.Want.MessageStartsWith)
	for _, part := range c.Want.StatusContains {
		assert.Contains(t, text, part)
	}
	for _, part := range c.Want.StatusLacks {
		assert.NotContains(t, text, part)
	}
	results := map[string]v1alpha1.MetricResult{}
	for _, result := range status.MetricResults {
		results[result.Name] = result
	}
	for name, fields := range c.Want.Metrics {
		require.Contains(t, results, name)
		got := fieldsOf(results[name])
		for field, want := range fields {
			assert.JSONEq(t, string(want), encode(t, got[field]), "%s of metric %q", field, name)
		}
	}
	if t.Failed() {
		t.Logf("status: %s", text)
	}
}

func fieldsOf(result v1alpha1.MetricResult) map[string]any {
	phases, values := []v1alpha1.Phase{}, []*string{}
	for _, measurement := range result.Measurements {
		value := &measurement.Value
		if measurement.Phase == v1alpha1.PhaseError {
			value = nil
		}
		phases, values = append(phases, measurement.Phase), append(values, value)
	}
	return map[string]any{
		"phase": result.Phase, "dryRun": result.DryRun, "phases": phases, "values": values,
		"count": result.Count, "successful": result.Successful, "failed": result.Failed, "inconclusive": result.Inconclusive,
		"error": result.Error, "consecutiveError": result.ConsecutiveError, "consecutiveSuccess": result.ConsecutiveSuccess,
	}
}

func encode(t *testing.T, value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	require.NoError(t, encoder.Encode(value))
	return text.String()
}
