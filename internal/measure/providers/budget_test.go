package providers

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/stall"
)

// paddedSeries is a Datadog reply of the value 7.
func paddedSeries(size int) string {
	const start, end = `{"series":[{"pointlist":`, `[[1,7]]}]}`
	return start + strings.Repeat(" ", size-len(start)-len(end)) + end
}

// share is a request's context with a share of the budget, and with a timeout of two seconds.
func share(t *testing.T, budget *ReplyBudget) (ctx context.Context, release func()) {
	ctx, release = budget.Share(t.Context())
	ctx, cancel := stall.WithTimeout(ctx, 2*time.Second)
	t.Cleanup(cancel)
	return ctx, release
}

// startRead yields the error of a read that holds its share until release.
func startRead(t *testing.T, budget *ReplyBudget, body io.Reader) (done chan error, release func()) {
	ctx, release := share(t, budget)
	done = make(chan error, 1)
	go func() {
		_, err := shareOf(ctx).read(ctx, body)
		done <- err
	}()
	synctest.Wait()
	return done, release
}

func ofSize(size int) io.Reader { return bytes.NewReader(make([]byte, size)) }

func awaitFreeDownloads(t *testing.T, budget *ReplyBudget, want int64) {
	free := func(count int64) bool {
		taken := budget.downloads.TryAcquire(count)
		if taken {
			budget.downloads.Release(count)
		}
		return taken
	}
	require.Eventually(t, func() bool { return free(want) && !free(want+1) }, time.Minute, time.Millisecond)
}

func TestALargeReplyWaitsPastItsTimeoutAndHoldsUpNoSmallOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewReplyBudget()
		first, releaseFirst := startRead(t, budget, ofSize(9<<20))
		require.NoError(t, <-first)
		second, releaseSecond := startRead(t, budget, ofSize(9<<20))
		small, _ := startRead(t, budget, ofSize(smallReply))
		require.NoError(t, <-small)
		time.Sleep(time.Minute)
		require.Empty(t, second, "it did not wait")
		releaseFirst()
		require.NoError(t, <-second)
		releaseSecond()
		assert.True(t, budget.decoding.TryAcquire(plan.MaxInput) && budget.downloads.TryAcquire(mostDownloads), "all is given back")
	})
}

func TestASlowDownloadHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewReplyBudget()
		rest, backend := io.Pipe()
		defer backend.Close()
		startRead(t, budget, io.MultiReader(ofSize(1<<20), rest))
		other, _ := startRead(t, budget, ofSize(plan.MaxInput))
		require.NoError(t, <-other)
	})
}

func TestOnlyAReplyThatWaitedInItsConnectionIsOurFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewReplyBudget()
		broken := func() io.Reader { return io.MultiReader(ofSize(1<<20), iotest.ErrReader(io.ErrUnexpectedEOF)) }
		prompt, _ := startRead(t, budget, broken())
		assert.ErrorContains(t, <-prompt, "the reply broke off")

		require.True(t, budget.downloads.TryAcquire(mostDownloads))
		lost, _ := startRead(t, budget, broken())
		tooLong, _ := startRead(t, budget, ofSize(plan.MaxInput+1))
		patient, _ := startRead(t, budget, ofSize(1<<20))
		time.Sleep(time.Minute)
		budget.downloads.Release(mostDownloads)
		assert.ErrorIs(t, <-lost, ErrWaitedForMemory)
		assert.ErrorIs(t, <-tooLong, errTooLong)
		assert.NoError(t, <-patient)
	})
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
