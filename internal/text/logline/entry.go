package logline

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
	// mostEntryBytes is how much of an entry's later lines is kept.
	mostEntryBytes = 16 << 10
)

// Entry is one thing that a program logged: a line, with its stack trace if it has one.
type Entry struct {
	At    time.Time
	Level Level
	// Trace says that it has a stack trace.
	Trace bool
	// Lines counts its lines, also those that were not kept.
	Lines int

	first string
	rest  []byte
	full  bool
	last  time.Time
	// message is the first line's. exception is the later line that names the error.
	message, exception string
	// awaitsMessage is set for .NET's and Rust's first line, which only says where the error is.
	awaitsMessage bool
	// inPythonTrace is set until the exception's line, which Python prints last.
	inPythonTrace, inGoTrace bool
	// header is what the logger puts before each line of the trace, if it does.
	header string
}

// Head returns the first line. It is not scrubbed.
func (e *Entry) Head() string { return e.first }

// Text returns the entry as it was logged. It is not scrubbed.
func (e *Entry) Text() string { return e.first + string(e.rest) }

// Message returns the words that tell the kind of an error or a warning. It is not scrubbed.
func (e *Entry) Message() string {
	if e.message == pythonTrace+":" && e.exception != "" {
		return e.exception
	}
	if e.exception == "" {
		return cmp.Or(e.message, e.first)
	}
	return e.message + " " + e.exception
}

// Summary returns the entry on one line, without the frames of its trace. It is not scrubbed.
func (e *Entry) Summary() string {
	// A long line of JSON or logfmt may have its message after the point where a quote ends.
	const longLine = 300
	if len(e.first) > longLine || e.first == pythonTrace+":" {
		return e.Message()
	}
	return strings.TrimSpace(e.first + " " + e.exception)
}

var (
	// exceptionLine starts a Java, .NET or Node.js trace, and ends a Python one.
	exceptionLine = regexp.MustCompile(`^[\w.$]*(Error|Exception|Throwable)(:|$| \[| \()`)
	goroutineLine = regexp.MustCompile(`^goroutine \d+ .*\]:$`)
	goFrame       = regexp.MustCompile(`^(\S+\(.*\)|created by .*|\.\.\..* elided\.\.\.|exit status \d+|[\w./-]+\.[\w.()*]+)$`)
	// goFunction starts a frame of a trace that a Go logger prints with no goroutine's line.
	goFunction = regexp.MustCompile(`^[\w./-]+\.[\w.()*]+(\(.*\))?$`)
	// frame matches one in Java, .NET, Node.js, Python, Ruby, Go, PHP or Rust.
	frame = regexp.MustCompile(`^(\s+(at \S|File "|from \S+:\d|\S+\.go:\d|\d+: \S)|\s*\S+\.rb:\d+:in |#\d+ \S)`)
	// traceNote matches the other lines that runtimes put into a trace.
	traceNote = regexp.MustCompile(`^(Caused by: |\[signal |Stack trace:|stack backtrace:|\[stacktrace\]|\[previous exception\]|note: |"?\}\s*$)`)
	// headerOnly matches a first line after which the message comes.
	headerOnly = regexp.MustCompile(`^(\S+ ){0,2}(fail|crit|warn): \S+\[\d+\]$|^thread '.*panicked at \S+:$`)
)

func isFrame(text string) bool { return frame.MatchString(text) }

func (e *Entry) begin(at time.Time, text string, parsed line) {
	*e = Entry{At: at, last: at, Level: parsed.level, Trace: parsed.trace, Lines: 1, first: text, rest: e.rest[:0], message: parsed.message}
	if header, isTrace := strings.CutSuffix(text, pythonTrace+":"); isTrace && !parsed.structured {
		e.header, e.inPythonTrace = header, true
	}
	switch {
	case e.Level == Unlabelled && (e.inPythonTrace || soundsLikeError(text)):
		e.Level = Error
	case e.Level == Unlabelled:
		e.Level = Routine
	}
	if e.Level != Routine && !parsed.structured {
		e.awaitsMessage = (strings.HasSuffix(text, "]") || strings.HasSuffix(text, ":")) && headerOnly.MatchString(text)
		e.Trace = strings.Contains(text, "panicked at ")
	}
}

