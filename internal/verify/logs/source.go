package logs

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/verify/workload"
)

const (
	// warmUp is how long after it became ready a container still counts as starting.
	warmUp = 20 * time.Second
	// slowestStart bounds how much of a container's life can be start-up. Readiness that came later was regained.
	slowestStart = 10 * time.Minute
	// history is how far back the first read of a container goes.
	history      = time.Hour
	startUpBytes = 256 << 10
	// mostLineBytes is how much of a line is read. JSON that is cut there is read as plain text.
	mostLineBytes = 64 << 10
)

// Opener opens a pod's log.
type Opener func(pod string, options *corev1.PodLogOptions) (io.ReadCloser, error)

// cursor says how far a container's log has been counted. The kubelet can start a log only at a
// whole second, so the next read starts at the second of Last and skips the lines already counted.
type cursor struct {
	// Last is the time of the newest line, in Unix nanoseconds, and Lines is how many lines its second had.
	Last  int64 `json:"t,omitempty"`
	Lines int   `json:"n,omitempty"`
	// Until is when the log was last read, and Ready when the container became ready, in Unix seconds.
	Until    int64 `json:"u,omitempty"`
	Ready    int64 `json:"r,omitempty"`
	Restarts int32 `json:"x,omitempty"`
	// StartUpRead says that the container's start-up has been looked at.
	StartUpRead bool `json:"s,omitempty"`
	// Skipped says that Last was moved past unread lines, so the next read has no line to notice a rotation by.
	Skipped bool `json:"k,omitempty"`
}

// Source is the log of one container, within one measurement.
type Source struct {
	look   *Look
	pod    *corev1.Pod
	status corev1.ContainerStatus
	canary bool
	// sampled says that the pod is one of those whose start-up is compared.
	sampled bool
	cursor  cursor
	counts  counts
}

// Read counts the lines that are new. Sources of the same side may be read concurrently.
// After an error nothing of this source is counted, and the next measurement reads the same lines.
func (s *Source) Read(open Opener) error {
	err := s.read(open)
	s.look.merge(s, err)
	s.counts = counts{}
	return err
}

func (s *Source) read(open Opener) error {
	s.counts = counts{kinds: map[shape]*sighting{}}
	first, started := s.cursor.Until == 0, startOf(s.status)
	restarted := s.status.RestartCount != s.cursor.Restarts
	if restarted {
		if ended := s.status.LastTerminationState.Terminated; ended != nil && s.status.State.Waiting == nil && (s.canary || !first) {
			// The kubelet may have removed that log already, which is no reason to give up on this one.
			_, _ = s.readNew(open, &corev1.PodLogOptions{Previous: true})
		}
		s.cursor.Restarts, s.cursor.Ready = s.status.RestartCount, 0
	}
	if s.cursor.Ready == 0 {
		s.cursor.Ready = readyAt(s.pod, s.status)
	}
	from := time.Unix(max(s.cursor.Until, s.cursor.Ready), 0)
	if s.pastStartUp() && !s.cursor.StartUpRead && (s.sampled || (first && !s.canary)) {
		oldest, err := s.readStartUp(open)
		if err != nil {
			return err
		}
		if first && !s.counts.startUpKnown {
			from = later(from, oldest) // the log may have been rotated then
		}
	}
	options := &corev1.PodLogOptions{}
	if first && !s.canary {
		options.TailLines = &s.look.historyLines
	}
	read, err := s.readNew(open, options)
	if err != nil {
		return err
	}
	if options.TailLines != nil && int64(read.lines) >= *options.TailLines {
		from, s.counts.cutAt = later(from, read.first), read.first
	}
	until := s.look.now.Truncate(time.Second)
	s.cursor.Until = until.Unix()
	if !restarted && (read.lostCursor || s.cursor.Skipped) {
		// Lines that were rotated away must not pass for time without errors.
		from, s.counts.rotated = later(from, cmp.Or(read.first, until)), read.lostCursor
	}
	if s.cursor.Skipped = read.limited; read.limited {
		// Going on from here would fall further behind with every measurement.
		until, s.cursor.Last, s.cursor.Lines = read.last, max(s.cursor.Last, s.look.now.UnixNano()), 0
	}
	if s.cursor.Ready != 0 && s.status.State.Running != nil {
		from = later(later(from, started), s.floor())
		s.counts.all.Seconds = max(until.Sub(from).Seconds(), 0)
		s.counts.overlap.Seconds = max(until.Sub(later(from, s.look.canarySince)).Seconds(), 0)
	}
	return nil
}

func (s *Source) pastStartUp() bool {
	return s.cursor.Ready != 0 && s.look.now.After(time.Unix(s.cursor.Ready, 0).Add(warmUp))
}

// floor is the time before which lines are not counted.
func (s *Source) floor() time.Time {
	if s.canary {
		return later(s.look.now.Add(-history), s.look.stableSince)
	}
	return s.look.now.Add(-history)
}

