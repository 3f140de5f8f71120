package logs

import (
	"encoding/base64"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A shape is an error's text without the parts that vary. Each remaining word is stored as a short
// hash, so that the state, which goes into the workflow's history, holds no word of a log.
type shape string

const (
	digits    = "0123456789"
	wordBytes = 3
	// mostWords is how many words of an error tell its kind.
	mostWords = 32
	anyWord   = "***"
	// otherKinds stands for all the kinds for which there was no room.
	otherKinds shape = "..."
)

var (
	quoted   = regexp.MustCompile(`(^|[\s=:(\[])('[^'\s]{0,80}'|"[^"\s]{0,80}")`)
	calendar = strings.Fields("Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec AM PM")
)

// shapeOf drops ids, numbers, times, addresses, paths and quoted names.
func shapeOf(text string) shape {
	text = quoted.ReplaceAllString(text[:min(len(text), 1024)], "$1")
	var hashes []byte
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=,;()[]{}<>"'|`, r) }) {
		if word = strings.Trim(word, ":.-"); varies(word) {
			continue
		}
		sum := crc32.ChecksumIEEE([]byte(word))
		hashes = append(hashes, base64.RawURLEncoding.EncodeToString([]byte{byte(sum), byte(sum >> 8), byte(sum >> 16)})[:wordBytes]...)
		if len(hashes) == mostWords*wordBytes {
			break
		}
	}
	return shape(hashes)
}

func varies(word string) bool {
	const shortestHexID = 6
	return word == "" || strings.ContainsAny(word, digits+"@/") || slices.Contains(calendar, word) ||
		(len(word) >= shortestHexID && strings.Trim(word, "abcdefABCDEF-") == "")
}

func (s shape) word(i int) string { return string(s[i*wordBytes : (i+1)*wordBytes]) }

func (s shape) words() int { return len(s) / wordBytes }

// covers reports whether the other shape has all the words that this one fixes.
func (s shape) covers(other shape) bool {
	if len(s) != len(other) {
		return false
	}
	for i := range s.words() {
		if s.word(i) != anyWord && s.word(i) != other.word(i) {
			return false
		}
	}
	return true
}

// generalise looks for known shapes that differ from this one in the same few words, as
// "no user alice" and "no user bob" do. If there are enough of them, those words are names that
// vary, and it returns a shape that covers them all. Two or three such shapes stay apart, since
// "cannot reach redis" is not "cannot reach postgres".
func (s shape) generalise(known []shape) (shape, bool) {
	const leastVariants, mostDiffering = 4, 3
	variants := map[shape]int{}
	general := make([]byte, len(s))
	for _, other := range known {
		if len(other) != len(s) {
			continue
		}
		differing := 0
		copy(general, s)
		for i := range s.words() {
			if s.word(i) != other.word(i) {
				differing++
				copy(general[i*wordBytes:], anyWord)
			}
		}
		if differing > mostDiffering || differing*3 > s.words() {
			continue
		}
		if variants[shape(general)]++; variants[shape(general)] >= leastVariants {
			return shape(general), true
		}
	}
	return s, false
}
