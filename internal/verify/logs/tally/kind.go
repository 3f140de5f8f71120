package tally

import (
	"encoding/base64"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/text/logline"
)

// A Kind is an error's or a warning's words without those that vary. Each word is stored as a short
// hash, so that a watcher's memory, which goes into the workflow's history, holds none of them.
type Kind string

const (
	wordBytes = 3
	// mostWords is how many words of an error tell its kind.
	mostWords = 32
	anyWord   = "***"
	// OtherKinds stands for all the kinds for which there was no room.
	OtherKinds Kind = "..."
)

func kindOf(message string) Kind {
	hashes := make([]byte, 0, mostWords*wordBytes)
	for word, fixed := range logline.Words(message) {
		if fixed && len(hashes) < mostWords*wordBytes {
			hash := hashOf(word)
			hashes = append(hashes, hash[:wordBytes]...)
		}
	}
	return Kind(hashes)
}

func hashOf(word string) (hash [4]byte) {
	sum := crc32.ChecksumIEEE([]byte(strings.Trim(word, ":.-")))
	base64.RawURLEncoding.Encode(hash[:], []byte{byte(sum), byte(sum >> 8), byte(sum >> 16)})
	return hash
}

// ID names the kind in a few characters, which are the same in every release.
func (k Kind) ID() string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(k))), 36) }

func (k Kind) word(i int) string { return string(k[i*wordBytes : (i+1)*wordBytes]) }

func (k Kind) words() int { return len(k) / wordBytes }

// Has reports whether every entry of the kind has the word.
func (k Kind) Has(word string) bool {
	hash := hashOf(word)
	for i := range k.words() {
		if k.word(i) == string(hash[:wordBytes]) {
			return true
		}
	}
	return false
}

// Covers reports whether the other kind has all the words that this one fixes.
func (k Kind) Covers(other Kind) bool {
	if len(k) != len(other) {
		return false
	}
	for i := range k.words() {
		if k.word(i) != anyWord && k.word(i) != other.word(i) {
			return false
		}
	}
	return true
}

// Generalise looks for known kinds that differ from this one in the same few words, as
// "no user alice" and "no user bob" do. If there are enough of them, those words are names that
// vary, and it returns a kind that covers them all. Two or three such kinds stay apart, since
// "cannot reach redis" is not "cannot reach postgres".
func (k Kind) Generalise(known []Kind) (Kind, bool) {
	const leastVariants, mostDiffering = 4, 3
	variants := map[Kind]int{}
	general := make([]byte, len(k))
	for _, other := range known {
		if len(other) != len(k) {
			continue
		}
		differing := 0
		copy(general, k)
		for i := range k.words() {
			if k.word(i) != other.word(i) {
				differing++
				copy(general[i*wordBytes:], anyWord)
			}
		}
		if differing > mostDiffering || differing*3 > k.words() {
			continue
		}
		if variants[Kind(general)]++; variants[Kind(general)] >= leastVariants {
			return Kind(general), true
		}
	}
	return k, false
}
