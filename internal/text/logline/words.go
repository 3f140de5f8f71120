package logline

import (
	"cmp"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Words yields the words of a message, each with whether it is the same every time. Those that vary
// are ids, numbers, times, addresses, paths, quoted text, values after =, and random letters.
func Words(message string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		const mostBytes = 2 << 10
		text, previous, isValue, inMessage := message, "", false, false
		for len(text) > 0 && len(message)-len(text) < mostBytes {
			var word string
			escaped := strings.HasSuffix(message[:len(message)-len(text)], `\`)
			switch c := text[0]; {
			case c == '"' && !escaped && (inMessage || holdsMessage(previous)):
				text, previous, isValue, inMessage = text[1:], "", false, !inMessage
				continue
			case c == '"' || c == '\'' || c == '`':
				word, text = cutQuoted(text, escaped)
				isValue = true
			case partsWords[c]:
				text, isValue = text[1:], (isValue && c != ' ') || (c == '=' && !holdsMessage(previous))
				continue
			default:
				end := 1
				for end < len(text) && !partsWords[text[end]] && text[end] != '"' {
					end++
				}
				word, text = text[:end], text[end:]
			}
			// A word with two apostrophes is quoted, as Python's b'text' is.
			bare := strings.Trim(word, ":.-!?'`")
			if bare != "" && !yield(word, !isValue && isPlain(bare) && strings.Count(word, "'") < 2) {
				return
			}
			previous, isValue = cmp.Or(bare, previous), false
		}
	}
}

// cutQuoted returns what is between the quote that a text starts with and its partner. A double
// quote with no partner was cut, and runs to the end.
func cutQuoted(text string, escaped bool) (quoted, rest string) {
	for end := 1; end < len(text); end++ {
		if text[end] == text[0] && (escaped || text[end-1] != '\\') {
			return text[1:end], text[end+1:]
		}
	}
	if text[0] == '"' {
		return text[1:], ""
	}
	return "", text[1:]
}

var partsWords = [256]bool{' ': true, '\t': true, '\n': true, '\r': true, '=': true, ',': true, ';': true, '|': true,
	'(': true, ')': true, '[': true, ']': true, '{': true, '}': true, '<': true, '>': true}

// holdsMessage reports whether the value of a key is an error's own words, as in err="no route".
func holdsMessage(key string) bool {
	switch key {
	case "err", "error", "msg", "message", "reason", "cause":
		return true
	}
	return false
}

// isPlain reports whether a word reads as language or as a name in code, such as java.io.IOException.
func isPlain(word string) bool {
	const shortestHexID, longestPart = 6, 24
	if isCalendar(word) || (len(word) >= shortestHexID && strings.Trim(word, "abcdefABCDEF-") == "") || !utf8.ValidString(word) {
		return false
	}
	letters, humps, part, lower := 0, 0, 0, false
	for _, r := range word {
		switch {
		case strings.ContainsRune(`._-:$'\`, r):
			part, lower = 0, false
		case !unicode.IsLetter(r):
			return false
		case lower && unicode.IsUpper(r):
			letters, humps, part, lower = letters+1, humps+1, 1, false
		default:
			letters, part, lower = letters+1, part+1, unicode.IsLower(r)
		}
		if part > longestPart {
			return false
		}
	}
	// Random letters change case far more often than words that are joined together.
	return letters > 0 && (humps < 2 || letters > 5*humps)
}

func isCalendar(word string) bool {
	switch word {
	case "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "AM", "PM",
		"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec":
		return true
	}
	return false
}
