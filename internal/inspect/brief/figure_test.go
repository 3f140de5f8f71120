package brief

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFigureStaysOnItsSideOfABound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		bound := float64(random.IntN(2000)-1000) * math.Pow10(random.IntN(30)-15)
		number := bound * (1 + random.NormFloat64()*math.Pow10(-random.IntN(18)))
		shown, err := strconv.ParseFloat(Figure(number, bound), 64)
		require.NoError(t, err)
		require.Equal(t, cmp.Compare(number, bound), cmp.Compare(shown, bound), "%v against %v", number, bound)
	}
	require.Equal(t, "0.3333", Figure(1.0/3, 0.5), "digits that tell nothing are left out")
}
