package logline

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-logfmt/logfmt"
	"github.com/tidwall/gjson"
)

// fields holds what matters of a line of JSON or logfmt. A level settles a routine line, so the rest of that is not read.
type fields struct {
	// level is named by a word, and numberedLevel by a number, which each logger counts in its own way.
	level, numberedLevel Level
	// number is the value of a field that is just called level.
	number string
	// syslog says that the line is GELF, whose levels count down from 7.
	syslog bool
	// omitsInfo says that the logger writes a level only when it is not the routine one.
	omitsInfo bool
	// thrown says that a field describes an exception.
	thrown bool

	template, message, cause, trace, status string
}

// slot returns where a field's value goes, or nil for a field that does not matter.
func (f *fields) slot(name string) *string {
	switch name {
	case "@mt", "messagetemplate":
		return &f.template
	case "msg", "message", "@message", "@m", "renderedmessage", "short_message", "event", "body", "log":
		return &f.message
	case "error", "err", "error.message", "err.message", "exception.message", "exception.value", "thrown.message", "throwable.message", "exception", "@x":
		return &f.cause
	case "exc_info", "stack_trace", "stack", "stacktrace", "trace", "err.stack", "error.stack", "error.stack_trace", "exception.stacktrace":
		return &f.trace
	case "status", "status_code", "statuscode", "response_code", "downstreamstatus", "http_status", "http.status", "http.status_code",
		"http.response.status_code", "httprequest.status", "res.statuscode", "response.status":
		return &f.status
	}
	return nil
}

func (f *fields) set(name, value string) {
	switch value {
	case "", "-", "null", "nil", "<nil>", "false", "None":
		return
	}
	switch name {
	case "level", "severity", "lvl", "levelname", "level.name", "log.level", "loglevel", "log_level", "severity_text", "severitytext", "level_name", "@level", "@l":
		if isDigit(value[0]) {
			f.number = value
		} else if f.level == Unlabelled {
			// slog and OpenTelemetry name the levels in between ERROR+2 and ERROR3, and zapr Level(-2).
			f.level = levelNamed(strings.TrimRight(value, "+-0123456789"))
			f.omitsInfo = f.omitsInfo || strings.HasPrefix(value, "Level(")
		}
	case "severitynumber", "severity_number":
		f.numberedLevel = levelFrom(value, 13, 17)
	case "levelno":
		f.numberedLevel = levelFrom(value, 30, 40)
	case "@t", "v": // Serilog and klog
		f.omitsInfo = true
	default:
		f.syslog = f.syslog || name == "short_message"
		if slot := f.slot(name); slot != nil && *slot == "" {
			*slot = value
		}
	}
}

func levelFrom(number string, firstWarning, firstError int) Level {
	switch n, _ := strconv.Atoi(number); { // what is no number is routine
	case n >= firstError:
		return Error
	case n >= firstWarning:
		return Warning
	}
	return Routine
}

// levelOfNumber tells the logger by the number's size. One digit is logr's verbosity, unless it is syslog's.
func (f *fields) levelOfNumber() Level {
	switch {
	case f.number == "":
		return Unlabelled
	case len(f.number) >= 3: // Monolog
		return levelFrom(f.number, 300, 400)
	case f.syslog && f.number <= "3":
		return Error
	case f.syslog && f.number == "4":
		return Warning
	}
	return levelFrom(f.number, 40, 50) // pino and bunyan
}

// line reports false if the text had none of the fields.
func (f *fields) line(text string) (line, bool) {
	if *f == (fields{}) {
		return line{}, false
	}
	parsed := line{level: cmp.Or(f.level, f.numberedLevel, f.levelOfNumber()), structured: true}
	message := cmp.Or(f.template, f.message)
	if !strings.Contains(f.trace, "\n") {
		f.trace = "" // such as the id of a distributed trace
	}
	switch {
	case parsed.level != Unlabelled:
	case f.omitsInfo:
		parsed.level = Routine
	case f.cause+f.trace != "" && !isStatus(f.status):
		parsed.level = Error
	case isStatus(f.status):
		request := requestLine(f.status)
		parsed.level, message = request.level, request.message
	default:
		// The message may be another program's whole line.
		inner := parsePlain(message)
		if parsed.level, message = cmp.Or(levelNamed(strings.TrimSuffix(f.status, "ed")), inner.level), inner.message; parsed.level == Unlabelled {
			if parsed.level = Routine; soundsLikeError(cmp.Or(message, text)) && f.status == "" {
				parsed.level = Error
			}
		}
	}
	if parsed.message = message; parsed.level != Routine {
		parsed.message = cmp.Or(strings.TrimSpace(gist(message)+" "+gist(cmp.Or(f.cause, f.trace))), text)
		parsed.trace = f.thrown || hasFrames(f.trace) || hasFrames(f.cause) || hasFrames(message)
	}
	return parsed, true
}

// gist returns the line of a message or a stack trace that names the error.
func gist(text string) string {
	text = strings.TrimSpace(text)
	head, rest, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(head, pythonTrace) {
		return text[strings.LastIndexByte(text, '\n')+1:]
	}
	if rest != "" && (goFunction.MatchString(head) && !exceptionLine.MatchString(head) || isFrame(" "+head) || isFrame(head)) {
		return "" // the same error can be logged from several places
	}
	if strings.HasSuffix(head, ":") { // as in "2 errors occurred:"
		next, _, _ := strings.Cut(rest, "\n")
		return head + next
	}
	return head
}

func hasFrames(text string) bool {
	_, rest, _ := strings.Cut(text, "\n")
	for line := range strings.Lines(rest) {
		if isFrame(line) {
			return true
		}
	}
	return false
}

// readJSON reads an object's fields, and those one level down by names joined with a dot. It does not
// validate, so a line that was cut still gives its first fields.
func (f *fields) readJSON(text string) { f.readObject("", gjson.Parse(text)) }

func (f *fields) readObject(prefix string, object gjson.Result) {
	object.ForEach(func(key, value gjson.Result) bool {
		name := prefix + strings.ToLower(key.Str)
		switch {
		case value.Type == gjson.String:
			f.set(name, value.Str)
		case value.Type == gjson.Number:
			f.set(name, value.Raw)
		case !value.IsObject():
		case name == "fields" || name == "record": // Rust's tracing and loguru keep the message there
			f.readObject("", gjson.Parse(value.Raw[:min(len(value.Raw), mostNestedBytes)]))
		case name == "context.exception": // Monolog leaves the frames out by default
			f.cause, f.thrown = value.Get("class").Str+": "+value.Get("message").Str, true
		case prefix == "":
			f.readObject(name+".", value)
		}
		return f.level != Routine
	})
}

// mostNestedBytes bounds the work for objects that are nested without end.
const mostNestedBytes = 4 << 10

func startsWithPair(text string) bool {
	i := strings.IndexAny(text, "= ")
	return i > 0 && text[i] == '='
}

func (f *fields) readLogfmt(text string) {
	decoder := logfmt.NewDecoderSize(strings.NewReader(text), len(text)+1)
	for decoder.ScanRecord(); f.level != Routine && decoder.ScanKeyval(); {
		f.set(strings.ToLower(string(decoder.Key())), string(decoder.Value()))
	}
}
