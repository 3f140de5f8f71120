// Package logline reads what programs log: the level and the message of a line of plain text, logfmt
// or JSON, and the stack trace that follows it.
package logline

import (
	"regexp"
	"slices"
	"strings"
)

// Level is what a line says of its own gravity.
type Level uint8

// The levels. Only a line can be Unlabelled, never an entry.
const (
	Unlabelled Level = iota
	Routine
	Warning
	Error
)

// line is one parsed line of a log.
type line struct {
	level Level
	// message is the text that tells one kind of error or warning from another.
	message    string
	structured bool
	// trace says that a field holds a stack trace.
	trace bool
}

// serverError is the message of every request that an access log gives a 5xx status. The rest of
// such a line describes the client.
const serverError = "a request was answered with a server error"

func parse(text string) line {
	var found fields
	switch {
	case strings.HasPrefix(text, "{"):
		found.readJSON(text)
	case startsWithPair(text):
		found.readLogfmt(text)
	}
	if parsed, known := found.line(text); known {
		return parsed
	}
	return parsePlain(text)
}

func parsePlain(text string) line {
	parsed := line{level: plainLevel(text), message: text}
	if parsed.level == Unlabelled {
		if status, isRequest := accessStatus(text); isRequest {
			return requestLine(status)
		}
	}
	return parsed
}

func requestLine(status string) line {
	if status[0] == '5' {
		return line{level: Error, message: serverError}
	}
	return line{level: Routine}
}

// levelNamed knows the names that the usual loggers give their levels, in any case.
func levelNamed(name string) Level {
	var lower [len("informational")]byte
	if len(name) > len(lower) {
		return Unlabelled
	}
	for i := range len(name) {
		lower[i] = name[i] | 0x20
	}
	switch string(lower[:len(name)]) {
	case "error", "err", "eror", "erro", "fatal", "fata", "fatl", "ftl", "critical", "crit", "panic", "pani", "pnc", "dpanic", "severe", "alert", "emerg", "emergency", "fail":
		return Error
	case "warn", "warning", "wrn":
		return Warning
	case "trace", "trac", "trce", "trc", "debug", "debu", "dbg", "dbug", "info", "inf", "information", "informational", "notice", "success", "log",
		"fine", "finer", "finest", "verbose", "vrb", "silly", "detail", "hint", "statement", "context":
		return Routine
	}
	return Unlabelled
}

// plainLevel finds the level among a line's first words: in capitals, in brackets, after level=, or
// with no other word before it. A word of the message, as in "retrying after error", is no level.
func plainLevel(text string) Level {
	if level := klogLevel(text); level != Unlabelled {
		return level
	}
	const mostWords = 8
	text, prose, depth := strings.TrimPrefix(text, "PHP "), false, 0
	for start, words := 0, 0; start < len(text) && words < mostWords; start++ {
		end, numeric := start, false
		for ; end < len(text) && !endsWord[text[end]]; end++ {
			numeric = numeric || isDigit(text[end])
		}
		if word := text[start:end]; word != "" && !numeric {
			if isMethod(word) {
				break // what follows is a client's text
			}
			// Monolog writes its channel first, as in production.ERROR.
			name, labelled := strings.CutPrefix(word[strings.LastIndexByte(word, '.')+1:], "level=")
			if level := levelNamed(name); level != Unlabelled && (labelled || isUpper(name) || (name == word && (depth > 0 || !prose))) {
				return level
			}
			words, prose = words+1, prose || depth == 0
		}
		if start = end; end < len(text) {
			switch text[end] {
			case '[', '<':
				depth++
			case ']', '>':
				depth = max(depth-1, 0)
			}
		}
	}
	return Unlabelled
}

var endsWord = [256]bool{' ': true, '\t': true, '|': true, '[': true, ']': true, '(': true, ')': true, '<': true, '>': true, ':': true, '/': true, '"': true}

// klogLevel reads a header such as "E0101 10:00:00.000000".
func klogLevel(text string) Level {
	if len(text) < 9 || text[5] != ' ' || text[8] != ':' || !isDigit(text[1]) {
		return Unlabelled
	}
	switch text[0] {
	case 'E', 'F':
		return Error
	case 'W':
		return Warning
	case 'I':
		return Routine
	}
	return Unlabelled
}

// accessStatus returns the status in an access log's line: the first number from 100 to 599 after
// the method, as Apache, nginx, Envoy and morgan write it, or Gin's second column.
func accessStatus(text string) (status string, isRequest bool) {
	if strings.HasPrefix(text, "[GIN] ") {
		_, columns, _ := strings.Cut(text, "|")
		status, _, _ = strings.Cut(strings.TrimSpace(columns), " ")
		return status, isStatus(status)
	}
	const mostWordsBefore, mostWordsAfter = 12, 6
	left := mostWordsBefore
	for word := range strings.SplitSeq(text, " ") {
		switch left--; {
		case left < 0 || (isRequest && isErrorWord(word)):
			return "", false
		case isRequest && isStatus(word):
			return word, true
		case !isRequest && isMethod(strings.TrimPrefix(word, `"`)):
			isRequest, left = true, mostWordsAfter
		}
	}
	return "", false
}

func isMethod(word string) bool {
	switch word {
	case "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS":
		return true
	}
	return false
}

func isStatus(word string) bool {
	return len(word) == 3 && word[0] >= '1' && word[0] <= '5' && isDigit(word[1]) && isDigit(word[2])
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isUpper(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r < 'A' || r > 'Z' })
}

func isErrorWord(word string) bool {
	return slices.Contains([]string{"failed", "error", "panic", "exception"}, strings.TrimSuffix(word, ":"))
}

var (
	errorWord = regexp.MustCompile(`(?i)(^|[\s\[(])(error|exception|panic|panicked|fatal|failed|failure|segmentation fault)([\s:\],.)]|$)`)
	errorType = regexp.MustCompile(`[a-zA-Z](Error|Exception)\b`)
	// noErrors matches the words of a report that nothing went wrong.
	noErrors = regexp.MustCompile(`(?i)\b(0|no|without) (error|exception|failed|failure)\b|\b(error|failed|failure): (0|none|null|nil|<nil>|false)($|[\s,;)])`)
)

// soundsLikeError judges a line that has no level by its words.
func soundsLikeError(text string) bool {
	// Most lines have none of these, and the expressions are slow.
	text = text[:min(len(text), 1024)]
	lower := strings.ToLower(text)
	if !slices.ContainsFunc([]string{"error", "exception", "panic", "fatal", "fail", "fault"}, func(word string) bool { return strings.Contains(lower, word) }) {
		return false
	}
	text = noErrors.ReplaceAllString(text, " ")
	return errorWord.MatchString(text) || errorType.MatchString(text)
}
