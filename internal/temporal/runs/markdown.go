package runs

import (
	"regexp"
	"strings"
)

// typeset is what a renderer turns into a link, a dash, an ellipsis, a fraction or a list.
var typeset = regexp.MustCompile(`(?i)www\.|--|\.\.|\. |[0-9]/[0-9]|^-| - `)

// Literal makes a text show as itself, on one line, in Markdown: inline or in a table's cell.
func Literal(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if isPlain(text) {
		return text
	}
	// Only a code span also stops a bare URL from becoming a link.
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	// A table reads its bars before it reads code spans, and a backslash can undo their escape.
	return fence + " " + strings.ReplaceAll(text, "|", "¦") + " " + fence
}

func isPlain(text string) bool {
	return !typeset.MatchString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9')
		return !alphanumeric && !strings.ContainsRune(" -./,", r)
	})
}
