package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// anchorName is cut from messages, because the "alias" may be a password that starts with a star.
	anchorName = regexp.MustCompile(` '.*' referenced$`)
)

// syntaxFixes pairs a part of each of the YAML library's messages with what to do about it.
var syntaxFixes = []struct{ part, fix string }{
	{"tab character", "indent with spaces"},
	{"cannot start any token", "indent with spaces, remove Markdown fences, and quote a value that starts with @, % or `"},
	{"mapping values are not allowed", `check the indentation, quote a value that holds ": ", and look above for a no-break space or a // comment`},
	{"UTF-", "save the file as UTF-8"},
	{"control characters", "remove them, and save the file as UTF-8"},
	{"unknown escape", `put the text in single quotes, or double the backslash`},
	{"Unicode character escape", "write the character itself"},
	{"end of stream", "close the quotes"},
	{"<document start>", "put a line of --- between documents"},
	{"unknown anchor", "define it above, or quote a value that starts with *"},
	{"", "check the indentation and the quotes, quote a value that starts with {{, and render a Helm chart first"},
}

func syntaxProblem(file string, text []byte, err error) Problem {
	// In JSON with a mistake, the YAML parser may stop earlier, at an escape that is valid there.
	if startsAsJSON(text) && strings.Contains(err.Error(), "escape") {
		if fault, ok := errors.AsType[*json.SyntaxError](jsonFault(text)); ok {
			line := 1 + bytes.Count(text[:min(fault.Offset, int64(len(text)))], []byte("\n"))
			return Problem{File: file, Line: line, Cause: fmt.Sprintf("not valid JSON: %v; check the commas, brackets and backslashes", fault)}
		}
	}
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, found := faultyLine(text, err)
	if !found {
		line, _ = strconv.Atoi(parts[1]) // 0 where the library names none
	}
	cause := anchorName.ReplaceAllString(parts[2], "")
	i := slices.IndexFunc(syntaxFixes, func(f struct{ part, fix string }) bool { return strings.Contains(cause, f.part) })
	return Problem{File: file, Line: line, Cause: fmt.Sprintf("not valid YAML: %s; %s", cause, syntaxFixes[i].fix)}
}

// faultyLine finds the line of a syntax error, as the shortest start of the text that has the same
// error. The library names only the start of the block around it, or no line at all.
func faultyLine(text []byte, failure error) (line int, found bool) {
	const worthSearching = 1 << 20
	if len(text) > worthSearching {
		return 0, false
	}
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line = sort.Search(len(ends), func(lines int) bool {
		// Without the spaces, a broken character at the end would be reported as cut short.
		decoder := yaml.NewDecoder(io.MultiReader(bytes.NewReader(text[:ends[lines]]), strings.NewReader("   ")))
		for {
			if err := decoder.Decode(&yaml.Node{}); err != nil {
				return err.Error() == failure.Error()
			}
		}
	})
	return line, line < len(ends)
}
