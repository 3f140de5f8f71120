package logs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/verify/logs/tally"
)

// The bounds of one look's reads. What a follower has counted is not read again. The manual lists them.
const (
	readers = 8
	// A side's containers share its bytes.
	canaryBytes, stableBytes, mostBytesEach = 64 << 20, 32 << 20, 8 << 20
	startUpBytes                            = 256 << 10
	// The first read goes back this many seconds. That of the stable pods shares historyLines among them.
	history                       = 3600
	historyLines, mostHistoryEach = 30_000, 5_000
)

// cursor says how far a container's log has been counted. Its times are Unix seconds.
type cursor struct {
	// After is the last second that was counted. The next read starts with it, and takes its absence for
	// a rotation, if Anchored says that it had a line.
	After    int64 `json:"t,omitempty"`
	Anchored bool  `json:"a,omitempty"`
	// Until is the end of the time that was watched, and Ready when the container became ready.
	Until    int64 `json:"u,omitempty"`
	Ready    int64 `json:"r,omitempty"`
	Restarts int32 `json:"x,omitempty"`
	// StartUpRead says that the container's start-up has been looked at.
	StartUpRead bool `json:"s,omitempty"`
	// Behind says that the last read met its bound, and left the rest to a follower.
	Behind bool `json:"b,omitempty"`
	// Skipped says that it left the rest unread. So busy a log that has no line just after that was rotated.
	Skipped bool `json:"k,omitempty"`
}

// reading is what one look has read of one container.
type reading struct {
	stretches []stretch
	// startUp is nil unless it was read in this look, and the log still had it.
	startUp []tally.Second
	err     error
}

// stretch is a part of one life of a container, all of whose lines were read.
type stretch struct {
	seconds            []tally.Second
	from, until, ready int64
	// missed counts the seconds around it whose lines were rotated away or skipped.
	missed int64
}

// stableIdle reports whether the canary has all the traffic, so that only the stable pods' past is like it.
func (l *look) stableIdle() bool { return l.Release.Promoted || l.Share() >= 1 }

func (l *look) readAll(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(readers)
	for _, c := range slices.Concat(l.canary, l.stable) {
		group.Go(func() error {
			before := c.cursor
			if err := l.read(ctx, c); err != nil {
				// The next look reads the same lines. The log of a container that has ended may be gone for good.
				if c.cursor, c.reading = before, (reading{}); c.running() {
					c.err = err
				}
			}
			return nil
		})
	}
	_ = group.Wait() // each container keeps its own error
	l.Cursors = map[string]cursor{}
	for _, c := range slices.Concat(l.canary, l.stable) {
		l.Cursors[c.key()] = c.cursor
	}
}

func (l *look) read(ctx context.Context, c *container) error {
	first := c.cursor.Until == 0
	if !first && !c.isCanary() && l.stableIdle() {
		return nil
	}
	if first {
		c.cursor.After = l.now - history
	}
	if c.status.RestartCount != c.cursor.Restarts {
		if c.status.LastTerminationState.Terminated != nil && c.status.State.Waiting == nil && (c.isCanary() || !first) {
			// The kubelet may have removed that log already, which is no reason to give up on this one.
			_ = l.readOn(ctx, c, true)
		}
		started := startOf(c.status)
		c.cursor = cursor{After: max(started-1, l.now-history), Restarts: c.status.RestartCount, StartUpRead: c.cursor.StartUpRead}
	}
	if c.cursor.Ready == 0 {
		c.cursor.Ready = readyAt(c.pod, c.status)
	}
	if c.wantsStartUp && c.cursor.Ready != 0 && l.now > c.cursor.Ready+l.warmUp {
		if err := l.readStartUp(ctx, c); err != nil {
			return err
		}
	}
	return l.readOn(ctx, c, false)
}

// readOn takes what a follower has counted, reads the rest, and moves the cursor.
func (l *look) readOn(ctx context.Context, c *container, previous bool) error {
	cursor, first, ended := &c.cursor, c.cursor.Until == 0, previous || !c.running()
	// The last second may still get lines, and an entry of the one before it the rest of its trace.
	s := stretch{from: max(cursor.Until, cursor.Ready, l.now-history), until: l.now - 1, ready: cursor.Ready}
	var followed tally.Followed
	if c.isCanary() && !first {
		followed = l.source.Followed(c.position())
		s.add(cursor, followed.Seconds)
	}
	if followed.Live && !followed.Idle && followed.Open >= s.until-1 && !ended {
		s.until, cursor.Behind = followed.Open, false
	} else {
		got, err := l.scan(ctx, c, l.optionsFor(c, previous), math.MaxInt64)
		if err != nil {
			c.stretches = append(c.stretches, stretch{seconds: s.seconds, ready: s.ready})
			return err
		}
		l.takePoll(c, &s, got, followed, ended)
	}
	if cursor.Until = max(s.until, cursor.Until); ended {
		s.until = min(s.until, cursor.After+1)
	} else if c.isCanary() {
		l.source.Follow(c.position(), l.patternsFor(c))
	}
	c.stretches = append(c.stretches, s)
	return nil
}

