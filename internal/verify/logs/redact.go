package logs

import (
	"regexp"

	"github.com/assay/assay/internal/text/plaintext"
)

// sensitive matches credentials and personal data that have a recognisable form.
var sensitive = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(://)[^/\s@]+@`), "$1*****@"},
	{regexp.MustCompile(`(?i)\b(bearer|basic) [\w.~+/=-]{8,}`), "$1 *****"},
	{regexp.MustCompile(`(?i)((?:password|passwd|pwd|secret|token|api[_-]?key|access[_-]?key|authorization|cookie|session[_-]?id)\\?["']?\s*[=:]\s*)(\\?"[^"]*"|'[^']*'|[^\s,;&]+)`), "$1*****"},
	{regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`), "*****"},
	{regexp.MustCompile(`[\w.+-]+(@|%40)[A-Za-z][\w-]*(\.[\w-]+)+`), "<email>"},
	{regexp.MustCompile(`\b(\d{1,3}\.){3}\d{1,3}\b`), "<address>"},
	{regexp.MustCompile(`(?i)\b([\da-f]{1,4}:){7}[\da-f]{1,4}\b|\b[\da-f]{4}(:[\da-f]{1,4})*::([\da-f]{1,4}:)*[\da-f]{1,4}\b`), "<address>"},
	{regexp.MustCompile(`\b(\d{4}[ -]){3}\d{4}\b|\b\d{3}-\d\d-\d{4}\b|(^|[^.\w])\+?\d{10,}\b`), "$2<number>"},
}

// Redact masks credentials, email and IP addresses, and long numbers in a piece of a log,
// and makes it safe to print. It cannot recognise a person's name.
func Redact(text string) string {
	for _, s := range sensitive {
		text = s.pattern.ReplaceAllString(text, s.replacement)
	}
	return plaintext.Clean(text)
}
