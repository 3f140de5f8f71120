package run_test

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// TestMain seeds the property tests. The command line can still override both flags.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "20260101", "rapid.checks": "600", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// limits is the model's view of a metric.
type limits struct {
	count, failure, inconclusive, errors, streak int
	// needsSuccess is where assay departs from Argo by default.
	needsSuccess bool
}

func drawLimits(t *rapid.T) limits {
	return limits{
		count: rapid.IntRange(0, 8).Draw(t, "count"), failure: rapid.IntRange(-1, 3).Draw(t, "failureLimit"),
		inconclusive: rapid.IntRange(0, 2).Draw(t, "inconclusiveLimit"), errors: rapid.IntRange(0, 2).Draw(t, "consecutiveErrorLimit"),
		streak: rapid.IntRange(0, 3).Draw(t, "consecutiveSuccessLimit"),
	}
}

func (l limits) valid() bool {
	return (l.failure != -1 || l.streak != 0) && (l.count == 0 || (l.count >= max(l.failure, 0)+l.streak && l.count >= l.inconclusive))
}

// judge gives Argo's phase after these answers, counting them all anew and keeping no state.
func (l limits) judge(answers string) v1alpha1.Phase {
	switch counted := len(answers) - strings.Count(answers, "E"); {
	case strings.HasSuffix(answers, strings.Repeat("E", l.errors+1)):
		return v1alpha1.PhaseError
	case strings.Count(answers, "I") > l.inconclusive:
		return v1alpha1.PhaseInconclusive
	case l.failure >= 0 && strings.Count(answers, "F") > l.failure:
		return v1alpha1.PhaseFailed
	case l.streak > 0 && strings.HasSuffix(answers, strings.Repeat("S", l.streak)):
		return v1alpha1.PhaseSuccessful
	case l.count == 0 || counted < l.count:
		return v1alpha1.PhaseRunning
	case l.streak == 0 && l.needsSuccess && !strings.Contains(answers, "S"):
		return v1alpha1.PhaseInconclusive
	case l.streak == 0:
		return v1alpha1.PhaseSuccessful
	case l.failure == -1:
		return v1alpha1.PhaseFailed
	}
	return v1alpha1.PhaseInconclusive
}

// metric spells the limits as numbers or through args. Its interval equals the delay after an
// Error, so that all metrics keep in step, as they do in Argo.
func (l limits) metric(t *rapid.T, name string, spec *v1alpha1.AnalysisRunSpec) v1alpha1.Metric {
	throughArgs := rapid.Bool().Draw(t, "throughArgs")
	number := func(value int) *intstr.IntOrString {
		if !throughArgs {
			return new(intstr.FromInt(value))
		}
		arg := fmt.Sprint("n", len(spec.Args))
		spec.Args = append(spec.Args, v1alpha1.Argument{Name: arg, Value: new(strconv.Itoa(value))})
		return new(intstr.FromString("{{args." + arg + "}}"))
	}
	return v1alpha1.Metric{
		Name: name, Interval: "10s", Provider: v1alpha1.MetricProvider{Web: &v1alpha1.WebMetric{URL: "http://metrics.test"}},
		Count: number(l.count), FailureLimit: number(l.failure), InconclusiveLimit: number(l.inconclusive),
		ConsecutiveErrorLimit: number(l.errors), ConsecutiveSuccessLimit: number(l.streak),
	}
}

const rounds = 12

func drawAnswers(t *rapid.T, letters string) string {
	return string(rapid.SliceOfN(rapid.SampledFrom([]byte(letters)), rounds, rounds).Draw(t, "answers"))
}

func TestValidationAgreesWithTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var spec v1alpha1.AnalysisRunSpec
		l := drawLimits(t)
		spec.Metrics = []v1alpha1.Metric{l.metric(t, "m", &spec)}
		_, _, err := plan.New(spec, plan.Options{})
		require.Equal(t, l.valid(), err == nil, "%v", err)
	})
}

