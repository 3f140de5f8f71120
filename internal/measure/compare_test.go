package measure

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/measure/providers"
)

// comparedRun drives one comparison of two flawless versions that each serve a request a second.
type comparedRun struct {
	*testing.T
	*run.Run
	measurer *Measurer
	now      time.Time
	down     atomic.Bool
}

func newComparedRun(t *testing.T, count int) *comparedRun {
	c := &comparedRun{T: t, now: time.Unix(1_000_000, 0)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		seconds, _ := strconv.ParseFloat(r.FormValue("time"), 64)
		const series = `{"metric":{%q:%q},"value":[0,"%f"]}`
		_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[`+series+`,`+series+`]}}`,
			compare.CounterLabel, compare.CanaryTotal, seconds, compare.CounterLabel, compare.BaselineTotal, seconds)
	}))
	t.Cleanup(server.Close)
	var spec v1alpha1.AnalysisRunSpec
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"metrics": [{"name": "errors", "interval": "100s", "count": %d, "provider": {"plugin": {"assay/compare": {
		"prometheus": {"address": %q}, "canary": {"bad": "a", "total": "b"}, "baseline": {"bad": "c", "total": "d"}}}}}]}`, count, server.URL), &spec))
	plan, _, err := plan.New(spec, plan.Options{})
	require.NoError(t, err)
	client, err := providers.New(providers.Options{})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	c.Run, c.measurer = run.Resume(plan, v1alpha1.AnalysisRunStatus{}, c.now), New(client, 0)
	return c
}

// measure takes the next measurement twice, as a retried activity does, and records the second.
func (c *comparedRun) measure() (outcome run.Outcome) {
	decision := c.Step(c.now)
	if len(decision.Tasks) == 0 {
		c.now = decision.Wake
		decision = c.Step(c.now)
	}
	for range 2 {
		var err error
		outcome, err = c.measurer.Do(c.Context(), Input{Task: decision.Tasks[0], Now: c.now}, c.measurer.CallProvider)
		require.NoError(c, err)
	}
	c.Record(outcome, c.now)
	c.Step(c.now)
	return outcome
}

func TestAComparisonCountsOnceThroughRetriesAndErrors(t *testing.T) {
	c := newComparedRun(t, 60)
	start := c.now
	c.measure()
	c.measure()
	c.down.Store(true)
	require.Equal(t, v1alpha1.PhaseError, c.measure().Measurement.Phase)
	c.down.Store(false)
	value, _ := compare.ParseValue(c.measure().Measurement.Value)
	require.Equal(t, c.now.Sub(start).Seconds(), value.CanaryRequests)
}

func TestAComparisonThatLostItsCountsSaysSo(t *testing.T) {
	c := newComparedRun(t, 60)
	require.NotContains(t, c.measure().Measurement.Message, "starts again")
	c.measure()
	c.Run = run.Resume(*c.Plan(), c.Status(), c.now)
	require.Contains(t, c.measure().Measurement.Message, "the comparison starts again")
	value, _ := compare.ParseValue(c.measure().Measurement.Value)
	require.Equal(t, 100.0, value.CanaryRequests)
}

func TestAnUndecidedComparisonSaysWhatWouldDecideIt(t *testing.T) {
	for name, count := range map[string]int{"at its count": 6, "when terminated": 60} {
		t.Run(name, func(t *testing.T) {
			c := newComparedRun(t, count)
			for range 6 {
				require.True(t, run.Undecided(c.measure().Measurement))
			}
			c.Terminate(c.now)
			c.Step(c.now)
			require.Equal(t, v1alpha1.PhaseInconclusive, c.Status().Phase)
			require.Regexp(t, `about [56],\d00 more canary requests \(\d+ measurements at this rate\) would pass it`, c.Status().Message)
		})
	}
}
