package providers

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// longestPause is the longest that a call waits in place for its turn. Past it the caller waits.
const longestPause = 250 * time.Millisecond

// newCache returns a bounded cache, since templates choose the keys.
func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](1024) // only a size below one fails
	return cache
}

// cached returns the entry of a key, adding a new one if there is none.
func cached[K comparable, V any](cache *lru.Cache[K, V], key K, create func() V) V {
	if entry, found := cache.Get(key); found {
		return entry
	}
	entry := create()
	if earlier, found, _ := cache.PeekOrAdd(key, entry); found {
		return earlier
	}
	return entry
}

type admittedKey struct{}

// Together marks the calls made with the returned context as one measurement. Only its first
// request can be held back by the rate limit, or one that needs several might never get them all.
// The others are charged to the measurements that follow.
func Together(ctx context.Context) context.Context {
	if ctx.Value(admittedKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, admittedKey{}, new(atomic.Bool))
}

// unpaced lets a call go at once, and charges it to the measurements that follow.
func unpaced(ctx context.Context) context.Context {
	admitted := new(atomic.Bool)
	admitted.Store(true)
	return context.WithValue(ctx, admittedKey{}, admitted)
}

// pacer keeps the requests to each host within providers.rate-limit.
type pacer struct {
	limit rate.Limit
	lanes *lru.Cache[string, *lane]
}

type lane struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	// promised is when the last call that was sent away will return.
	promised time.Time
}

func newPacer(perSecond float64) *pacer {
	return &pacer{limit: rate.Limit(perSecond), lanes: newCache[string, *lane]()}
}

func (p *pacer) admit(ctx context.Context, host string) error {
	if p.limit <= 0 {
		return nil
	}
	l := cached(p.lanes, strings.ToLower(host), func() *lane { return &lane{limiter: rate.NewLimiter(p.limit, 1)} })
	admitted, _ := ctx.Value(admittedKey{}).(*atomic.Bool)
	if admitted != nil && admitted.Load() {
		l.limiter.Reserve()
		return nil
	}
	wait, granted := l.reserve(time.Now())
	if !granted {
		return &RetryAfterError{After: wait, Paced: true}
	}
	if admitted != nil {
		admitted.Store(true)
	}
	return pause(ctx, wait)
}

// reserve takes a turn that is near. Otherwise it says when to return, and tells no two calls the same.
func (l *lane) reserve(now time.Time) (wait time.Duration, granted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	turn := l.limiter.ReserveN(now, 1)
	if wait = turn.DelayFrom(now); wait <= longestPause {
		return wait, true
	}
	turn.CancelAt(now)
	gap := time.Duration(float64(time.Second) / float64(l.limiter.Limit()))
	wait = max(wait, l.promised.Add(gap).Sub(now))
	l.promised = now.Add(wait)
	return wait, false
}

func pause(ctx context.Context, wait time.Duration) error {
	if wait <= 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
