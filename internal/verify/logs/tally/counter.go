// Package tally turns the stream of a container's log into counts for each second. What it keeps of
// the text is logtext.Raw, and none of its errors quotes any.
package tally

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/internal/text/logline"
	"github.com/assay/assay/internal/text/logtext"
)

// Second is what a container logged in one second.
type Second struct {
	// At is in Unix time.
	At int64
	// Entries counts all entries, Routine those that are neither errors nor warnings, and Work those
	// that are not about a probe.
	Entries, Routine, Work int32
	// Activities are the kinds of its first routine entries that are not about a probe.
	Activities Activities
	Events     []Event
}

// Event counts the entries of one sighting in a second.
type Event struct {
	*Sighting
	Count int
}

// Sighting is a kind of error or warning, or a fatal pattern, with the first entry that showed it. It never changes.
type Sighting struct {
	Class
	// Trace says that the entry has a stack trace, and Transient that it speaks of something that may soon be back.
	Trace, Transient bool
	// Message, Summary and Text are the entry's, if they were asked for. Text is kept while there is room.
	Message, Summary, Text logtext.Raw
}

// Class is what tells sightings apart.
type Class struct {
	Kind    Kind
	Warning bool
	// Fatal is the pattern that matched, if one did.
	Fatal string
}

// Followed is what has been counted of a log that is being followed.
type Followed struct {
	// Seconds are whole. Open is the first second that is not.
	Seconds []Second
	Open    int64
	// Live says that the stream is still open, and Idle that it has nothing more to give just now.
	Live, Idle bool
}

// Options say what a Counter looks for.
type Options struct {
	Ignore, Fatal []*regexp.Regexp
	// Quote keeps an entry of each sighting.
	Quote bool
}

// The bounds of the sightings in one Counter, until it is trimmed.
const (
	mostSightings              = 200
	lineBytes, textBytes       = 1 << 10, 8 << 10
	roomyQuotes, shortestQuote = 48 << 10, 128
)

// Counter counts the lines of one log.
type Counter struct {
	// Seconds are those that had an entry, the oldest first.
	Seconds []Second

	options   Options
	entries   logline.Assembler
	sightings map[Class]*Sighting
	quoted    int
	// fatal is a pattern that matched a part of the open entry that is not kept.
	fatal *regexp.Regexp
	// earliest is the first second that can still get an entry. Lines of stdout and stderr can be a little out of order.
	earliest int64
	bytes    int
}

// NewCounter returns an empty Counter.
func NewCounter(options Options) *Counter {
	c := &Counter{options: options, sightings: map[Class]*Sighting{}}
	c.entries.Emit = c.count
	return c
}

func (c *Counter) addLine(at time.Time, text string) {
	if !c.entries.Add(at, text) {
		c.addUnkept(text)
	}
}

// addUnkept takes a part of the open entry that is only searched for the fatal patterns.
func (c *Counter) addUnkept(text string) {
	if c.fatal == nil {
		c.fatal = firstMatch(c.options.Fatal, text)
	}
}

// Open returns the first second that can still change while lines are coming.
func (c *Counter) Open() int64 {
	if open := c.entries.Open(); open != nil {
		return max(open.At.Unix(), c.earliest)
	}
	return c.earliest
}

// Close counts the last entry, and ends its second. A line that still comes counts for the next.
func (c *Counter) Close() {
	if c.entries.Flush(); len(c.Seconds) > 0 {
		c.earliest = c.Seconds[len(c.Seconds)-1].At + 1
	}
}

// Bytes is about how much memory the seconds and their sightings take.
func (c *Counter) Bytes() int { return c.bytes }

// Trim drops the seconds up to and with this one.
func (c *Counter) Trim(through int64) {
	c.Seconds = slices.Clone(After(c.Seconds, through))
	c.sightings, c.quoted, c.bytes = map[Class]*Sighting{}, 0, 0
	counted := map[*Sighting]bool{}
	for _, second := range c.Seconds {
		c.bytes += secondBytes + eventBytes*len(second.Events)
		for _, event := range second.Events {
			if !counted[event.Sighting] {
				counted[event.Sighting] = true
				c.keep(event.Sighting)
			}
		}
	}
}

// After returns the seconds that come after one.
func After(seconds []Second, after int64) []Second {
	i, _ := slices.BinarySearchFunc(seconds, after+1, func(s Second, at int64) int { return int(s.At - at) })
	return seconds[i:]
}

