package past

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
)

var midnight = time.Date(2026, 3, 17, 0, 0, 0, 0, time.UTC)

func at(hours float64) time.Time { return midnight.Add(time.Duration(hours * float64(time.Hour))) }

func rolloutAt(t *testing.T, revision int, status string) *rollout.Rollout {
	var object map[string]any
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, `
metadata: {name: checkout, labels: {version: today}, annotations: {rollout.argoproj.io/revision: "%d"}}
spec:
  strategy:
    canary:
      steps:
      - analysis: {templates: [{templateName: smoke}], args: [{name: limit, value: "9"}, {name: service, value: checkout}]}
      - analysis:
          templates: [{templateName: errors}]
          args:
          - {name: new, valueFrom: {podTemplateHashValue: Latest}}
          - {name: old, valueFrom: {podTemplateHashValue: Stable}}
          - {name: version, valueFrom: {fieldRef: {fieldPath: "metadata.labels['version']"}}}
status: %s`, revision, status), &object))
	r, err := rollout.Decode(object)
	require.NoError(t, err)
	return r
}

func declaring(names ...string) Template {
	template := Template{Names: []string{"errors"}}
	for _, name := range names {
		template.Args = append(template.Args, v1alpha1.Argument{Name: name})
	}
	return template
}

// set is a ReplicaSet that was created at twice its first revision's number of hours.
func set(hash string, revisions ...int) replicaSet {
	return replicaSet{hash: hash, created: at(2 * float64(revisions[0])), revisions: revisions}
}

// run is the analysis of step 1, from a quarter to half an hour into its release.
func run(revision int, hash, stable string, phase v1alpha1.Phase) analysis {
	began := 2 * float64(revision)
	return analysis{
		revision: revision, hash: hash, stage: "step 1", phase: phase, started: at(began + 0.25), completed: at(began + 0.5),
		args: map[string]string{"new": hash, "old": stable, "version": "v" + hash},
	}
}

func TestWhatBecameOfEachRelease(t *testing.T) {
	const passed, failed = v1alpha1.PhaseSuccessful, v1alpha1.PhaseFailed
	retried := run(2, "b", "a", passed)
	retried.started, retried.completed = at(5), at(5.25)
	for name, c := range map[string]struct {
		traces Traces
		want   []string
	}{
		"ReplicaSets alone": {
			Traces{Rollout: rolloutAt(t, 4, "{currentPodHash: d, stableRS: d}"), replicaSets: []replicaSet{set("a", 1), set("b", 2), set("c", 3), set("d", 4)}},
			[]string{"2 b/a presumably promoted good", "3 c/b presumably promoted good", "4 d/c promoted good"},
		},
		"a return to the earlier ReplicaSet": {
			Traces{Rollout: rolloutAt(t, 4, "{currentPodHash: c, stableRS: a}"), replicaSets: []replicaSet{set("a", 1, 3), set("b", 2), set("c", 4)}},
			[]string{"2 b/a rolled back bad", "4 c/a in progress "},
		},
		"a failed run, and an abort by hand": {
			Traces{
				Rollout: rolloutAt(t, 4, "{currentPodHash: d, stableRS: c, abort: true}"), replicaSets: []replicaSet{set("a", 1), set("b", 2), set("c", 3), set("d", 4)},
				analyses: []analysis{run(2, "b", "a", failed)},
			},
			[]string{"2 b/a aborted bad", "3 c/a promoted good", "4 d/c aborted bad"},
		},
		"runs whose ReplicaSets are gone": {
			Traces{
				Rollout: rolloutAt(t, 9, "{currentPodHash: d, stableRS: d}"), replicaSets: []replicaSet{set("d", 9)},
				analyses: []analysis{run(7, "b", "a", passed), run(8, "c", "b", passed), run(9, "d", "b", passed)},
			},
			[]string{"7 b/a promoted good", "8 c/b superseded ", "9 d/b promoted good"},
		},
		"a failure that was retried, or overruled": {
			Traces{
				Rollout:  rolloutAt(t, 4, "{currentPodHash: d, stableRS: d}"),
				analyses: []analysis{run(2, "b", "a", failed), retried, run(3, "c", "b", failed), run(4, "d", "c", passed)},
			},
			[]string{"2 b/a promoted good", "3 c/b promoted good", "4 d/c promoted good"},
		},
		"the oldest has no known stable version": {
			Traces{Rollout: rolloutAt(t, 6, "{currentPodHash: c, stableRS: c}"), replicaSets: []replicaSet{set("b", 5), set("c", 6)}},
			[]string{"6 c/b promoted good"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			releases, _, err := c.traces.Releases(declaring("new", "old"), at(100))
			require.NoError(t, err)
			var got []string
			for _, r := range releases {
				got = append(got, fmt.Sprintf("%s %s/%s %s %s", r.Name, r.Args["new"], r.Args["old"], r.Happened, r.Outcome))
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestEachReleaseHasItsOwnSpan(t *testing.T) {
	smoke, background, soon := run(2, "b", "a", v1alpha1.PhaseSuccessful), run(4, "d", "b", v1alpha1.PhaseSuccessful), set("f", 6)
	smoke.stage, smoke.started, background.stage, soon.created = "step 0", at(4.125), "background", at(10.5)
	background.terminated = true
	traces := Traces{
		Rollout: rolloutAt(t, 6, "{currentPodHash: f, stableRS: e}"), replicaSets: []replicaSet{set("e", 5), soon},
		analyses: []analysis{smoke, run(2, "b", "a", v1alpha1.PhaseSuccessful), run(3, "c", "b", v1alpha1.PhaseFailed), background},
	}
	releases, _, err := traces.Releases(declaring("new"), at(10.75))
	require.NoError(t, err)
	releases[1].To = releases[1].To.Add(-scaleDownDelay)
	for i, want := range [][2]float64{
		{4.25, 5.25},  // from the template's own step, for an hour
		{6.25, 6.5},   // until the abort, and the delay
		{8.25, 8.5},   // until the background run ended
		{10, 10.5},    // from the ReplicaSet's creation, until the next release
		{10.5, 10.75}, // until now
	} {
		require.Equal(t, [2]time.Time{at(want[0]), at(want[1])}, [2]time.Time{releases[i].From, releases[i].To}, releases[i].Name)
	}
}

func TestEachReleaseHasItsOwnArgs(t *testing.T) {
	traces := Traces{
		Rollout: rolloutAt(t, 3, "{currentPodHash: c, stableRS: c}"), replicaSets: []replicaSet{set("a", 1), set("b", 2), set("c", 3)},
		analyses: []analysis{run(2, "b", "a", v1alpha1.PhaseSuccessful)},
	}
	template := declaring("new", "old", "version", "service", "limit", "stable-hash", "pods")
	template.Args[4].Value, template.Given, template.HashArgs = new("0.01"), []string{"old"}, map[string]string{"pods": "Latest"}
	releases, warnings, err := traces.Releases(template, at(100))
	require.NoError(t, err)
	require.Equal(t, map[string]string{"new": "b", "version": "vb", "service": "checkout", "stable-hash": "a", "pods": "b"}, releases[0].Args)
	require.Equal(t, "today", releases[1].Args["version"])
	require.Equal(t, []string{"no run recorded args.version, so it has today's value in these revisions: 3"}, warnings)

	_, warnings, err = traces.Releases(declaring("service"), at(100))
	require.NoError(t, err)
	require.Contains(t, warnings[0], "no arg gets the canary's pod template hash")

	template.HashArgs["pods"] = "Newest"
	_, _, err = traces.Releases(template, at(100))
	require.ErrorContains(t, err, "give it Latest or Stable")
}
