package traffic

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestBetaBinomialTail(t *testing.T) {
	require.InDelta(t, 3.0/11, betaBinomialTail(tally{8, 10}, 0.5, 1.0/12), 1e-9, "a uniform share makes all counts equally likely")
	binomial := distuv.Binomial{N: 5000, P: 0.01}
	require.InEpsilon(t, binomial.Survival(74), betaBinomialTail(tally{75, 5000}, 0.01, 1e-12), 0.02, "a known share is a binomial's")
}

func TestHistogramsOfPodsWithOtherBounds(t *testing.T) {
	h := Reading{Buckets: []Bucket{{"a", 0.1, 50}, {"a", math.Inf(1), 60}, {"b", 0.2, 40}, {"b", math.Inf(1), 40}}}.histogram()
	require.Equal(t, tally{10, 100}, h.slower(0.2))
	require.InDelta(t, 0.15, h.quantile(0.7), 1e-9)
	require.True(t, math.IsInf(h.quantile(0.95), 1))
}

func TestPodPatterns(t *testing.T) {
	require.Equal(t, `web\.a-(1x|2y)`, anyOf([]string{"web.a-1x", "web.a-2y"}))
	require.Empty(t, anyOf(nil))
}
