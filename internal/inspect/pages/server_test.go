package pages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/pagelink"
	"github.com/assay/assay/internal/temporal/contract"
)

const (
	base  = "https://tools.example/assay"
	token = "0123456789abcdef0123456789abcdef"
)

// storedRuns has one open run in each namespace, with 600 Jobs. Its names "gone" and "down" are Temporal's faults.
type storedRuns struct{ reads atomic.Int64 }

func (s *storedRuns) Read(_ context.Context, workflowID string) (*history.Record, error) {
	s.reads.Add(1)
	parts := strings.Split(workflowID, "/")
	switch parts[1] {
	case "gone":
		return nil, serviceerror.NewNotFound("no workflow")
	case "down":
		return nil, errors.New("dial temporal.internal:7233")
	}
	result := v1alpha1.MetricResult{Name: "smoke", Phase: v1alpha1.PhaseRunning}
	for i := range 600 {
		at := run.Stamp(time.Unix(int64(i), 0))
		result.Measurements = append(result.Measurements, v1alpha1.Measurement{Phase: v1alpha1.PhaseFailed, StartedAt: at, FinishedAt: at,
			Metadata: map[string]string{plan.KeyJobName: fmt.Sprintf("%s.smoke.%d", parts[0], i+1), plan.KeyJobLog: "<b>log of " + parts[0]}})
	}
	record := history.FromStatus(contract.RunRef{Namespace: parts[0], Name: parts[1]}, plan.Plan{},
		v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseRunning, MetricResults: []v1alpha1.MetricResult{result}})
	record.Link = "https://temporal.internal"
	return record, nil
}

func (s *storedRuns) List(_ context.Context, filter history.Filter) ([]history.Overview, bool, error) {
	return []history.Overview{{RunRef: contract.RunRef{Origin: contract.Cluster}, WorkflowID: filter.Namespace + "/" + filter.Name + "/1"}}, false, nil
}

type fixture struct {
	http.Handler
	runs   *storedRuns
	signer *pagelink.Signer
}

func newFixture(t *testing.T, logsToken string) fixture {
	file := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte(strings.Repeat("k", 32)), 0o600))
	signer, err := pagelink.New(base, file)
	require.NoError(t, err)
	runs := &storedRuns{}
	return fixture{NewHandler(Options{Runs: runs, Signer: signer, BaseURL: base, LogsToken: []byte(logsToken), Logger: slog.New(slog.DiscardHandler)}), runs, signer}
}

func (f fixture) do(request *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	f.ServeHTTP(reply, request)
	return reply
}

func (f fixture) get(url, authorization string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, url, nil)
	request.Header.Set("Authorization", authorization)
	return f.do(request)
}

func TestOnlyALinkOpensAPage(t *testing.T) {
	f := newFixture(t, "")
	link := f.signer.Link("shop/cart/1")
	for _, url := range []string{
		base + "/", base + "/runs/", base + "/runs/shop/", base + "/runs/shop/cart/1", strings.Replace(link, "shop", "bank", 1),
		link + "/../../../../bank/cart/1", base + "/logs/shop/cart/shop.smoke.1",
	} {
		assert.Equal(t, http.StatusNotFound, f.get(url, "Bearer ").Code, url)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, f.do(httptest.NewRequest(http.MethodPost, link, nil)).Code)
	assert.Equal(t, http.StatusRequestEntityTooLarge, f.do(httptest.NewRequest(http.MethodGet, link, strings.NewReader("body"))).Code)
	assert.Equal(t, http.StatusRequestURITooLong, f.get(link+"?"+strings.Repeat("x", longestURL), "").Code)
	assert.Zero(t, f.runs.reads.Load(), "a refused request costs Temporal nothing")

	for _, url := range []string{link, link + "/", link + "?utm=1", strings.Replace(link, "/assay/", "/", 1)} {
		reply := f.get(url, "Bearer of-a-login-proxy")
		assert.Equal(t, http.StatusOK, reply.Code, url)
		assert.Contains(t, reply.Body.String(), "&lt;b&gt;log of shop")
		assert.NotContains(t, reply.Body.String(), "temporal.internal")
		assert.Equal(t, "no-referrer", reply.Header().Get("Referrer-Policy"))
	}
	assert.Equal(t, http.StatusNotFound, f.get(link+"?log=bank.smoke.1", "").Code)
}

func TestAPageLeadsToAllThatItHasNoRoomFor(t *testing.T) {
	f := newFixture(t, "")
	link := f.signer.Link("shop/cart/1")
	page := f.get(link, "").Body.String()
	assert.Contains(t, page, `href="?measurements"`)
	assert.Contains(t, page, `http-equiv="refresh"`)
	assert.NotContains(t, f.get(link+"?paused", "").Body.String(), `http-equiv="refresh"`)
	assert.Equal(t, 1+600, strings.Count(f.get(link+"?measurements", "").Body.String(), "\n"))
	log := f.get(link+"?log=shop.smoke.1", "")
	assert.Equal(t, "<b>log of shop", log.Body.String())
	assert.Equal(t, plainText, log.Header().Get("Content-Type"))
}

func TestTemporalsFaultsAreExplainedWithoutItsAddress(t *testing.T) {
	f := newFixture(t, "")
	assert.Contains(t, f.get(f.signer.Link("shop/gone/1"), "").Body.String(), "no history")
	down := f.get(f.signer.Link("shop/down/1"), "")
	assert.Equal(t, http.StatusServiceUnavailable, down.Code)
	assert.NotContains(t, down.Body.String(), "temporal.internal")
}

func TestAFloodIsRefusedAndLeavesOtherRunsReadable(t *testing.T) {
	f := newFixture(t, "")
	for _, url := range []string{base + "/runs/guess", f.signer.Link("shop/cart/1") + "?log=none"} {
		refused := 0
		for range 1000 {
			if f.get(url, "").Code == http.StatusTooManyRequests {
				refused++
			}
		}
		assert.Greater(t, refused, 500, url)
	}
	assert.Less(t, f.runs.reads.Load(), int64(25), "readers of one run share a read")
	assert.Equal(t, http.StatusOK, f.get(f.signer.Link("bank/cart/1"), "").Code)
}

func TestKargosRouteNeedsItsToken(t *testing.T) {
	f := newFixture(t, token)
	const url = base + "/logs/shop/cart/shop.smoke.2"
	for _, authorization := range []string{"", "Bearer ", "Bearer " + token[1:], token} {
		assert.Equal(t, http.StatusUnauthorized, f.get(url, authorization).Code, authorization)
	}
	assert.Equal(t, "<b>log of shop", f.get(url, "Bearer "+token).Body.String())
	for _, path := range []string{"/logs/shop/cart/bank.smoke.2", "/logs//cart/shop.smoke.2", "/logs/shop/..%2Fbank/bank.smoke.2", "/logs/shop/cart"} {
		assert.Equal(t, http.StatusNotFound, f.get(base+path, "Bearer "+token).Code, path)
	}
}
