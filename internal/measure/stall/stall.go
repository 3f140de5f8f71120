// Package stall provides timeouts that count only the time in which this process runs. When a
// worker is paused or starved, a backend's reply may be waiting unread. A plain timeout would then
// blame the backend.
package stall

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// A timeout is counted in steps. One that ends later than tolerance shows a stall, and does not count.
	step      = 250 * time.Millisecond
	tolerance = 500 * time.Millisecond
	// mostStalls keeps a worker that is always starved from waiting without end.
	mostStalls = 40
)

// Err marks a failure that may be due to a stall, such as a connection that the backend gave up meanwhile.
var Err = errors.New("the worker was paused or short of CPU during the call")

// Timer calls a function once the process has run for long enough.
type Timer struct {
	expire func()

	mu       sync.Mutex
	timer    *time.Timer
	left     time.Duration
	stepEnds time.Time
	stalls   int
	paused   bool
	stopped  bool
}

// AfterFunc is time.AfterFunc for the time in which the process runs.
func AfterFunc(timeout time.Duration, expire func()) *Timer {
	t := &Timer{expire: expire, left: timeout}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.beginStep()
	return t
}

func (t *Timer) beginStep() {
	length := min(step, t.left)
	t.stepEnds, t.timer = time.Now().Add(length), time.AfterFunc(length, t.endStep)
}

func (t *Timer) endStep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.stopped:
	case t.paused:
		t.beginStep()
	case t.late() && t.stalls < mostStalls:
		t.stalls++
		t.beginStep()
	case t.left > step:
		t.left -= step
		t.beginStep()
	default:
		t.stopped = true
		go t.expire()
	}
}

func (t *Timer) late() bool { return time.Since(t.stepEnds) > tolerance }

// Stop keeps the function from being called, unless it has been already.
func (t *Timer) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.timer.Stop()
}

type timerKey struct{}

// WithTimeout is context.WithTimeout for the time in which the process runs. Once that has
// passed, the context's cause is context.DeadlineExceeded.
func WithTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return context.WithTimeout(parent, timeout)
	}
	ctx, cancel := context.WithCancelCause(parent)
	timer := AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })
	return context.WithValue(ctx, timerKey{}, timer), func() {
		timer.Stop()
		cancel(nil)
	}
}

// Pause keeps the context's timeout from running, until resume is called. It is for a wait that
// this process imposes on itself.
func Pause(ctx context.Context) (resume func()) {
	t, timed := ctx.Value(timerKey{}).(*Timer)
	if !timed {
		return func() {}
	}
	t.setPaused(true)
	return func() { t.setPaused(false) }
}

func (t *Timer) setPaused(paused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paused = paused
}

// Happened reports whether the process has stalled since WithTimeout made the context.
func Happened(ctx context.Context) bool {
	t, timed := ctx.Value(timerKey{}).(*Timer)
	if !timed {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stalls > 0 || (!t.stopped && t.late())
}
