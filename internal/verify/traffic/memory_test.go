package traffic_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
)

func pair(canary, stable []flow) service {
	return service{[]behaviour{always(canary)}, []behaviour{always(stable)}}
}

func accepting(report verify.Report) func(*verify.Look) {
	return func(look *verify.Look) { look.Accepted = report.Acceptances() }
}

func TestAnAcceptedFindingExcusesNoOther(t *testing.T) {
	starved := func(rate float64) []flow { return []flow{{"/cart", "200", rate, 0.04}} }
	for name, tc := range map[string]struct{ accepted, worse []flow }{
		"errors":  {failing(0.05), failing(0.5)},
		"latency": {taking(0.2), taking(2)},
		"share":   {starved(4), starved(0.4)},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := func(canary behaviour, change func(*verify.Look)) verify.Report {
				return service{[]behaviour{canary}, []behaviour{always(healthy())}}.watch(t, verifyspec.Traffic{}, change).gravest
			}
			first := outcome(always(tc.accepted), nil)
			require.Equal(t, verify.Harm, first.Outcome)
			retry := outcome(always(tc.accepted), accepting(first))
			require.Equal(t, verify.Clear, retry.Outcome, retry.Says())
			require.Equal(t, verify.Harm, outcome(always(tc.worse), accepting(first)).Outcome)
			other := outcome(always(append(slices.Clone(tc.accepted), flow{"/cart", "401", 10, 0.04})), accepting(first))
			require.Equal(t, verifyspec.Statuses, other.Signal, other.Says())
		})
	}
}

func TestReleasesThatEachGetALittleSlower(t *testing.T) {
	var lessons []json.RawMessage
	for release := range 10 {
		before := 0.04 * math.Pow(1.15, float64(release))
		s := pair(taking(1.15*before), taking(before))
		e := s.watch(t, verifyspec.Traffic{}, nil, lessons...)
		if e.gravest.Outcome == verify.Doubt {
			require.Contains(t, e.gravest.Says(), "2.3 times slower over 7 releases")
			require.Equal(t, verify.Clear, s.watch(t, verifyspec.Traffic{}, accepting(e.gravest), lessons...).gravest.Outcome)
			return
		}
		lessons = slices.Insert(lessons, 0, e.lesson)
	}
	t.Fatal("ten releases passed")
}

func TestWhatGoodReleasesTeach(t *testing.T) {
	lessons := append(slices.Repeat([]json.RawMessage{pair(healthy(), healthy()).watch(t, verifyspec.Traffic{}, nil).lesson}, 8), json.RawMessage(`"other"`))
	busier := pair(taking(0.2), taking(0.2)).watch(t, verifyspec.Traffic{}, nil, lessons...)
	require.Equal(t, verify.Clear, busier.gravest.Outcome, "load is no drift")

	slower := pair(taking(0.072), healthy())
	require.Equal(t, verify.Clear, slower.watch(t, verifyspec.Traffic{}, nil).gravest.Outcome)
	taught := slower.watch(t, verifyspec.Traffic{}, nil, lessons...)
	require.Equal(t, verify.Harm, taught.gravest.Outcome, "pods of this service are alike")
	require.LessOrEqual(t, taught.after, 3*time.Minute, "and need no warm-up")
}
