package compare

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// watched is a comparison in the background, with one pod on each side.
type watched struct {
	*comparison
	random *rand.Rand
	passed bool
}

// serve looks after each side has served so many requests, of which the baseline fails 1%.
func (w *watched) serve(requests int, canaryErrors float64) Verdict {
	for side, rate := range []float64{canaryErrors, 0.01} {
		for range requests {
			if w.counters[2*side+1]++; w.random.Float64() < rate {
				w.counters[2*side]++
			}
		}
	}
	samples := reply(w.counters[0], w.counters[1], w.counters[2], w.counters[3])
	w.look(samples...)
	if w.passed = w.passed || w.last.Verdict == Within; w.passed {
		var err error
		w.last, err = Watch(w.config, w.last, samples, w.budget)
		require.NoError(w, err)
	}
	return w.last.Verdict
}

func passedComparison(t *testing.T, seed uint64) *watched {
	w := &watched{comparison: newComparison(t, sides), random: rand.New(rand.NewPCG(seed, 7))}
	for range 100 {
		if w.serve(2000, 0.005) == Within {
			return w
		}
	}
	require.FailNow(t, "a better canary did not pass")
	return nil
}

func TestGoodMinutesDoNotDiluteALateFault(t *testing.T) {
	for seed := range uint64(10) {
		for _, requests := range []int{30, 1000} {
			w := passedComparison(t, seed)
			for range 30 {
				w.serve(requests, 0.01)
			}
			require.NotEqual(t, Within, w.serve(requests, 0.5), "the first bad look must close the hold: %s", w.last.Message)
			looks := 1
			for ; looks < 20 && w.last.Verdict == Undecided; looks++ {
				w.serve(requests, 0.5)
			}
			assert.Equal(t, Worse, w.last.Verdict, "seed %d, %d requests, after %d looks: %s", seed, requests, looks, w.last.Message)
		}
	}
}

func TestAnEqualCanaryStaysWithinAfterItsPass(t *testing.T) {
	looks, held := 0, 0
	for seed := range uint64(10) {
		for _, requests := range []int{30, 1000} {
			w := passedComparison(t, seed)
			for range 60 {
				verdict := w.serve(requests, 0.01)
				require.NotEqual(t, Worse, verdict, w.last.Message)
				if looks++; verdict == Undecided {
					held++
				}
			}
		}
	}
	assert.Less(t, held, looks/20)
}

func TestAPassStandsOnceTheBaselineHasNoRequests(t *testing.T) {
	w := passedComparison(t, 1)
	samples := reply(w.counters[0], w.counters[1]+1000, w.counters[2], w.counters[3])
	look, err := Watch(w.config, w.look(samples...), samples, w.budget)
	require.NoError(t, err)
	assert.Equal(t, Within, look.Verdict)
	assert.Contains(t, look.Message, "no new requests")
}
