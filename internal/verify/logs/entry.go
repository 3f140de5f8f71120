package logs

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/assay/assay/internal/text/plaintext"
)

const (
	pythonTrace = "Traceback (most recent call last)"
	// traceGap is the longest pause between two lines of one entry.
	traceGap = time.Second
	// mostEntryBytes is how much of an entry is matched against patterns and kept for quoting.
	mostEntryBytes = 8 << 10
)

// entry is one thing that a program logged: a line, with its stack trace if it has one.
type entry struct {
	at, last time.Time
	text     string
	failure  bool
	// message is the first line's, and exception is the line of the trace that names the error.
	message, exception string
	// inPythonTrace is set until the exception's line, which Python prints last.
	inPythonTrace, inGoTrace bool
}

var (
	// exceptionLine starts a Java, .NET or Node.js trace, and ends a Python one.
	exceptionLine = regexp.MustCompile(`^[\w.$]*(Error|Exception|Throwable)(:|$| \[)`)
	goroutineLine = regexp.MustCompile(`^goroutine \d+ .*\]:$`)
	goFrame       = regexp.MustCompile(`^(\S+\(.*\)|created by .*|\[signal .*|exit status \d+|[\w./-]+\.[\w.()*]+)$`)
)

func newEntry(at time.Time, text string, parsed line) *entry {
	e := &entry{at: at, last: at, text: text[:min(len(text), mostEntryBytes)], message: parsed.message}
	e.inPythonTrace = strings.HasPrefix(text, pythonTrace)
	e.failure = e.inPythonTrace || parsed.severity == failure || (parsed.severity == unlabelled && !parsed.structured && soundsLikeError(text))
	return e
}

// absorb adds a line to the entry if it continues it.
func (e *entry) absorb(at time.Time, text string, parsed line) bool {
	if parsed.structured || at.Sub(e.last) > traceGap {
		return false
	}
	indented := text == "" || text[0] == ' ' || text[0] == '\t'
	switch {
	case indented && (parsed.severity == unlabelled || e.inPythonTrace):
	case !e.failure:
		return false
	case e.inPythonTrace:
		e.exception, e.inPythonTrace = text, false
	case e.exception != "" && (strings.HasPrefix(text, "During handling of the above") || strings.HasPrefix(text, "The above exception was")):
		e.exception = "" // the last of chained exceptions is the one that was raised
	case e.exception == "" && strings.HasPrefix(text, pythonTrace):
		e.inPythonTrace = true
	case e.exception == "" && exceptionLine.MatchString(text) && !exceptionLine.MatchString(e.message):
		e.exception = text
	case strings.HasPrefix(text, "Caused by: ") || text == "}":
	case goroutineLine.MatchString(text):
		e.inGoTrace = true
	case e.inGoTrace && goFrame.MatchString(text):
	default:
		return false
	}
	if e.last = at; len(e.text)+len(text) < mostEntryBytes {
		e.text += "\n" + text
	}
	return true
}

// summary is the entry on one line, without the frames of its trace.
func (e *entry) summary() string {
	head, _, _ := strings.Cut(e.text, "\n")
	// A long line of JSON or logfmt may have its message after the point where a quote ends.
	if len(head) > quoteBytes {
		head = cmp.Or(e.message, head)
	}
	return strings.TrimSpace(head + " " + e.exception)
}

// assembler joins lines into entries.
type assembler struct {
	open *entry
	emit func(*entry)
}

func (a *assembler) add(at time.Time, text string) {
	if strings.Contains(text, "\x1b") {
		text = plaintext.Uncoloured(text)
	}
	parsed := parse(text)
	if a.open == nil || !a.open.absorb(at, text, parsed) {
		a.flush()
		a.open = newEntry(at, text, parsed)
	}
}

func (a *assembler) flush() {
	if a.open != nil {
		a.emit(a.open)
		a.open = nil
	}
}
