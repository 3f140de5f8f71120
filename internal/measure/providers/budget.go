package providers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/stall"
)

const (
	// smallReply is the most that is read at once, with no share of the budget.
	smallReply = 128 << 10
	// Replies of up to mediumReply have a budget of their own, so that they never queue behind large ones.
	mediumReply  = 1 << 20
	mediumBudget = 4 << 20
	largeBudget  = plan.MaxInput
	diskBudget   = 1 << 30
)

// ErrWaitedForMemory marks a reply that was lost while assay kept it waiting, which is not the backend's fault.
var ErrWaitedForMemory = errors.New("the reply waited for memory, since the temporary folder had no room for it")

// ReplyBudget bounds the bytes of replies that a process decodes at once. Decoded JSON takes ten to
// forty times its size, so a few large replies would exhaust a worker.
//
// A reply that is not small is downloaded to a temporary file, and waits for its turn there. The
// wait then counts against neither the request's timeout nor the backend's.
type ReplyBudget struct{ medium, large, disk *semaphore.Weighted }

// NewReplyBudget returns an unused budget.
func NewReplyBudget() *ReplyBudget {
	return &ReplyBudget{medium: semaphore.NewWeighted(mediumBudget), large: semaphore.NewWeighted(largeBudget), disk: semaphore.NewWeighted(diskBudget)}
}

type shareKey struct{}

// Share charges the budget for the replies that are fetched with the returned context. Each stays
// charged until the next request or until release, which must follow the last use of the reading.
func (b *ReplyBudget) Share(ctx context.Context) (_ context.Context, release func()) {
	s := &budgetShare{budget: b}
	return context.WithValue(ctx, shareKey{}, s), s.release
}

// shareOf returns nil if the caller has no budget.
func shareOf(ctx context.Context) *budgetShare {
	s, _ := ctx.Value(shareKey{}).(*budgetShare)
	return s
}

// budgetShare is what one measurement holds of a ReplyBudget.
type budgetShare struct {
	budget *ReplyBudget
	paged  bool

	mu   sync.Mutex
	pool *semaphore.Weighted
	held int64
}

// expectPages is for replies that are all kept until the last has come. Their sum is not known, so
// the first that is not small takes the whole budget for them.
func (s *budgetShare) expectPages() {
	if s != nil {
		s.paged = true
	}
}

// acquire gives up what is held first, since two measurements that each held a part could wait for each other.
func (s *budgetShare) acquire(request context.Context, size int64) (waited bool, err error) {
	if s.paged {
		if size = largeBudget; s.held == size {
			return false, nil
		}
	}
	s.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	pool := s.budget.large
	if size <= mediumReply {
		pool = s.budget.medium
	}
	if waited = !pool.TryAcquire(size); waited {
		defer stall.Pause(request)()
		if err := pool.Acquire(request, size); err != nil {
			return true, err
		}
	}
	s.pool, s.held = pool, size
	return waited, nil
}

func (s *budgetShare) release() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool == nil {
		return
	}
	if s.held > largeBudget/4 {
		// Otherwise the heap may grow to a multiple of this reply's before it is next collected.
		runtime.GC()
	}
	s.pool.Release(s.held)
	s.pool, s.held = nil, 0
}

// read returns a whole body of at most plan.MaxInput bytes, once there is room to decode it.
func (s *budgetShare) read(request context.Context, body io.Reader) ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(body, smallReply+1))
	if err != nil || len(head) <= smallReply {
		return head, brokenReply(err)
	}
	body = io.MultiReader(bytes.NewReader(head), body)
	if s == nil {
		return readWithinLimit(body, 0)
	}
	file := &spool{disk: s.budget.disk}
	defer file.close()
	complete, err := file.fill(body)
	if err != nil {
		return nil, err
	}
	if complete {
		if _, err := s.acquire(request, file.size); err != nil {
			return nil, err
		}
		return readWithinLimit(file.content(), file.size)
	}
	// With no room on disk, the rest waits in the connection, and its size is not known.
	waited, err := s.acquire(request, largeBudget)
	if err != nil {
		return nil, err
	}
	whole, err := readWithinLimit(io.MultiReader(file.content(), body), 0)
	if err != nil && waited && !errors.Is(err, errTooLong) {
		return nil, ErrWaitedForMemory
	}
	return whole, err
}

func readWithinLimit(body io.Reader, expected int64) ([]byte, error) {
	whole := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	if _, err := whole.ReadFrom(io.LimitReader(body, plan.MaxInput+1)); err != nil {
		return nil, brokenReply(err)
	}
	if whole.Len() > plan.MaxInput {
		return nil, errTooLong
	}
	return whole.Bytes(), nil
}

func brokenReply(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the reply broke off: %w", err)
}
