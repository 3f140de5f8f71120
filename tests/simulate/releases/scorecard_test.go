package releases

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// `make simulate` plays enough releases to hold each figure to its target. These few notice a signal that has stopped working.
func TestTheShippedTemplateTellsGoodFromBad(t *testing.T) {
	card, err := Score(Options{Seed: 1, Pair: 2, Services: regexp.MustCompile(""), Changes: regexp.MustCompile("")})
	require.NoError(t, err)
	const margin = 0.2
	require.Empty(t, card.Missed(margin), card.Details())
}
