package manifest

import "strings"

// These limits bound the memory that reading one file takes.
const (
	// MaxFile is the most bytes that a file may hold, and that its aliases may add.
	MaxFile = 16 << 20
	// maxEntries is the most list items and map entries in a file. Each takes some hundred bytes of
	// memory, however short its text.
	maxEntries = 1_000_000
	// maxObjects is the most objects of our kinds in a file.
	maxObjects = 100_000
	// maxObjectWeight is the most that one of them may weigh: about 250,000 keys and values, or 8 MiB
	// of text. Decoding takes several times the memory of parsing, and a cluster takes far less.
	maxObjectWeight = 8 << 20
	maxDepth        = 200
	// maxFieldPath is the longest path, such as spec.metrics[0].count, whose line is remembered. A
	// longer one has the line of the field around it.
	maxFieldPath = 256
)

// countEntries estimates a file's list items and map entries from the characters that introduce
// them. It does not parse, because the parser builds a whole document before it returns. So it also
// counts such characters inside strings.
func countEntries(text []byte) (count int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{', '?':
			count++
		case '-', ':':
			// Some line breaks are not ASCII. After a quoted key, a colon needs no space.
			spaced := i+1 < len(text) && (text[i+1] <= ' ' || text[i+1] >= 0x80)
			if spaced || c == ':' && i > 0 && strings.IndexByte(`"']} `, text[i-1]) >= 0 {
				count++
			}
		}
	}
	return count
}