// Before returns the seconds that come before one.
func Before(seconds []Second, before int64) []Second {
	return seconds[:len(seconds)-len(After(seconds, before-1))]
}

const secondBytes, eventBytes, sightingBytes = 80, 24, 300

func (c *Counter) keep(s *Sighting) {
	size := s.Message.Len() + s.Summary.Len() + s.Text.Len()
	c.sightings[s.Class], c.quoted, c.bytes = s, c.quoted+size, c.bytes+size+sightingBytes
}

func (c *Counter) count(e *logline.Entry) {
	if c.earliest = max(c.earliest, e.At.Unix()); len(c.Seconds) == 0 || c.Seconds[len(c.Seconds)-1].At != c.earliest {
		c.Seconds, c.bytes = append(c.Seconds, Second{At: c.earliest}), c.bytes+secondBytes
	}
	second := &c.Seconds[len(c.Seconds)-1]
	work := !isProbe(e.Head())
	if second.Entries++; work {
		second.Work++
	}
	class, counts := c.classOf(e)
	if !counts {
		if e.Level == logline.Routine {
			if second.Routine++; work && second.Routine <= sampledPerSecond {
				second.Activities.add(e.Message())
			}
		}
		return
	}
	if c.sightings[class] == nil && class.Fatal == "" && len(c.sightings) >= mostSightings {
		class.Kind = OtherKinds
	}
	if c.sightings[class] == nil {
		c.keep(c.sight(class, e))
	}
	i := slices.IndexFunc(second.Events, func(event Event) bool { return event.Sighting == c.sightings[class] })
	if i < 0 {
		i, second.Events, c.bytes = len(second.Events), append(second.Events, Event{Sighting: c.sightings[class]}), c.bytes+eventBytes
	}
	second.Events[i].Count++
}

// classOf reports false for an entry that says nothing against its pod.
func (c *Counter) classOf(e *logline.Entry) (Class, bool) {
	fatal := c.fatal
	if c.fatal = nil; fatal == nil && len(c.options.Fatal) > 0 {
		fatal = firstMatch(c.options.Fatal, e.Text())
	}
	switch {
	case fatal == nil && e.Level == logline.Routine, len(c.options.Ignore) > 0 && firstMatch(c.options.Ignore, e.Text()) != nil:
		return Class{}, false
	case fatal != nil:
		return Class{Fatal: fatal.String()}, true
	}
	message, warning := e.Message(), e.Level == logline.Warning
	if warning && (strings.Contains(message, "eprecat") || strings.Contains(message, "DEPRECAT")) {
		return Class{}, false
	}
	return Class{Kind: kindOf(message), Warning: warning}, true
}

var transient = regexp.MustCompile(`(?i)retry|again|refused|time[d ]*out|deadline|waiting|not ready|not yet|unavailable|unreachable|reset by|no such host|\bEOF\b|connect|\breach`)

func (c *Counter) sight(class Class, e *logline.Entry) *Sighting {
	s := &Sighting{Class: class, Trace: e.Trace && class.Kind != OtherKinds}
	if !c.options.Quote {
		return s
	}
	message, limit := e.Message(), shortestQuote
	if c.quoted < roomyQuotes || class.Fatal != "" {
		if limit = lineBytes; e.Trace || e.Lines > 1 {
			s.Text = logtext.Start(e.Text(), textBytes)
		}
	}
	s.Message, s.Summary = logtext.Start(message, limit), logtext.Start(e.Summary(), limit)
	s.Transient = transient.MatchString(message[:min(len(message), lineBytes)])
	return s
}

func firstMatch(patterns []*regexp.Regexp, text string) *regexp.Regexp {
	for _, pattern := range patterns {
		if pattern.MatchString(text) {
			return pattern
		}
	}
	return nil
}

// isProbe recognises the line for a health check or a scrape, which a pod that does no work logs too.
func isProbe(text string) bool {
	for {
		before, path, found := strings.Cut(text, "/")
		if !found {
			return false
		}
		end := 0
		for end < len(path) && path[end] >= 'a' && path[end] <= 'z' {
			end++
		}
		switch path[:end] {
		case "health", "healthz", "healthcheck", "ready", "readyz", "readiness", "live", "livez", "liveness", "ping", "metrics", "prometheus":
			if end == len(path) || path[end] == ' ' || path[end] == '"' {
				return true
			}
		}
		if text = path; strings.HasSuffix(before, "kube-probe") {
			return true
		}
	}
}
