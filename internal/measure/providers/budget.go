package providers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/stall"
)

const (
	// smallReply is the most that is read and decoded with no share of the budget.
	smallReply = 128 << 10
	// mostDownloads is how many larger replies may be in memory before they are decoded.
	mostDownloads = 8
)

// ErrWaitedForMemory marks a reply that was lost while assay kept it waiting, which is not the backend's fault.
var ErrWaitedForMemory = errors.New("the reply was lost while it waited for memory")

// ReplyBudget bounds the bytes of replies that a process decodes at once. Decoded JSON takes ten to
// forty times its size, so a few large replies would exhaust a worker. A reply is downloaded before
// it takes its share, so that a slow backend does not keep the others from being decoded.
type ReplyBudget struct{ downloads, decoding *semaphore.Weighted }

// NewReplyBudget returns an unused budget.
func NewReplyBudget() *ReplyBudget {
	return &ReplyBudget{downloads: semaphore.NewWeighted(mostDownloads), decoding: semaphore.NewWeighted(plan.MaxInput)}
}

// budgetShare is what one measurement holds of a ReplyBudget.
type budgetShare struct {
	*ReplyBudget
	held atomic.Int64
	// paged is for replies that are all kept until the last has come. Their sum is not known, so
	// the first that is not small takes the whole budget for them.
	paged bool
}

type shareKey struct{}

// Share charges the budget for the replies that are fetched with the returned context. Each stays
// charged until the next request or until release, which must follow the last use of the reading.
func (b *ReplyBudget) Share(ctx context.Context) (_ context.Context, release func()) {
	s := &budgetShare{ReplyBudget: b}
	return context.WithValue(ctx, shareKey{}, s), s.release
}

// shareOf gives a caller with no share a budget of its own.
func shareOf(ctx context.Context) *budgetShare {
	if s, found := ctx.Value(shareKey{}).(*budgetShare); found {
		return s
	}
	return &budgetShare{ReplyBudget: NewReplyBudget()}
}

func (s *budgetShare) release() { s.decoding.Release(s.held.Swap(0)) }

// read returns a whole body of at most plan.MaxInput bytes, once there is room to decode it.
func (s *budgetShare) read(request context.Context, body io.Reader) ([]byte, error) {
	head, err := readReply(io.LimitReader(body, smallReply+1))
	if err != nil || len(head) <= smallReply {
		return head, err
	}
	body = io.MultiReader(bytes.NewReader(head), body)
	if s.paged && s.held.Load() > 0 {
		return readReply(body)
	}
	s.release() // two measurements that each held a part could wait for each other
	waited, err := acquire(request, s.downloads, 1)
	if err != nil {
		return nil, err
	}
	defer s.downloads.Release(1)
	whole, err := readReply(body)
	if err != nil && waited && !errors.Is(err, errTooLong) {
		return nil, ErrWaitedForMemory
	} else if err != nil {
		return nil, err
	}
	size := int64(len(whole))
	if s.paged {
		size = plan.MaxInput
	}
	if _, err := acquire(request, s.decoding, size); err != nil {
		return nil, err
	}
	s.held.Add(size)
	return whole, nil
}

// acquire keeps the request's timeout from running while it waits.
func acquire(request context.Context, pool *semaphore.Weighted, amount int64) (waited bool, err error) {
	if pool.TryAcquire(amount) {
		return false, nil
	}
	defer stall.Pause(request)()
	return true, pool.Acquire(request, amount)
}

func readReply(body io.Reader) ([]byte, error) {
	whole, err := io.ReadAll(io.LimitReader(body, plan.MaxInput+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the reply broke off: %w", err)
	case len(whole) > plan.MaxInput:
		return nil, errTooLong
	}
	return whole, nil
}
