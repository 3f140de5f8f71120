package stall

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// stall makes the step under way end as late as it would after a pause of the process.
func stall(ctx context.Context) {
	t := ctx.Value(timerKey{}).(*Timer)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stepEnds = t.stepEnds.Add(-5 * time.Second)
}

func TestOnlyRunningTimeCounts(t *testing.T) {
	for stalls, want := range map[int]time.Duration{0: 1100 * time.Millisecond, 3: 1850 * time.Millisecond, 1000: 1100*time.Millisecond + mostStalls*step} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, cancel := WithTimeout(t.Context(), 1100*time.Millisecond)
			defer cancel()
			for i := 0; i < stalls && ctx.Err() == nil; i++ {
				stall(ctx)
				select {
				case <-ctx.Done():
				case <-time.After(step):
				}
				synctest.Wait()
			}
			<-ctx.Done()
			assert.Equal(t, want, time.Since(began))
			assert.ErrorIs(t, context.Cause(ctx), context.DeadlineExceeded)
			assert.Equal(t, stalls > 0, Happened(ctx))
		})
	}
}

func TestAPausedTimeoutKeepsWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		time.Sleep(10 * time.Second)
		resume := Pause(ctx)
		time.Sleep(time.Minute)
		resume()
		<-ctx.Done()
		assert.InDelta(t, 90*time.Second, time.Since(began), float64(step))
		assert.False(t, Happened(ctx))
	})
}