func TestResultsAreArgosExceptForAPassWithNoSuccess(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var spec v1alpha1.AnalysisRunSpec
		models, answers, dry := map[string]limits{}, script{}, map[string]bool{}
		for _, name := range []string{"a", "b", "c"}[:rapid.IntRange(1, 3).Draw(t, "metrics")] {
			models[name], answers[name] = rapid.Custom(drawLimits).Filter(limits.valid).Draw(t, name), drawAnswers(t, "SSSSFIE")
			metric := models[name].metric(t, name, &spec)
			spec.Metrics = append(spec.Metrics, metric)
			if dry[name] = rapid.IntRange(0, 4).Draw(t, "dry") == 0; dry[name] {
				spec.DryRun = append(spec.DryRun, v1alpha1.DryRun{MetricName: name})
			}
			if rapid.Bool().Draw(t, "asInArgo") {
				spec.Args = append(spec.Args, v1alpha1.Argument{Name: "assay.minSuccesses." + name, Value: new("0")})
			} else {
				model := models[name]
				model.needsSuccess = !dry[name]
				models[name] = model
			}
		}
		terminateAfter := rapid.IntRange(1, rounds).Draw(t, "terminateAfter")

		taken, verdict := script{}, v1alpha1.PhaseSuccessful
		worse := map[v1alpha1.Phase]int{"Inconclusive": 1, "Error": 2, "Failed": 3}
		for round := 1; round <= terminateAfter && verdict == v1alpha1.PhaseSuccessful; round++ {
			for name, model := range models {
				if round == 1 || model.judge(taken[name]) == v1alpha1.PhaseRunning {
					taken[name] = answers[name][:round]
				}
				if phase := model.judge(taken[name]); !dry[name] && worse[phase] > worse[verdict] {
					verdict = phase
				}
			}
		}

		d := newDriver(t, spec, answers)
		d.checkpoints = rapid.Bool().Draw(t, "checkpoints")
		status := d.terminateAt(time.Duration(terminateAfter)*10*time.Second - time.Second)
		require.Equal(t, verdict, status.Phase)
		for name, seen := range taken {
			count := func(letter string) int32 { return int32(strings.Count(seen, letter)) }
			trailing := func(letter string) int32 { return int32(len(seen) - len(strings.TrimRight(seen, letter))) }
			got := *resultOf(status, name)
			require.Len(t, got.Measurements, min(len(seen), 10))
			got.Measurements, got.Message = nil, ""
			want := v1alpha1.MetricResult{
				Name: name, Phase: models[name].judge(seen), DryRun: dry[name], Count: int32(len(seen)) - count("E"), Successful: count("S"),
				Failed: count("F"), Inconclusive: count("I"), Error: count("E"), ConsecutiveError: trailing("E"), ConsecutiveSuccess: trailing("S"),
			}
			if want.Phase == v1alpha1.PhaseRunning {
				want.Phase = v1alpha1.PhaseSuccessful
			}
			require.Equal(t, want, got)
		}
	})
}

func TestNoMixOfSettingsPassesWithoutEvidence(t *testing.T) {
	passes := 0
	rapid.Check(t, func(t *rapid.T) {
		var spec v1alpha1.AnalysisRunSpec
		set := func(name string, values ...string) {
			value := rapid.SampledFrom(values).Draw(t, name)
			spec.Args = append(spec.Args, v1alpha1.Argument{Name: "assay." + name, Value: &value})
		}
		answers, least, latency := script{}, map[string]int32{}, map[string]time.Duration{}
		for _, name := range []string{"a", "b"} {
			metric := rapid.Custom(drawLimits).Filter(limits.valid).Draw(t, name).metric(t, name, &spec)
			metric.InitialDelay = rapid.SampledFrom([]string{"", "", "25s"}).Draw(t, "initialDelay")
			spec.Metrics = append(spec.Metrics, metric)
			answers[name], least[name] = drawAnswers(t, "SSSSSSSSFIEUT"), rapid.Int32Range(1, 4).Draw(t, "minSuccesses")
			latency[name] = rapid.SampledFrom(seconds(0, 1, 15)).Draw(t, "latency")
			set("minSuccesses."+name, fmt.Sprint(least[name]))
			set("deadline."+name, "", "", "45s")
			set("consecutiveFailureLimit."+name, "", "0", "2")
			set("onFailure."+name, "abort", "pause")
			set("cadence."+name, "afterFinish", "fixed")
		}
		set("after.b", "", "a")
		d := newDriver(t, spec, answers)
		d.latency, d.checkpoints = latency, rapid.Bool().Draw(t, "checkpoints")
		status := d.terminateAt(time.Duration(rapid.IntRange(0, 200).Draw(t, "terminateAt")) * time.Second)
		require.True(t, status.Phase.Final())
		for name, needed := range least {
			if result := resultOf(status, name); status.Phase == v1alpha1.PhaseSuccessful || (result != nil && result.Phase == v1alpha1.PhaseSuccessful) {
				require.NotNil(t, result)
				require.GreaterOrEqual(t, result.Successful, needed)
				passes++
			}
		}
	})
	require.Greater(t, passes, 50, "too few draws passed to show anything")
}
