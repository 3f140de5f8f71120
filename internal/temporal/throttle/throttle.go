// Package throttle tells a Temporal that is busy from one that is down. The SDK retries a throttled
// call until its deadline and then reports only a timeout, which looks the same as an outage.
package throttle

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ErrBusy marks a call that failed because Temporal limits the rate of requests.
var ErrBusy = errors.New("the Temporal server is busy, and limits the rate of requests")

type watchKey struct{}

// Watcher knows whether Temporal has throttled a call that was made with its context.
type Watcher struct{ throttled atomic.Bool }

// Watch returns the context for the calls to watch.
func Watch(ctx context.Context) (context.Context, *Watcher) {
	w := &Watcher{}
	return context.WithValue(ctx, watchKey{}, w), w
}

// Explain adds ErrBusy to the error of a call that was throttled.
func (w *Watcher) Explain(err error) error {
	_, refused := errors.AsType[*serviceerror.ResourceExhausted](err)
	if err != nil && (refused || w.throttled.Load()) {
		return fmt.Errorf("%w: %w", ErrBusy, err)
	}
	return err
}

// Interceptor sees each attempt at a call. A client needs it for a Watcher to see through its retries.
func Interceptor(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if w, watched := ctx.Value(watchKey{}).(*Watcher); watched && status.Code(err) == codes.ResourceExhausted {
		w.throttled.Store(true)
	}
	return err
}
