package providers

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

// paddedSeries is a Datadog reply of the value 7. That provider's timeout can be under a second.
func paddedSeries(size int) string {
	const start, end = `{"series":[{"pointlist":`, `[[1,7]]}]}`
	return start + strings.Repeat(" ", size-len(start)-len(end)) + end
}

// budgeted starts a measurement, and yields its error once it has its reading. It holds its share until release.
func budgeted(t *testing.T, ctx context.Context, budget *ReplyBudget, address, timeout string) (done <-chan error, release func()) {
	client, call := newClient(t, config.Providers{}), callOf(t, `datadog: {query: q, requestTimeout: `+timeout+`}`, address, datadogSecret)
	ctx, release = budget.Share(ctx)
	result := make(chan error, 1)
	go func() {
		reading, err := client.Fetch(ctx, plan.KindDatadog, call)
		if err == nil {
			assert.Equal(t, "7", reading.Value)
		}
		result <- err
	}()
	return result, release
}

func TestALargeReplyWaitsPastItsTimeoutAndHoldsUpNoSmallerOne(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	budget, large := NewReplyBudget(), serve(t, answer{body: paddedSeries(9 << 20)})
	first, releaseFirst := budgeted(t, t.Context(), budget, large.URL, "1m")
	require.NoError(t, <-first)
	second, releaseSecond := budgeted(t, t.Context(), budget, large.URL, "2s")
	ending, end := context.WithCancel(t.Context())
	third, _ := budgeted(t, ending, budget, large.URL, "1m")
	for _, size := range []int{100, smallReply, smallReply + 1, mediumReply} {
		done, release := budgeted(t, t.Context(), budget, serve(t, answer{body: paddedSeries(size)}).URL, "1m")
		require.NoError(t, <-done)
		release()
	}
	select {
	case err := <-second:
		t.Fatalf("the second did not wait: %v", err)
	case <-time.After(3 * time.Second):
	}
	end()
	require.ErrorIs(t, <-third, context.Canceled)
	releaseFirst()
	require.NoError(t, <-second)
	releaseSecond()

	assert.Len(t, large.seen(), 3, "no request is repeated")
	assert.True(t, budget.large.TryAcquire(largeBudget) && budget.medium.TryAcquire(mediumBudget) && budget.disk.TryAcquire(diskBudget), "all is given back")
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOneMeasurementMayFetchSeveralLargeReplies(t *testing.T) {
	client, call := newClient(t, config.Providers{}), callOf(t, `datadog: {query: q}`, serve(t, answer{body: paddedSeries(plan.MaxInput)}).URL, datadogSecret)
	ctx, release := NewReplyBudget().Share(t.Context())
	defer release()
	for range 2 {
		_, err := client.Fetch(ctx, plan.KindDatadog, call)
		require.NoError(t, err)
	}
}

func TestLargeRepliesWithLittleOrNoDisk(t *testing.T) {
	whole, tooLong := serve(t, answer{body: paddedSeries(2 << 20)}), serve(t, answer{body: paddedSeries(plan.MaxInput + 1)})
	broken := handle(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "3000000")
		_, _ = io.WriteString(w, paddedSeries(2<<20))
	})
	folder := t.TempDir()
	for _, test := range []struct {
		folder string
		disk   int64
	}{{folder, diskBudget}, {folder, 1 << 20}, {filepath.Join(folder, "absent"), diskBudget}} {
		t.Setenv("TMPDIR", test.folder)
		budget := NewReplyBudget()
		budget.disk = semaphore.NewWeighted(test.disk)
		outcomeOf := func(address string) error {
			done, release := budgeted(t, t.Context(), budget, address, "1m")
			defer release()
			return <-done
		}
		assert.NoError(t, outcomeOf(whole.URL))
		assert.ErrorIs(t, outcomeOf(tooLong.URL), errTooLong)
		assert.ErrorContains(t, outcomeOf(broken), "the reply broke off")
	}
}

func TestWaitingInTheConnectionIsNotTheBackendsFault(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	budget := NewReplyBudget()
	require.True(t, budget.large.TryAcquire(largeBudget))
	patient, releasePatient := budgeted(t, t.Context(), budget, serve(t, answer{body: paddedSeries(9 << 20)}).URL, "2s")
	givenUp, releaseGivenUp := budgeted(t, t.Context(), budget, handle(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "3000000")
		_, _ = io.WriteString(w, paddedSeries(1<<20))
	}), "2s")
	hung, releaseHung := budgeted(t, t.Context(), budget, handle(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, paddedSeries(1<<20))
		<-r.Context().Done()
	}), "2s")
	time.Sleep(3 * time.Second) // past all the timeouts
	budget.large.Release(largeBudget)
	for range 3 {
		select {
		case err := <-patient:
			assert.NoError(t, err)
			releasePatient()
		case err := <-givenUp:
			assert.ErrorIs(t, err, ErrWaitedForMemory)
			releaseGivenUp()
		case err := <-hung:
			assert.ErrorIs(t, err, ErrWaitedForMemory)
			releaseHung()
		}
	}
}
