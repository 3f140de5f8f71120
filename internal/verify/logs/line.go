package logs

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logfmt/logfmt"
)

// severity is what a line says of its own gravity.
type severity int

const (
	unlabelled severity = iota
	routine
	failure
)

// line is one parsed line of a log.
type line struct {
	severity severity
	// message is the text that tells one kind of error from another.
	message    string
	structured bool
}

var (
	levelFields   = []string{"level", "severity", "lvl", "levelname", "log.level", "loglevel", "log_level", "severity_text", "severitytext", "level_name", "@level", "@l"}
	messageFields = []string{"msg", "message", "@message", "@mt", "@m", "event", "body", "log"}
	errorFields   = []string{"error", "err", "error.message", "err.message", "exception.message", "exception", "exc_info", "@x", "stack_trace", "stack"}
)

func severityOf(level string) severity {
	switch strings.ToLower(level) {
	case "error", "err", "eror", "erro", "fatal", "fata", "ftl", "critical", "crit", "panic", "dpanic", "severe", "alert", "emerg", "emergency", "fail":
		return failure
	case "trace", "debug", "debu", "dbg", "dbug", "info", "inf", "information", "notice", "warn", "warning", "wrn", "log", "fine", "verbose",
		"detail", "hint", "statement", "context":
		return routine
	}
	return unlabelled
}

// parse reads a line of JSON, logfmt or plain text.
func parse(text string) line {
	var fields map[string]string
	switch {
	case strings.HasPrefix(text, "{"):
		fields = jsonFields(text)
	case startsWithPair(text):
		fields = logfmtFields(text)
	}
	level, message, cause := first(fields, levelFields), first(fields, messageFields), first(fields, errorFields)
	if level+message+cause == "" {
		return line{severity: plainSeverity(text), message: text}
	}
	parsed := line{severity: severityOf(level), structured: true}
	if number, err := strconv.Atoi(level); err == nil {
		// pino and bunyan count up from 10, with error at 50. Syslog counts down from 7, with error at 3.
		if parsed.severity = routine; number >= 50 || (number >= 1 && number <= 3) {
			parsed.severity = failure
		}
	}
	if parsed.severity == unlabelled {
		if parsed.severity = plainSeverity(message); parsed.severity == unlabelled && (cause != "" || soundsLikeError(message)) {
			parsed.severity = failure
		}
	}
	if parsed.severity == failure {
		parsed.message = cmp.Or(strings.TrimSpace(gist(message)+" "+gist(cause)), text)
	}
	return parsed
}

// gist returns the line of a message or a stack trace that names the error.
func gist(text string) string {
	text = strings.TrimSpace(text)
	head, rest, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(head, pythonTrace) {
		return text[strings.LastIndexByte(text, '\n')+1:]
	}
	if strings.HasSuffix(head, ":") { // as in "2 errors occurred:"
		next, _, _ := strings.Cut(rest, "\n")
		return head + next
	}
	return head
}

func first(fields map[string]string, names []string) string {
	if len(fields) == 0 {
		return ""
	}
	for _, name := range names {
		if value := fields[name]; !slices.Contains([]string{"", "null", "nil", "<nil>", "false"}, value) {
			return value
		}
	}
	return ""
}

// jsonFields returns an object's texts and numbers by lower-case name, with nested names joined by a dot.
func jsonFields(text string) map[string]string {
	var object map[string]any
	if json.Unmarshal([]byte(text), &object) != nil {
		return nil
	}
	fields := make(map[string]string, len(object))
	addFields(fields, "", object)
	return fields
}

func addFields(fields map[string]string, prefix string, object map[string]any) {
	for name, value := range object {
		name = prefix + strings.ToLower(name)
		switch value := value.(type) {
		case string:
			fields[name] = value
		case float64:
			fields[name] = strconv.FormatFloat(value, 'f', -1, 64)
		case map[string]any:
			if name == "fields" { // Rust's tracing keeps the message there
				addFields(fields, "", value)
			} else if prefix == "" {
				addFields(fields, name+".", value)
			}
		}
	}
}

func startsWithPair(text string) bool {
	i := strings.IndexAny(text, "= ")
	return i > 0 && text[i] == '='
}

func logfmtFields(text string) map[string]string {
	fields := map[string]string{}
	decoder := logfmt.NewDecoderSize(strings.NewReader(text), len(text)+1)
	for decoder.ScanRecord() {
		for decoder.ScanKeyval() {
			fields[strings.ToLower(string(decoder.Key()))] = string(decoder.Value())
		}
	}
	return fields
}

var klogHeader = regexp.MustCompile(`^[IWEF]\d{4} \d\d:`)

// plainSeverity finds the level among a line's first words: in capitals, in brackets, after
// level=, or with no other word before it. A word of the message, as in "retrying after error", is no level.
func plainSeverity(text string) severity {
	if klogHeader.MatchString(text) {
		if text[0] == 'E' || text[0] == 'F' {
			return failure
		}
		return routine
	}
	const mostWords = 10
	words, prose := 0, false
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || r == '\t' || r == '|' }) {
		if words++; words > mostWords {
			break
		}
		word, named := strings.CutPrefix(word, "level=")
		bracketed := strings.HasPrefix(word, "[") || strings.HasPrefix(word, "<")
		word = strings.TrimLeft(word, `[<("`)
		if end := strings.IndexAny(word, `]>)":[`); end >= 0 {
			word = word[:end]
		}
		if level := severityOf(word); level != unlabelled && (named || bracketed || !prose || word == strings.ToUpper(word)) {
			return level
		}
		prose = prose || !strings.ContainsAny(word, digits)
	}
	return unlabelled
}

var (
	errorWord = regexp.MustCompile(`(?i)(^|[\s\[(])(error|exception|panic|fatal|failed|failure|segmentation fault)([\s:\],.)]|$)`)
	errorType = regexp.MustCompile(`[a-zA-Z](Error|Exception)\b`)
	// serverError matches status 5xx in the access logs of Apache, nginx and the like.
	serverError = regexp.MustCompile(`HTTP/[\d.]+" 5\d\d\b`)
)

// soundsLikeError judges a line that has no level by its words.
func soundsLikeError(text string) bool {
	// Most lines have none of these, and the expressions are slow.
	lower := strings.ToLower(text)
	worded := slices.ContainsFunc([]string{"error", "exception", "panic", "fatal", "fail", "fault"}, func(word string) bool { return strings.Contains(lower, word) })
	return (worded && (errorWord.MatchString(text) || errorType.MatchString(text))) || (strings.Contains(text, `" 5`) && serverError.MatchString(text))
}
