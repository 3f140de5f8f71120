package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
)

var (
	noon        = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC) // 1772366400
	errNoSecret = errors.New("no such Secret")
)

// TestMain keeps the tests away from the user's own accounts and from instance metadata.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, part := range []string{"AWS_", "DD_", "NEW_RELIC_", "ARGO_ROLLOUTS_", "_PROXY"} {
			if strings.Contains(strings.ToUpper(name), part) {
				os.Unsetenv(name)
			}
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

// answer is one scripted reply. Its status is 200 if zero.
type answer struct {
	status int
	header map[string]string
	body   string
}

type received struct {
	*http.Request
	body string
}

// server gives its answers in order, and then repeats the last.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []received
}

func unstarted(t testing.TB, answers ...answer) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		next := answers[min(len(s.requests), len(answers)-1)]
		s.requests = append(s.requests, received{r, string(body)})
		s.mu.Unlock()
		for name, value := range next.header {
			w.Header().Set(name, value)
		}
		w.WriteHeader(cmp.Or(next.status, http.StatusOK))
		_, _ = io.WriteString(w, next.body)
	}))
	t.Cleanup(s.Close)
	return s
}

func serve(t testing.TB, answers ...answer) *server {
	s := unstarted(t, answers...)
	s.Start()
	return s
}

func (s *server) seen() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func newClient(t testing.TB, providers config.Providers) *Client {
	client, err := New(Options{Config: config.Config{ArgoNamespace: "argo", Providers: providers}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// secrets holds the data of Secrets by namespace/name.
type secrets map[string]map[string]string

// callOf reads a provider from YAML, in which $URL stands for the address.
func callOf(t testing.TB, provider, address string, stored secrets) Call {
	call := Call{Rules: plan.LatestRules, Now: noon, Scrubber: &judge.Scrubber{}, Run: &v1alpha1.AnalysisRun{}}
	call.Run.Namespace = "team"
	require.NoError(t, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(provider, "$URL", address)), &call.Metric.Provider))
	call.Secrets = func(_ context.Context, namespace, name string) (map[string][]byte, error) {
		texts, found := stored[namespace+"/"+name]
		if !found {
			return nil, fmt.Errorf("reading Secret %s/%s: %w", namespace, name, errNoSecret)
		}
		data := map[string][]byte{}
		for key, text := range texts {
			data[key] = []byte(strings.ReplaceAll(text, "$URL", address))
		}
		return data, nil
	}
	return call
}

func kindOf(t testing.TB, call Call) plan.Kind {
	kind, err := plan.KindOf(call.Metric.Provider)
	require.NoError(t, err)
	return kind
}

func fetch(t testing.TB, client *Client, call Call) (judge.Reading, error) {
	return client.Fetch(t.Context(), kindOf(t, call), call)
}

func mustFetch(t testing.TB, call Call) judge.Reading {
	t.Helper()
	reading, err := fetch(t, newClient(t, config.Providers{}), call)
	require.NoError(t, err)
	return reading
}

func judged(t testing.TB, call Call, reading judge.Reading, condition string) v1alpha1.Measurement {
	call.Metric.SuccessCondition = condition
	plan := &plan.MetricPlan{Rules: call.Rules, Spec: call.Metric, Kind: kindOf(t, call), Settings: call.Settings}
	return judge.New().Measure(plan, reading, nil, call.Scrubber)
}

// outcome is what one reply must come to.
type outcome struct {
	name     string
	status   int
	body     string
	result   any
	value    string
	metadata map[string]string
	// noData says that assay.noData applies, whether to the reading or to the error.
	noData bool
	err    string
}

func (want outcome) check(t *testing.T, call Call, reading judge.Reading, err error) {
	t.Helper()
	if want.err != "" {
		require.ErrorContains(t, err, want.err)
		assert.Equal(t, want.noData, errors.Is(err, ErrNoData), "ErrNoData")
		return
	}
	require.NoError(t, err)
	assert.Equal(t, want.result, reading.Result)
	assert.Equal(t, want.value, reading.Value)
	assert.Equal(t, want.metadata, reading.Metadata)
	call.Settings.NoData = plan.NoDataFail
	assert.Equal(t, want.noData, judged(t, call, reading, "true").Phase == v1alpha1.PhaseFailed, "no data")
}

func checkOutcomes(t *testing.T, provider string, stored secrets, outcomes []outcome) {
	for _, want := range outcomes {
		t.Run(want.name, func(t *testing.T) {
			call := callOf(t, provider, serve(t, answer{status: want.status, body: want.body}).URL, stored)
			reading, err := fetch(t, newClient(t, config.Providers{}), call)
			want.check(t, call, reading, err)
		})
	}
}

func assertScrubbed(t *testing.T, call Call, credentials ...string) {
	t.Helper()
	for _, credential := range credentials {
		assert.Equal(t, judge.Redacted, call.Scrubber.Scrub(credential))
	}
}

func retryOf(t *testing.T, err error) *RetryAfterError {
	t.Helper()
	var retry *RetryAfterError
	require.ErrorAs(t, err, &retry)
	return retry
}