// takePoll adds the whole seconds of a read to the stretch, and accounts for those that it lacks.
func (l *look) takePoll(c *container, s *stretch, got polled, followed tally.Followed, ended bool) {
	cursor := &c.cursor
	rotated := cursor.Anchored && (got.First == 0 || got.First > cursor.After)
	rotated, cursor.Skipped = rotated || (cursor.Skipped && (got.First == 0 || got.First > cursor.After+1)), false
	switch {
	case rotated && followed.Live:
		// Only the follower still has the old file.
		if cursor.Behind = !followed.Idle; cursor.Behind {
			s.until = max(followed.Open, s.from)
		}
		return
	case rotated:
		resumes := min(cmp.Or(got.First, s.until), s.until)
		s.missed, s.from, cursor.Anchored = max(resumes-max(cursor.Until, cursor.After), 1), max(s.from, resumes), false
	case cursor.Until == 0 && (got.cut || (c.cursor.StartUpRead && c.startUp == nil)) && got.First != 0:
		s.from = max(s.from, got.First)
	}
	if got.Unfinished != 0 && !ended && !got.limited {
		s.until = min(s.until, got.Unfinished)
	}
	switch hadFollower := followed.Live || !cursor.Behind; {
	case got.limited:
		l.takeLimited(c, s, got, c.isCanary() && !ended && hadFollower)
	case ended:
		s.add(cursor, got.seconds)
	default:
		cursor.Behind = false
		s.add(cursor, tally.Before(got.seconds, s.until))
	}
}

// takeLimited leaves what is past a read's bound to a follower, or else skips it. Going on from
// there at the next look would fall further behind each time.
func (l *look) takeLimited(c *container, s *stretch, got polled, mayFollow bool) {
	cursor, skipTo := &c.cursor, s.until
	s.until = max(min(got.last, skipTo), s.from)
	s.add(cursor, tally.Before(got.seconds, s.until))
	if cursor.Behind = mayFollow && l.source.Follow(c.position(), l.patternsFor(c)); cursor.Behind {
		return
	}
	// The last second is not whole, but it may hold a fatal line, and may be all that was read.
	s.add(cursor, got.seconds)
	s.until = min(s.until+1, skipTo)
	s.missed += max(skipTo-s.until, 1)
	cursor.After, cursor.Until, cursor.Anchored, cursor.Skipped = max(cursor.After, skipTo-1), skipTo, false, true
}

// add appends the seconds that come after the cursor, and moves it.
func (s *stretch) add(cursor *cursor, seconds []tally.Second) {
	if seconds = tally.After(seconds, cursor.After); len(seconds) > 0 {
		s.seconds = append(s.seconds, seconds...)
		cursor.After, cursor.Anchored, cursor.Skipped = seconds[len(seconds)-1].At, true, false
	}
}

func (c *container) position() Position {
	return Position{Pod: c.pod, Container: c.status.Name, Restarts: c.cursor.Restarts, After: c.cursor.After, Anchored: c.cursor.Anchored}
}

func (l *look) patternsFor(c *container) tally.Options {
	if !c.isCanary() {
		return tally.Options{Ignore: l.config.Ignore}
	}
	return tally.Options{Ignore: l.config.Ignore, Fatal: l.config.Fatal, Quote: true}
}

func (l *look) optionsFor(c *container, previous bool) *corev1.PodLogOptions {
	options := &corev1.PodLogOptions{Previous: previous, SinceTime: &metav1.Time{Time: time.Unix(c.cursor.After, 0)}}
	if c.isCanary() {
		options.LimitBytes = new(int64(min(canaryBytes/len(l.canary), mostBytesEach)))
		return options
	}
	options.LimitBytes = new(int64(min(stableBytes/len(l.stable), mostBytesEach)))
	if c.cursor.Until == 0 {
		options.TailLines = new(int64(min(historyLines/len(l.stable), mostHistoryEach)))
	}
	return options
}

// polled is the answer to one read.
type polled struct {
	tally.Extent
	seconds []tally.Second
	// last is the second of the last entry.
	last int64
	// limited says that the read met its bound on bytes, and cut that it met the one on lines.
	limited, cut bool
}

// scan reads the lines before a second.
func (l *look) scan(ctx context.Context, c *container, options *corev1.PodLogOptions, before int64) (got polled, err error) {
	options.Container, options.Timestamps = c.status.Name, true
	stream, err := l.source.Open(ctx, c.pod.Name, options)
	if err != nil {
		return got, err
	}
	defer func() { _ = stream.Close() }()
	rest, counter := &io.LimitedReader{R: stream, N: *options.LimitBytes}, tally.NewCounter(l.patternsFor(c))
	got.Extent, err = counter.Scan(rest, func(second int64) bool { return second < before })
	got.last = counter.Open()
	counter.Close()
	got.seconds, got.limited, got.cut = counter.Seconds, rest.N == 0, options.TailLines != nil && int64(got.Pieces) >= *options.TailLines-1
	if got.limited && errors.Is(err, tally.ErrNoLog) {
		err = nil // the bound fell inside a line's time
	}
	return got, err
}

func (l *look) readStartUp(ctx context.Context, c *container) error {
	end := c.cursor.Ready + l.warmUp
	got, err := l.scan(ctx, c, &corev1.PodLogOptions{LimitBytes: new(int64(startUpBytes))}, end)
	// A later first line means that the log has been rotated, or cannot be told from that.
	if c.cursor.StartUpRead = true; len(got.seconds) > 0 {
		c.startUp = got.seconds
	}
	return err
}
