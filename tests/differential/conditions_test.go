//go:build e2e

// Package differential_test compares assay's verdicts with those of the released Argo Rollouts'
// own evaluator, over generated conditions and replies.
package differential_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/tests/testenv"
)

var (
	seed  = flag.Uint64("seed", 1, "picks the conditions")
	cases = flag.Int("cases", 20000, "how many to compare")
)

// question and answer are the input and output of tests/lab/argo-evaluator.go.
type question struct {
	Type             string
	Result           json.RawMessage
	Success, Failure string
}

type answer struct {
	Phase   v1alpha1.Phase
	Message string
}

func askArgo(t *testing.T, questions []question) []answer {
	var input bytes.Buffer
	for _, q := range questions {
		require.NoError(t, json.NewEncoder(&input).Encode(q))
	}
	peer := exec.Command(testenv.Need(t, "argo-evaluator"))
	peer.Stdin = &input
	output, answers := json.NewDecoder(strings.NewReader(testenv.Output(t, peer))), make([]answer, len(questions))
	for i := range answers {
		require.NoError(t, output.Decode(&answers[i]))
	}
	return answers
}

func TestConditionsAreJudgedAsInArgo(t *testing.T) {
	samples, random := fetchSamples(t), rand.New(rand.NewPCG(*seed, 0))
	questions, drawn := make([]question, *cases), make([]sample, *cases)
	for i := range questions {
		drawn[i] = samples[random.IntN(len(samples))]
		g := generator{random, drawn[i].paths}
		questions[i] = question{Type: drawn[i].argoType, Result: json.RawMessage(drawn[i].argoResult)}
		which := random.IntN(5)
		if which <= 2 {
			questions[i].Success = g.condition(2)
		}
		if which >= 2 {
			questions[i].Failure = g.condition(2)
		}
	}

	ours, phases, differences, rules1Greens := judge.New(), map[v1alpha1.Phase]int{}, 0, 0
	departures := map[string]int{}
	for i, want := range askArgo(t, questions) {
		q := questions[i]
		measure := func(rules plan.Rules, trusting bool) v1alpha1.Measurement {
			metric := &plan.MetricPlan{Rules: rules, Kind: drawn[i].kind, Spec: v1alpha1.Metric{SuccessCondition: q.Success, FailureCondition: q.Failure}}
			metric.Settings.TrustConditions = trusting
			return ours.Measure(metric, drawn[i].reading, nil, &judge.Scrubber{})
		}
		phases[want.Phase]++
		got, byDefault := measure(plan.LatestRules, true), measure(plan.LatestRules, false)
		if byDefault.Phase != got.Phase {
			departures[departure(got, byDefault)]++
			assert.NotEmpty(t, departure(got, byDefault), "%+v is %s by default: %s", q, byDefault.Phase, byDefault.Message)
		}
		if got.Phase == want.Phase && got.Phase != v1alpha1.PhaseSuccessful && measure(plan.Rules1, true).Phase == v1alpha1.PhaseSuccessful {
			rules1Greens++
		}
		if got.Phase == want.Phase || isStatedDifference(got, want) {
			continue
		}
		t.Errorf("%s %s with successCondition %q and failureCondition %q\n  Argo: %s %s\n assay: %s %s",
			q.Type, q.Result, q.Success, q.Failure, want.Phase, want.Message, got.Phase, got.Message)
		differences++
		require.Less(t, differences, 20, "stopping at case %d of -seed %d", i, *seed)
	}
	t.Logf("Argo's phases: %v. Rules1 passes %d that Argo does not.", phases, rules1Greens)
	for _, phase := range []v1alpha1.Phase{v1alpha1.PhaseSuccessful, v1alpha1.PhaseFailed, v1alpha1.PhaseInconclusive, v1alpha1.PhaseError} {
		assert.Greater(t, phases[phase], *cases/200, "too few cases are %s to prove anything", phase)
	}
	assert.Positive(t, rules1Greens, "the generator must find the faults of untyped conditions")
	t.Logf("Departures by default: %v", departures)
	assert.Len(t, departures, 3, "the generator must find each departure")
}

// departure names the reason why the default differs from assay.noData: evaluate, or returns "" if it may not.
func departure(evaluated, byDefault v1alpha1.Measurement) string {
	passed := evaluated.Phase == v1alpha1.PhaseSuccessful
	for reason, fits := range map[string]bool{
		"NaN is no data":        passed && byDefault.Phase == v1alpha1.PhaseInconclusive,
		"compares unlike types": passed && byDefault.Phase == v1alpha1.PhaseError,
		"they have no order":    (passed || evaluated.Phase == v1alpha1.PhaseFailed) && byDefault.Phase == v1alpha1.PhaseInconclusive,
	} {
		if fits && strings.Contains(byDefault.Message, reason) && strings.Contains(byDefault.Message, `assay.noData to "evaluate"`) {
			return reason
		}
	}
	return ""
}

// isStatedDifference lists the rows of "Differences from Argo Rollouts" in docs/reference/templates.md that can
// arise here. The generator avoids the others: it gives default and isNil only the whole result,
// gives isNaN and isInf no integer, and does not read CloudWatch's StatusCode.
func isStatedDifference(got v1alpha1.Measurement, argo answer) bool {
	return strings.Contains(got.Message, "asInt cannot make a whole number") || strings.Contains(argo.Message, "not supported on *string")
}
