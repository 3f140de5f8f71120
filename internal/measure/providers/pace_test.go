package providers

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
)

func TestPacerWaitsBrieflyAndSpreadsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fast, began := newPacer(10), time.Now()
		for range 5 {
			require.NoError(t, fast.admit(t.Context(), "a"))
		}
		assert.InDelta(t, 400*time.Millisecond, time.Since(began), float64(time.Millisecond))

		slow := newPacer(0.5)
		require.NoError(t, slow.admit(t.Context(), "a"))
		require.NoError(t, slow.admit(t.Context(), "b"), "each host has its own limit")
		for _, want := range []time.Duration{2 * time.Second, 4 * time.Second, 6 * time.Second} {
			assert.Equal(t, &RetryAfterError{After: want, Paced: true}, slow.admit(t.Context(), "A"))
		}
		for range 3 {
			time.Sleep(2 * time.Second)
			assert.NoError(t, slow.admit(t.Context(), "a"), "each call gets in when it was told to return")
		}
	})
}

func TestRequestsOfOneMeasurementAreChargedToTheNext(t *testing.T) {
	client, backend := newClient(t, config.Providers{RateLimit: 0.001}), serve(t, answer{body: "1"})
	call, measurement := callOf(t, `web: {url: $URL}`, backend.URL, nil), Together(t.Context())
	for range 4 {
		_, err := client.Fetch(measurement, kindOf(t, call), call)
		require.NoError(t, err)
	}
	_, err := fetch(t, client, call)
	assert.True(t, retryOf(t, err).Paced)
	assert.Greater(t, retryOf(t, err).After, 3000*time.Second)
	assert.Len(t, backend.seen(), 4)
}
