// Package logfollow counts the canary's logs between two measurements. The kubelet serves only the file
// since a log's last rotation, but a stream that stays open goes on into the next file.
//
// A follower is only a cache. It keeps counts for each second, and answers for whatever second a
// measurement names. So a measurement can be repeated, or move to another worker.
package logfollow

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/assay/assay/internal/verify/logs/tally"
)

const (
	// mostFollowers bounds the streams of one worker, and mostBytes what each of them keeps.
	mostFollowers, mostBytes = 400, 192 << 10
	// idleAfter is how long a stream must have brought nothing before its last entry counts as whole.
	idleAfter = 2 * time.Second
)

// Followers are those of one worker. They are safe for concurrent use.
type Followers struct {
	lifetime context.Context
	mu       sync.Mutex
	byKey    map[string]*follower
}

// New returns followers that all stop when the context ends.
func New(lifetime context.Context) *Followers {
	return &Followers{lifetime: lifetime, byKey: map[string]*follower{}}
}

// Request asks for a log to be followed.
type Request struct {
	Key string
	// After is the last second that has been counted. Anchored says that the log had a line in it.
	After    int64
	Anchored bool
	Options  tally.Options
	// Lease is how long to go on unless the request is repeated.
	Lease time.Duration
	// Open streams the log from After.
	Open func(context.Context) (io.ReadCloser, error)
}

// Follow makes sure that the log is followed for another lease. It reports false if there is no room.
func (fs *Followers) Follow(request Request) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	old := fs.byKey[request.Key]
	switch {
	case old == nil && len(fs.byKey) >= mostFollowers:
		return false
	case old == nil:
	case old.serves(request.After) && old.lease.Reset(request.Lease):
		return true
	default:
		old.lease.Stop()
		old.stop()
	}
	ctx, stop := context.WithCancel(fs.lifetime)
	f := &follower{counter: tally.NewCounter(request.Options), after: request.After, stop: stop}
	f.lease = time.AfterFunc(request.Lease, func() {
		stop()
		fs.mu.Lock()
		defer fs.mu.Unlock()
		if fs.byKey[request.Key] == f {
			delete(fs.byKey, request.Key)
		}
	})
	fs.byKey[request.Key] = f
	go f.run(ctx, request)
	return true
}

// After returns the whole seconds that came after one, and forgets the earlier ones. It returns the zero
// value unless the log was followed from that second on.
func (fs *Followers) After(key string, after int64) tally.Followed {
	fs.mu.Lock()
	f := fs.byKey[key]
	fs.mu.Unlock()
	if f == nil {
		return tally.Followed{}
	}
	return f.secondsAfter(after)
}

type follower struct {
	stop  context.CancelFunc
	lease *time.Timer

	// mu is held by run, except while that waits for the stream.
	mu      sync.Mutex
	counter *tally.Counter
	// after is the second after which the counter has every line.
	after        int64
	stream       io.Reader
	waitingSince time.Time
	ended        bool
}

func (f *follower) run(ctx context.Context, request Request) {
	stream, err := request.Open(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	defer func() { f.ended = true }()
	if err != nil {
		return // the next measurement reads the log itself, and reports what is wrong
	}
	defer func() { _ = stream.Close() }()
	f.stream = stream
	first := true
	_, _ = f.counter.Scan(f, func(second int64) bool {
		if first && request.Anchored {
			f.after = max(f.after, second) // it is later if the log has been rotated since
		}
		first = false
		for f.counter.Bytes() > mostBytes && len(f.counter.Seconds) > 1 {
			f.forget(f.counter.Seconds[(len(f.counter.Seconds)-1)/2].At)
		}
		return true
	})
}

func (f *follower) forget(through int64) {
	f.after = max(f.after, through)
	f.counter.Trim(through)
}

// Read lets measurements in while it waits.
func (f *follower) Read(into []byte) (int, error) {
	f.waitingSince = time.Now()
	f.mu.Unlock()
	defer f.mu.Lock()
	return f.stream.Read(into)
}

func (f *follower) serves(after int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.ended && f.after <= after
}

func (f *follower) secondsAfter(after int64) tally.Followed {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stream == nil || f.after > after {
		return tally.Followed{}
	}
	idle := !f.ended && time.Since(f.waitingSince) >= idleAfter
	if idle {
		f.counter.Close()
	}
	f.forget(after)
	seconds := slices.Clone(tally.Before(f.counter.Seconds, f.counter.Open()))
	return tally.Followed{Seconds: seconds, Open: f.counter.Open(), Live: !f.ended, Idle: idle}
}
