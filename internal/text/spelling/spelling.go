// Package spelling finds the known name that a mistyped one was meant to be.
package spelling

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name closest to word, or "" if none is near it. Case is ignored.
func Nearest(word string, known []string) string {
	// No name worth suggesting is longer, and the distance costs the product of the lengths.
	word = strings.ToLower(word[:min(len(word), 256)])
	nearest, least := "", 0
	for _, name := range known {
		lower := strings.ToLower(name)
		if distance := levenshtein.ComputeDistance(word, lower); isNear(word, lower, distance) && (nearest == "" || distance < least) {
			nearest, least = name, distance
		}
	}
	return nearest
}

// isNear reports whether someone who wrote one word may have meant the other.
func isNear(a, b string, distance int) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	switch {
	case 3*distance <= len(b):
		return true
	case len(a) < 3:
		return false
	case distance <= 2 && a[0] == b[0]:
		return true // two swapped letters are much of a short word
	default:
		return strings.Contains(b, a) // a part left out or added, as in service for service-name
	}
}

// IsSlip reports whether a word is so close to a known one that it must be a typing mistake.
func IsSlip(word, known string) bool {
	return known != "" && len(word) <= 2*len(known) && levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(known)) <= 2
}

// Suggest returns a clause that offers the nearest known name, to end an error message with. It
// is empty if no name is near.
func Suggest(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("; the nearest is %q", nearest)
	}
	return ""
}
