package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/assay/assay/internal/temporal/throttle"
)

const (
	checkTimeout = 5 * time.Second
	retryPause   = 500 * time.Millisecond
	warningPause = time.Minute
)

// Check reports why the namespace cannot be used now, if it cannot. Unlike Temporal's own health
// check it also tries the credentials.
func (c *Connection) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	ctx, watcher := throttle.Watch(ctx)
	if _, err := c.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: c.Namespace}); err != nil {
		return fmt.Errorf("namespace %q of Temporal at %s: %w", c.Namespace, c.Address, watcher.Explain(err))
	}
	return nil
}

// Await returns nil once Check passes. If the context ends first, it returns Check's last error.
func (c *Connection) Await(ctx context.Context) error {
	for {
		if err := c.Check(ctx); err == nil || !sleep(ctx, retryPause) {
			return err
		}
	}
}

// Monitor reports the result of a Check at each interval, and more often while they fail, until the
// context ends. It logs an outage, again each minute, and its end.
func (c *Connection) Monitor(ctx context.Context, interval time.Duration, logger *slog.Logger, report func(error)) {
	var warned, warnedOfThrottling time.Time
	for pause := time.Duration(0); sleep(ctx, pause); {
		err := c.Check(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, throttle.ErrBusy) {
			// It answers, so the process stays ready. Checking more often would only add to the load.
			if time.Since(warnedOfThrottling) > warningPause {
				logger.Warn("measurements may be late", "error", err)
				warnedOfThrottling = time.Now()
			}
			err = nil
		}
		report(err)
		if err != nil && time.Since(warned) > warningPause {
			logger.Warn("waiting for Temporal", "error", err)
			warned = time.Now()
		} else if err == nil && !warned.IsZero() {
			logger.Info("Temporal answers again", "temporal", c.Address)
			warned = time.Time{}
		}
		if pause = interval; err != nil {
			pause = retryPause
		}
	}
}

// sleep reports whether the context outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
