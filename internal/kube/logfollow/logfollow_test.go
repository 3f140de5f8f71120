package logfollow

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/verify/logs/tally"
)

const start = 1_800_000_000

// stream is a log that stays open until its follower stops.
type stream struct {
	*io.PipeWriter
	opened int
}

func (s *stream) request(key string) Request {
	return Request{Key: key, After: start, Anchored: true, Lease: time.Minute, Options: tally.Options{Fatal: []*regexp.Regexp{regexp.MustCompile("corrupt")}, Quote: true},
		Open: func(ctx context.Context) (io.ReadCloser, error) {
			reader, writer := io.Pipe()
			s.PipeWriter, s.opened = writer, s.opened+1
			context.AfterFunc(ctx, func() { _ = writer.Close() })
			return reader, nil
		}}
}

func (s *stream) log(second int64, text string) error {
	synctest.Wait()
	_, err := fmt.Fprintf(s, "%s %s\n", time.Unix(start+second, 0).UTC().Format(time.RFC3339Nano), text)
	synctest.Wait()
	return err
}

func TestAFollowerAnswersForAnySecondAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		followers, s := New(t.Context()), &stream{}
		require.True(t, followers.Follow(s.request("a")))
		for second, text := range []string{"INFO counted before", "INFO one", "INFO two", "INFO corrupt"} {
			require.NoError(t, s.log(int64(second), text))
		}
		for range 2 {
			followed := followers.After("a", start)
			require.Len(t, followed.Seconds, 2)
			require.Equal(t, tally.Followed{Seconds: followed.Seconds, Open: start + 3, Live: true}, followed)
		}

		time.Sleep(idleAfter)
		followed := followers.After("a", start+2)
		require.True(t, followed.Idle)
		require.Len(t, followed.Seconds, 1)
		require.Equal(t, "corrupt", followed.Seconds[0].Events[0].Fatal)
		require.Zero(t, followers.After("a", start), "those seconds are forgotten")

		require.NoError(t, s.log(3, "INFO late"))
		time.Sleep(idleAfter)
		require.Len(t, followers.After("a", start+3).Seconds, 1, "a late line counts for the next second")
	})
}

func TestAFollowerStopsWhenNobodyAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		followers, s := New(t.Context()), &stream{}
		for range 3 {
			followers.Follow(s.request("a"))
			time.Sleep(50 * time.Second)
			require.NoError(t, s.log(0, "INFO served"))
		}
		require.Equal(t, 1, s.opened)
		time.Sleep(10 * time.Second)
		require.Error(t, s.log(0, "INFO served"))
		require.Empty(t, followers.byKey)
	})
}

func TestAFollowerDoesNotHideWhatItLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		followers, s := New(t.Context()), &stream{}
		followers.Follow(s.request("a"))
		require.NoError(t, s.log(5, "INFO the first line after a rotation"))
		require.Zero(t, followers.After("a", start))

		require.NoError(t, s.Close())
		synctest.Wait()
		require.False(t, followers.After("a", start+5).Live)
		followers.Follow(s.request("a"))
		synctest.Wait()
		require.Equal(t, 2, s.opened)
	})
}

func TestFollowersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		followers, s := New(t.Context()), &stream{}
		followers.Follow(s.request("a"))
		for second := range int64(2000) {
			name := strings.Map(func(r rune) rune { return r - '0' + 'k' }, fmt.Sprint(second))
			require.NoError(t, s.log(second, "ERROR no "+name+strings.Repeat(" more", 100)))
			require.Less(t, followers.byKey["a"].counter.Bytes(), mostBytes+4<<10)
		}
		require.Zero(t, followers.After("a", start))
		require.NotEmpty(t, followers.After("a", start+1990).Seconds)

		for i := 1; i <= mostFollowers; i++ {
			require.Equal(t, i < mostFollowers, followers.Follow((&stream{}).request(fmt.Sprint(i))))
		}
	})
}
