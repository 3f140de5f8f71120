// Package plaintext makes text from users and backends short enough to store, and safe to print.
package plaintext

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// Cut shortens a text to at most limit bytes of valid UTF-8, and marks the cut.
func Cut(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	end := max(limit-len(ellipsis), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// OneLine replaces each stretch of white space with one space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// colourCodes match the terminal colours in a Job's log, which are better dropped than spelt out.
var colourCodes = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Uncoloured removes terminal colour codes.
func Uncoloured(text string) string { return colourCodes.ReplaceAllString(text, "") }

// Clean spells out what a terminal would obey, or would reorder text for. Line breaks stay.
func Clean(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(Uncoloured(text))
	var clean strings.Builder
	for _, r := range text {
		if r != '\n' && IsUnsafe(r) {
			clean.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

// IsUnsafe reports whether a terminal would obey the character, or reorder text for it.
func IsUnsafe(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xFFFE || r == 0xFFFF
}

// Line is Clean on one line.
func Line(text string) string { return Clean(OneLine(text)) }

// IsPrintableASCII reports whether the text may go in a gRPC header. Temporal's client sends
// workflow ids, task queues and namespaces there.
func IsPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
