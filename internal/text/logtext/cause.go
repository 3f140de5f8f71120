package logtext

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/text/logline"
	"github.com/assay/assay/internal/text/plaintext"
)

// Cause is what a container logged about why it exited.
type Cause struct {
	Shape Shape
	Line  Masked
	// Excerpt runs from shortly before the cause to the end of the log, in at most 4 KiB.
	Excerpt Masked
}

// Cause finds why a container exited in the end of its log. That is the last stack trace among its
// last entries, or else the last error, or else the last line. An empty log gives the zero Cause.
func (d Door) Cause(end Raw) Cause {
	// A program that shuts down can log this many entries after the cause.
	const lastEntries, linesBefore, linesWithoutError = 20, 3, 15
	type candidate struct {
		line, gravity    int
		message, summary string
	}
	var candidates []candidate
	next := 0
	entries := logline.Assembler{Emit: func(e *logline.Entry) {
		c := candidate{line: next, message: e.Message(), summary: e.Summary()}
		if e.Level == logline.Error {
			if c.gravity = 1; e.Trace {
				c.gravity = 2
			}
		}
		candidates, next = append(candidates, c), next+e.Lines
	}}
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(d.mask(end), "\r\n", "\n")), "\n")
	for _, line := range lines {
		entries.Add(time.Time{}, line)
	}
	entries.Flush()
	candidates = candidates[max(len(candidates)-lastEntries, 0):]
	slices.Reverse(candidates)
	cause := slices.MaxFunc(candidates, func(a, b candidate) int { return a.gravity - b.gravity })
	from := cause.line - linesBefore
	if cause.gravity == 0 {
		from = min(from, len(lines)-linesWithoutError)
	}
	return Cause{Shape: shapeOf(cause.message, nil), Line: lineOf(cause.summary), Excerpt: excerptOf(lines[max(from, 0):])}
}

// excerptOf leaves out the middle of a text that is too long. Most runtimes name the error first,
// Python names it last, and Java gives its root causes in between.
func excerptOf(masked []string) Masked {
	const noteBytes, headBytes, tailBytes = 32, excerptBytes / 2, excerptBytes / 4
	shown, room := make([]string, len(masked)), excerptBytes-noteBytes
	kept := make([]bool, len(masked))
	keep := func(i, reserve int) bool {
		if kept[i] {
			return true
		}
		shown[i] = plaintext.Cut(plaintext.Clean(maskPersonalData(masked[i])), lineBytes)
		if kept[i] = room-len(shown[i])-1 >= reserve; kept[i] {
			room -= len(shown[i]) + 1
		}
		return kept[i]
	}
	for i := 0; i < len(masked) && keep(i, excerptBytes-headBytes); i++ {
	}
	for i := len(masked) - 2; i >= 0; i-- {
		if !kept[i] && strings.HasPrefix(masked[i], "Caused by: ") && keep(i, tailBytes+noteBytes) {
			keep(i+1, tailBytes+noteBytes)
			room -= noteBytes
		}
	}
	for i := len(masked) - 1; i >= 0 && keep(i, 0); i-- {
	}
	var lines []string
	for i := 0; i < len(masked); i++ {
		if kept[i] {
			lines = append(lines, shown[i])
			continue
		}
		from := i
		for i+1 < len(masked) && !kept[i+1] {
			i++
		}
		lines = append(lines, fmt.Sprintf("[lines left out: %d]", i+1-from))
	}
	return Masked{stored{strings.Join(lines, "\n")}}
}