// readNew counts the lines after the cursor, and moves it.
func (s *Source) readNew(open Opener, options *corev1.PodLogOptions) (extent, error) {
	since := time.Unix(0, s.cursor.Last)
	if s.cursor.Last == 0 {
		if since = s.floor(); len(s.look.config.Fatal) > 0 {
			since = s.look.now.Add(-history)
		}
	}
	options.SinceTime, options.LimitBytes = &metav1.Time{Time: since.Truncate(time.Second)}, &s.look.bytesEach
	counted, expected := s.cursor.Last, s.cursor.Lines
	skip := expected
	s.cursor.Lines = 0
	entries := assembler{emit: s.count}
	defer entries.flush()
	read, err := s.scan(open, options, func(at time.Time, text []byte) bool {
		// Lines of stdout and stderr can be a little out of order, so their times alone cannot say what is new.
		switch second, newest := at.Unix(), time.Unix(0, s.cursor.Last).Unix(); {
		case second > newest:
			s.cursor.Lines = 1
		case second == newest:
			s.cursor.Lines++
		}
		s.cursor.Last = max(s.cursor.Last, at.UnixNano())
		if skip > 0 && at.UnixNano() <= counted {
			skip--
		} else {
			entries.add(at, string(text))
		}
		return true
	})
	read.lostCursor = expected > 0 && skip == expected
	if read.lines == 0 && options.Previous {
		s.cursor.Lines = expected // they may be in the current log
	}
	return read, err
}

// readStartUp notes the kinds of error that the container logged while it started, and returns the time of its oldest line.
func (s *Source) readStartUp(open Opener) (time.Time, error) {
	end := time.Unix(s.cursor.Ready, 0).Add(warmUp)
	entries := assembler{emit: func(e *entry) {
		if e.failure && !matchesAny(s.look.config.Ignore, e.text) {
			s.sighting(e).atStartUp = true
		}
	}}
	defer entries.flush()
	read, err := s.scan(open, &corev1.PodLogOptions{LimitBytes: new(int64(startUpBytes))}, func(at time.Time, text []byte) bool {
		if at.Before(end) {
			entries.add(at, string(text))
		}
		return at.Before(end)
	})
	s.cursor.StartUpRead, s.counts.startUpKnown = true, read.first.Before(end)
	return read.first, err
}

// extent is what one read covered.
type extent struct {
	lines       int
	first, last time.Time
	limited     bool
	// lostCursor says that the log no longer has the last lines that were counted.
	lostCursor bool
}

// scan passes each line and its time to visit, until that returns false.
func (s *Source) scan(open Opener, options *corev1.PodLogOptions, visit func(at time.Time, text []byte) bool) (read extent, err error) {
	options.Container, options.Timestamps = s.status.Name, true
	stream, err := open(s.pod.Name, options)
	if err != nil {
		return read, err
	}
	defer func() { _ = stream.Close() }()
	rest := &io.LimitedReader{R: stream, N: *options.LimitBytes}
	reader := bufio.NewReaderSize(rest, mostLineBytes)
	for {
		text, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			text = bytes.Clone(text)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = reader.ReadSlice('\n')
		}
		read.limited = rest.N == 0
		if err != nil && (!errors.Is(err, io.EOF) || len(text) == 0 || read.limited) {
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return read, err
		}
		stamp, message, _ := bytes.Cut(bytes.TrimRight(text, "\r\n"), []byte(" "))
		at, invalid := time.Parse(time.RFC3339Nano, string(stamp))
		if invalid != nil {
			// Once it has answered 200, this is how the kubelet reports a log that it cannot read.
			return read, errors.New("the kubelet answered with a line that has no time")
		}
		if read.lines++; read.lines == 1 {
			read.first = at
		}
		if read.last = at; !visit(at, message) {
			return read, nil
		}
	}
}

func matchesAny(patterns []*regexp.Regexp, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) })
}

// startOf returns when the container whose log the kubelet serves was started, or zero if none was.
func startOf(status corev1.ContainerStatus) time.Time {
	switch {
	case status.State.Running != nil:
		return status.State.Running.StartedAt.Time
	case status.State.Terminated != nil:
		return status.State.Terminated.StartedAt.Time
	case status.LastTerminationState.Terminated != nil:
		return status.LastTerminationState.Terminated.StartedAt.Time
	}
	return time.Time{}
}

// readyAt returns the first whole second at which a container was surely ready, or zero if it has not been.
func readyAt(pod *corev1.Pod, status corev1.ContainerStatus) int64 {
	condition, started := workload.Condition(pod, corev1.ContainersReady), startOf(status)
	after := condition.LastTransitionTime.Sub(started)
	switch ready := condition.Status == corev1.ConditionTrue; {
	case status.State.Running == nil:
		return 0
	case ready && after >= 0 && after <= slowestStart:
		return condition.LastTransitionTime.Unix() + 1
	case ready || status.Ready || after > time.Second:
		return started.Unix() + 1
	}
	return 0
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
