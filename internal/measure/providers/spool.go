package providers

import (
	"bytes"
	"io"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/assay/assay/internal/analysis/plan"
)

// spool keeps a reply in a temporary file until there is memory to decode it.
type spool struct {
	disk *semaphore.Weighted
	file *os.File
	// size is what the file holds, and is charged to disk.
	size int64
	// unwritten was read from the backend, but the disk did not take it.
	unwritten []byte
}

// fill copies a body to the file. It is not complete if the disk took no more, and nothing is lost then.
func (s *spool) fill(body io.Reader) (complete bool, err error) {
	if s.file, err = os.CreateTemp("", "assay-reply-"); err != nil {
		return false, nil
	}
	_ = os.Remove(s.file.Name()) // with no name, the file ends with the process
	chunk := make([]byte, 64<<10)
	for {
		count, readErr := body.Read(chunk)
		switch {
		case readErr != nil && readErr != io.EOF:
			return false, brokenReply(readErr)
		case s.size+int64(count) > plan.MaxInput:
			return false, errTooLong
		case !s.write(chunk[:count]):
			s.unwritten = chunk[:count]
			return false, nil
		case readErr == io.EOF:
			return true, nil
		}
	}
}

func (s *spool) write(chunk []byte) bool {
	length := int64(len(chunk))
	if !s.disk.TryAcquire(length) {
		return false
	}
	if _, err := s.file.Write(chunk); err != nil {
		s.disk.Release(length)
		return false
	}
	s.size += length
	return true
}

// content reads back all that fill took from the body.
func (s *spool) content() io.Reader {
	return io.MultiReader(io.NewSectionReader(s.file, 0, s.size), bytes.NewReader(s.unwritten))
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.disk.Release(s.size)
}
