package pages

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/assay/assay/internal/inspect/history"
)

// limits bound the requests a second. They go by run and not by client, because behind a proxy all
// requests come from one address.
type limits struct {
	all, refusals *rate.Limiter
	byRun         *lru.Cache[string, *rate.Limiter]
}

func newLimits() *limits {
	byRun, _ := lru.New[string, *rate.Limiter](4096) // only a size below one fails
	return &limits{all: rate.NewLimiter(25, 200), refusals: rate.NewLimiter(10, 50), byRun: byRun}
}

func (l *limits) allow(run string) bool {
	limiter := rate.NewLimiter(5, 50)
	if known, found, _ := l.byRun.PeekOrAdd(run, limiter); found {
		limiter = known
	}
	return limiter.Allow() && l.all.Allow()
}

// recordCache keeps pages from taking much of Temporal's time, or of the memory that this process
// needs for its runs. However many people watch a run, it is read at most once in two
// seconds, and a long run less often.
type recordCache struct {
	runs    Runs
	recent  *expirable.LRU[string, cachedRecord]
	reading singleflight.Group
	turns   *semaphore.Weighted
}

type cachedRecord struct {
	record     *history.Record
	freshUntil time.Time
}

func newRecordCache(runs Runs) *recordCache {
	const mostKept, mostAtOnce = 8, 4
	return &recordCache{runs: runs, recent: expirable.NewLRU[string, cachedRecord](mostKept, nil, time.Minute), turns: semaphore.NewWeighted(mostAtOnce)}
}

// read returns a record that the caller must not change.
func (c *recordCache) read(ctx context.Context, workflowID string) (*history.Record, error) {
	if cached, found := c.recent.Get(workflowID); found && time.Now().Before(cached.freshUntil) {
		return cached.record, nil
	}
	result, err, _ := c.reading.Do(workflowID, func() (any, error) {
		// Others may be waiting for this read when its first reader leaves.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
		defer cancel()
		if err := c.turns.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer c.turns.Release(1)
		began := time.Now()
		record, err := c.runs.Read(ctx, workflowID)
		if err != nil {
			return nil, err
		}
		// The Temporal UI shows every namespace, so it is not for a page's readers. Nor does a page link to itself.
		record.Link, record.Page = "", ""
		c.recent.Add(workflowID, cachedRecord{record, time.Now().Add(max(2*time.Second, 4*time.Since(began)))})
		return record, nil
	})
	record, _ := result.(*history.Record)
	return record, err
}
