package workloads_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/workloads"
)

func readerOf(t *testing.T, documents ...string) workloads.Reader {
	var objects []runtime.Object
	for _, document := range documents {
		text, err := yaml.YAMLToJSON([]byte("{apiVersion: argoproj.io/v1alpha1, " + document + "}"))
		require.NoError(t, err)
		object := &unstructured.Unstructured{}
		require.NoError(t, object.UnmarshalJSON(text))
		objects = append(objects, object)
	}
	return workloads.Reader{Cluster: &kube.Cluster{Dynamic: fake.NewSimpleDynamicClient(runtime.NewScheme(), objects...)}, Rollout: "shop"}
}

func rolloutWith(strategy, status string) string {
	return `kind: Rollout, metadata: {name: shop}, spec: {selector: {matchLabels: {app: shop}}, strategy: {` + strategy + `}},
  status: {currentPodHash: new, stableRS: old, ` + status + `}`
}

func TestARouterSetsTheCanarysWeight(t *testing.T) {
	reader := readerOf(t, rolloutWith(`canary: {trafficRouting: {maxTrafficWeight: 1000}}`, `canary: {weights: {canary: {weight: 50}}}`))
	release, err := reader.Release(t.Context())
	require.NoError(t, err)
	assert.True(t, release.Routed)
	weight, err := reader.Weight(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 0.05, weight)
}

func TestBlueGreenIsAPreviewUntilTheSwitch(t *testing.T) {
	for active, switched := range map[string]bool{"old": false, "new": true} {
		release, err := readerOf(t, rolloutWith(`blueGreen: {}`, `blueGreen: {activeSelector: `+active+`}`)).Release(t.Context())
		require.NoError(t, err)
		assert.Equal(t, [3]bool{switched, !switched, false}, [3]bool{release.Promoted, release.Preview, release.Routed})
	}
}

func TestAnExperimentsSides(t *testing.T) {
	const owned = `, ownerReferences: [{kind: Rollout, name: shop, controller: true}]`
	step := rolloutWith(`canary: {steps: [{setWeight: 0}, {experiment: {templates: [{name: a, specRef: stable}, {name: b, specRef: canary}]}}]}`, `currentStepIndex: 1`)
	for name, tc := range map[string]struct{ owner, templates, canary, stable string }{
		"by the step's specRef":  {owned, `{name: a}, {name: b}`, "trial-b", "trial-a"},
		"a canary alone":         {owned, `{name: b}`, "trial-b", "shop-old"},
		"by name, with no owner": {"", `{name: next}, {name: baseline}`, "trial-next", "trial-baseline"},
		"two canaries":           {"", `{name: a}, {name: b}`, "", ""},
	} {
		reader := readerOf(t, step, `kind: Experiment, metadata: {name: trial`+tc.owner+`}, spec: {templates: [`+tc.templates+`]}`)
		reader.Experiment = "trial"
		release, err := reader.Release(t.Context())
		assert.Equal(t, [2]string{tc.canary, tc.stable}, [2]string{release.CanarySet, release.StableSet}, name)
		if tc.canary == "" {
			assert.ErrorIs(t, err, workloads.ErrNoSides, name)
		}
	}
}

func TestARunWhoseReleaseIsAlreadyOutHasNoStableSide(t *testing.T) {
	reader := readerOf(t, rolloutWith(`canary: {}`, ``))
	reader.CanaryHash = "old"
	release, err := reader.Release(t.Context())
	require.NoError(t, err)
	assert.Equal(t, [2]string{"shop-old", ""}, [2]string{release.CanarySet, release.StableSet})
}

func TestAnExperimentsPodsHaveAHashOfTheirOwn(t *testing.T) {
	reader := readerOf(t, `kind: Experiment, metadata: {name: trial}, spec: {templates: [{name: canary, selector: {matchLabels: {app: shop, rollouts-pod-template-hash: new}}}]}`)
	reader.Experiment = "trial"
	release, err := reader.Release(t.Context())
	assert.NoError(t, err)
	assert.Equal(t, "app=shop,rollouts-pod-template-hash", release.Canary)
}
