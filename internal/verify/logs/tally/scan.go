package tally

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// mostLineBytes is how much of a line is parsed. The rest is still searched for the fatal patterns,
	// in pieces that overlap.
	mostLineBytes, overlapBytes = 64 << 10, 1 << 10
	// runtimePiece is where the container runtime splits a line.
	runtimePiece = 16 << 10
)

// ErrNoLog is for a reply that holds an excuse. Once it has answered 200, that is how the kubelet reports a failure.
var ErrNoLog = errors.New("the kubelet could not read the log")

// Extent is what one scan covered.
type Extent struct {
	// First is the second of the first line, or zero.
	First int64
	// Pieces counts the lines as tailLines does, a long one as several.
	Pieces int
	// Unfinished is the second of a last line that had no end, or zero.
	Unfinished int64
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, mostLineBytes) }}

// Scan counts the lines of a log that was asked for with timestamps. It stops at the first line that
// more refuses, or at the end.
func (c *Counter) Scan(log io.Reader, more func(second int64) bool) (read Extent, err error) {
	reader := readers.Get().(*bufio.Reader)
	reader.Reset(log)
	defer func() {
		reader.Reset(nil)
		readers.Put(reader)
	}()
	for err == nil {
		var line []byte
		line, err = reader.ReadSlice('\n')
		if len(line) == 0 || (err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull)) {
			break
		}
		stamp, text, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(" "))
		var at time.Time
		// A reply starts with a piece that has no time if sinceTime or tailLines falls inside a line.
		timed := len(stamp) <= len(time.RFC3339Nano) && at.UnmarshalText(stamp) == nil
		if timed && read.First == 0 {
			read.First = at.Unix()
		}
		switch {
		case timed && !more(at.Unix()):
			return read, nil
		case timed:
			c.addLine(at, string(text))
		case errors.Is(err, io.EOF) && len(line) < runtimePiece:
			return read, ErrNoLog
		}
		read.Pieces += 1 + len(text)/runtimePiece
		for errors.Is(err, bufio.ErrBufferFull) {
			overlap := string(line[len(line)-overlapBytes:])
			line, err = reader.ReadSlice('\n')
			if read.Pieces += len(line) / runtimePiece; timed {
				c.addUnkept(overlap + string(line))
			}
		}
		if err != nil && timed {
			read.Unfinished = at.Unix()
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return read, err
}
