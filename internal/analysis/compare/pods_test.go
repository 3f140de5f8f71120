package compare

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fail looks until there is a verdict, with each pod failing so many of 1,000 requests a look.
// The label names the pods, unless it is "track", or "proxy" for one pod in front of both sides.
func (c *comparison) fail(label string, canary, baseline []float64) Result {
	c.Helper()
	for look := 1.0; look <= 40 && c.last.Verdict == Undecided; look++ {
		var samples []Sample
		add := func(part, total Counter, pods []float64) {
			for i, bad := range pods {
				for counter, value := range map[Counter]float64{part: bad, total: 1000} {
					labels := map[string]string{CounterLabel: string(counter), label: fmt.Sprint(counter.side(), i)}
					if label == "proxy" {
						labels["pod"] = "ingress"
					}
					samples = append(samples, Sample{Labels: labels, Value: look * value})
				}
			}
		}
		add(CanaryPart, CanaryTotal, canary)
		add(BaselinePart, BaselineTotal, baseline)
		c.look(samples...)
	}
	return c.last
}

func TestPods(t *testing.T) {
	unlike, twice := []float64{4, 7, 10, 13, 16}, []float64{20}
	const morePods = "the pods differ enough (spread 0.54) that this could be luck, with 1 of the canary and 5 of the baseline; " +
		"more canary pods would decide it, not more requests"
	for name, c := range map[string]struct {
		fields, label    string
		canary, baseline []float64
		verdict          Verdict
		message          string
	}{
		"beside alike pods, a doubled canary fails": {"", "pod", twice, []float64{10, 10, 10, 10, 10}, Worse, ""},
		"beside unlike pods it could be luck":       {"", "pod", twice, unlike, Undecided, morePods},
		"under any usual label":                     {"", "k8s_pod_name", twice, unlike, Undecided, morePods},
		"or the one that is set":                    {"podLabel: replica", "replica", twice, unlike, Undecided, morePods},
		"and more canary pods do decide it":         {"", "pod", []float64{20, 20, 20, 20, 20}, unlike, Worse, ""},
		"five times as bad is no luck":              {"", "pod", []float64{50}, unlike, Worse, ""},
		"one broken baseline pod excuses not all":   {"", "pod", []float64{500}, []float64{0, 0, 0, 0, 50}, Worse, ""},
		"series that name no pod have no spread":    {"", "track", twice, unlike, Worse, ""},
		"nor does a proxy count as one":             {"tolerance: 0", "proxy", []float64{16}, []float64{10}, Worse, ""},
		"unless the template sets it":               {"podSpread: 0.4", "track", twice, unlike, Undecided, "the series name no pods"},
	} {
		t.Run(name, func(t *testing.T) {
			result := newComparison(t, sides+c.fields).fail(c.label, c.canary, c.baseline)
			require.Equal(t, c.verdict, result.Verdict, result.Message)
			require.Contains(t, result.Message, c.message)
		})
	}
}

func TestAPodLabelThatNoSeriesHasIsRefused(t *testing.T) {
	_, err := Look(mustParse(t, sides+"podLabel: replica"), nil, reply(0, 1, 0, 1), roomy)
	require.EqualError(t, err, "podLabel is replica, but no series has that label; they have pod")
}

func TestASharedChanceMakesOnlyRollbacksWait(t *testing.T) {
	requests := func(fields string, bad float64) float64 {
		result := newComparison(t, sides+fields).fail("track", []float64{bad}, []float64{10, 10, 10})
		require.NotEqual(t, Undecided, result.Verdict)
		return result.Value.CanaryRequests
	}
	require.Greater(t, requests("sharedBy: 10", 20), requests("", 20))
	require.Equal(t, requests("sharedBy: 10", 10), requests("", 10))
}

func TestOnePodASideMustDifferMoreUnderTheLatestRules(t *testing.T) {
	verdict := func(rules3 bool, bad float64) Verdict {
		c := newComparison(t, sides)
		c.config.Rules3 = rules3
		return c.fail("pod", []float64{bad}, []float64{10}).Verdict
	}
	require.Equal(t, Worse, verdict(true, 25))
	require.Equal(t, Undecided, verdict(false, 25))
	require.Equal(t, Worse, verdict(false, 50))
}

func TestAnEarlierBaseline(t *testing.T) {
	start := time.Unix(1_000_000, 0)
	for name, c := range map[string]struct {
		offset        string
		number, count int
		want          time.Duration
		exhausted     bool
	}{
		"a day earlier":                   {"1d", 3, 60, 2*time.Minute - 24*time.Hour, false},
		"never past the run's start":      {"5m", 10, 60, 0, true},
		"before the run, at first":        {"beforeRun", 1, 60, -59 * time.Minute, false},
		"before the run, at its count":    {"beforeRun", 60, 60, 0, false},
		"before the run, without a count": {"beforeRun", 1, 0, -119 * time.Minute, false},
	} {
		t.Run(name, func(t *testing.T) {
			config := mustParse(t, "canary: {bad: a, total: b}\nbaseline: {offset: "+c.offset+"}")
			clock := Clock{Now: start.Add(time.Duration(c.number-1) * time.Minute), RunStartedAt: start, Number: c.number, Count: c.count, Interval: time.Minute}
			queries := config.Queries(clock)
			require.Equal(t, []time.Time{clock.Now, start.Add(c.want)}, []time.Time{queries[0].At, queries[1].At})
			require.Contains(t, queries[1].Metric.Query, `label_replace(b, "assay_counter", "baseline.total"`)
			require.Equal(t, c.exhausted, config.BaselineExhausted(clock))
		})
	}

	// A StatefulSet's pod has the same name, and so the same series, at both times.
	c := newComparison(t, "canary: {bad: a, total: b}\nbaseline: {offset: 1d}")
	for look := 1.0; look < 20 && c.last.Verdict == Undecided; look++ {
		c.look(sample(CanaryPart, "p", 50*look), sample(CanaryTotal, "p", 1000*look), sample(BaselinePart, "p", 10*look), sample(BaselineTotal, "p", 1000*look))
	}
	require.Equal(t, Worse, c.last.Verdict)
	require.Equal(t, 1, c.last.Value.BaselinePods)
}