// absorb adds a line to the entry if it continues it.
func (e *Entry) absorb(at time.Time, text string, parsed line) bool {
	if parsed.structured || at.Sub(e.last) > traceGap {
		return false
	}
	if e.Level == Routine {
		// .NET puts the message under its header, whatever word it starts with.
		if !isIndented(text) || (parsed.level != Unlabelled && !strings.HasPrefix(text, "      ")) {
			return false
		}
	} else if !e.continuesWith(e.withoutHeader(text, parsed.level)) {
		return false
	}
	e.last, e.Lines = at, e.Lines+1
	if e.full = e.full || len(e.rest)+len(text) >= mostEntryBytes; !e.full {
		e.rest = append(append(e.rest, '\n'), text...)
	}
	return true
}

func isIndented(text string) bool { return text == "" || text[0] == ' ' || text[0] == '\t' }

// withoutHeader removes the time and level that some Python loggers repeat on each line of a trace.
func (e *Entry) withoutHeader(text string, level Level) (string, Level) {
	if level != e.Level && (e.header == "" || !strings.HasPrefix(text, e.header)) {
		return text, level
	}
	if i := strings.Index(text, pythonTrace); i > 0 && e.header == "" && e.exception == "" {
		e.header = text[:i]
	}
	if e.header != "" && (e.inPythonTrace || strings.HasPrefix(text+" ", e.header)) {
		return text[min(len(e.header), len(text)):], Unlabelled
	}
	return text, level
}

func (e *Entry) continuesWith(text string, level Level) bool {
	switch {
	case e.awaitsMessage && (level == Unlabelled || isIndented(text)):
		e.exception, e.awaitsMessage = strings.TrimSpace(text), false
	case isIndented(text) && (level == Unlabelled || e.Trace || e.inPythonTrace):
		e.Trace = e.Trace || isFrame(text)
		// .NET indents the exception too.
		if name := strings.TrimSpace(text); !e.Trace && !e.inPythonTrace && len(e.exception) < 512 && exceptionLine.MatchString(name) {
			e.exception = strings.TrimSpace(e.exception + " " + name)
		}
	case e.inPythonTrace:
		e.exception, e.inPythonTrace = text, false
	case e.exception != "" && (strings.HasPrefix(text, "During handling of the above") || strings.HasPrefix(text, "The above exception was")):
		e.exception = "" // the last of chained exceptions is the one that was raised
	case e.exception == "" && strings.HasPrefix(text, pythonTrace):
		e.inPythonTrace = true
	case level != Unlabelled && !strings.HasPrefix(text, "Error") && !strings.HasPrefix(text, "Caused by: ") && !e.inGoTrace:
		return false
	case e.exception == "" && !e.Trace && exceptionLine.MatchString(text) && !exceptionLine.MatchString(e.message):
		e.exception = text
	case isFrame(text):
		e.Trace = true
	case goroutineLine.MatchString(text):
		e.Trace, e.inGoTrace = true, true
	case traceNote.MatchString(text), goFunction.MatchString(text), e.inGoTrace && goFrame.MatchString(text), e.header != "" && level == Unlabelled:
	default:
		return false
	}
	return true
}

// Assembler joins lines into entries.
type Assembler struct {
	// Emit is given each entry once it is whole. The entry is valid only during the call.
	Emit func(*Entry)
	open Entry
}

// Add takes the next line, without its line break. It reports false if the line's entry is too long to keep it.
func (a *Assembler) Add(at time.Time, text string) bool {
	if strings.Contains(text, "\x1b") {
		text = plaintext.Uncoloured(text)
	}
	parsed := parse(text)
	if a.open.Lines == 0 || !a.open.absorb(at, text, parsed) {
		a.Flush()
		a.open.begin(at, text, parsed)
	}
	return !a.open.full
}

// Open returns the entry that the next line may continue, or nil.
func (a *Assembler) Open() *Entry {
	if a.open.Lines == 0 {
		return nil
	}
	return &a.open
}

// Flush emits the last entry.
func (a *Assembler) Flush() {
	if a.open.Lines > 0 {
		a.Emit(&a.open)
		a.open.Lines = 0
	}
}
