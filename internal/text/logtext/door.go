// Package logtext is the one door by which the text of a pod's log leaves its reader. A reader returns
// Raw text, which cannot be printed or stored. Only a Door turns that into Masked text, for a
// measurement, or into a Shape, for a message.
package logtext

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/assay/assay/internal/text/logline"
	"github.com/assay/assay/internal/text/plaintext"
)

// Raw is a piece of a log as it was written.
type Raw struct {
	// text is behind a pointer, so that printing a struct that holds a Raw shows only an address.
	text *string
}

// New wraps a piece of a log.
func New(text string) Raw { return Raw{&text} }

// Start copies the start of a text. It cuts between words, since half a Secret would not be recognised.
func Start(text string, limit int) Raw {
	if len(text) > limit {
		text = text[:max(strings.LastIndexAny(text[:limit], " \t\n,"), 0)] + "…"
	}
	return New(strings.Clone(text))
}

func (r Raw) get() string {
	if r.text == nil {
		return ""
	}
	return *r.text
}

// Len is the text's length in bytes.
func (r Raw) Len() int { return len(r.get()) }

// IsBlank reports whether there is nothing but white space.
func (r Raw) IsBlank() bool { return strings.TrimSpace(r.get()) == "" }

// Format keeps the text out of errors and logs.
func (Raw) Format(out fmt.State, _ rune) { _, _ = io.WriteString(out, "[log text]") }

// stored is text that has passed a Door. It can be stored as JSON and read back.
type stored struct{ text string }

func (s stored) String() string { return s.text }

// IsZero reports whether there is no text.
func (s stored) IsZero() bool { return s.text == "" }

// MarshalText returns the text.
func (s stored) MarshalText() ([]byte, error) { return []byte(s.text), nil }

// UnmarshalText reads back what MarshalText wrote.
func (s *stored) UnmarshalText(text []byte) error {
	s.text = string(text)
	return nil
}

// Masked is log text without its pod's Secrets and without credentials of a known form. No list of
// those is whole, so it goes only into a measurement and onto its page.
type Masked struct{ stored }

// Cut shortens the text to at most limit bytes.
func (m Masked) Cut(limit int) Masked { return Masked{stored{plaintext.Cut(m.text, limit)}} }

// Shape is a masked line with whatever varies left out. It may go into a message, and so into a
// Rollout, an Event, a webhook and assay's log.
type Shape struct{ stored }

// Door lets the text of one pod's log out.
type Door struct{ scrub func(string) string }

// NewDoor takes the function that removes the pod's Secrets and the run's.
func NewDoor(scrub func(string) string) Door { return Door{scrub} }

// How long a quoted line, a shape and an excerpt may be.
const lineBytes, shapeBytes, excerptBytes = 400, 200, 4 << 10

func (d Door) mask(raw Raw) string {
	// Colours can part a Secret from its name, or be part of one.
	return maskCredentials(d.scrub(plaintext.Uncoloured(d.scrub(raw.get()))))
}

// Line quotes a text on one line, with personal data masked too.
func (d Door) Line(raw Raw) Masked { return lineOf(d.mask(raw)) }

func lineOf(masked string) Masked {
	return Masked{stored{plaintext.Cut(plaintext.Line(maskPersonalData(masked)), lineBytes)}}
}

// Excerpt quotes at most 4 KiB of a text such as a stack trace, with personal data masked too.
func (d Door) Excerpt(raw Raw) Masked { return excerptOf(strings.Split(d.mask(raw), "\n")) }

// Shape returns the words of a message that do not vary. If given, recurs is asked about each of those.
func (d Door) Shape(message Raw, recurs func(word string) bool) Shape {
	return shapeOf(d.mask(message), recurs)
}

func shapeOf(masked string, recurs func(word string) bool) Shape {
	const gap = "…"
	var words []string
	for word, fixed := range logline.Words(masked) {
		if fixed && (recurs == nil || recurs(word)) {
			words = append(words, word)
		} else if len(words) > 0 && words[len(words)-1] != gap {
			words = append(words, gap)
		}
	}
	return Shape{stored{plaintext.Cut(plaintext.Clean(strings.Join(words, " ")), shapeBytes)}}
}

// Whole returns all of a Job's log. Addresses and numbers stay, since they are what a test reports.
func (d Door) Whole(raw Raw) Masked { return Masked{stored{d.mask(raw)}} }

// Tail returns the last lines of a Job's log, as text that is safe to print.
func (d Door) Tail(raw Raw) Masked {
	const mostLines, mostBytes, ellipsis = 30, 2 << 10, "…"
	lines := strings.Split(strings.TrimRightFunc(d.mask(raw), unicode.IsSpace), "\n")
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, strings.Join(lines[max(len(lines)-mostLines, 0):], "\n"))
	if len(text) > mostBytes {
		text = ellipsis + strings.ToValidUTF8(text[len(text)-mostBytes+len(ellipsis):], "")
	}
	return Masked{stored{text}}
}
