package admission_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube/admission"
	"github.com/assay/assay/internal/kube/admission/holdtest"
)

const uid = "0b9e5c1a"

var (
	now  = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	up   = admission.Heartbeat{RenewedAt: now, ExpiresAt: now.Add(time.Minute)}
	down = admission.Heartbeat{RenewedAt: now.Add(-61 * time.Second), ExpiresAt: now.Add(-time.Second)}
)

type hold struct{ policy }

func newHold(t *testing.T, cfg config.Config) hold {
	objects := admission.Policies()[0].Objects(admission.InstallationOf(cfg))
	return hold{compile(t, objects[0].(*admissionv1.ValidatingAdmissionPolicy).Spec)}
}

func parse(t *testing.T, text string) (object map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &object), text)
	return object
}

// answer judges a write, at the time now, that replaces some fields of an object's status.
func (h hold) answer(t *testing.T, heartbeat admission.Heartbeat, manifest, before, patch string) admission.Denial {
	t.Helper()
	old := &unstructured.Unstructured{Object: parse(t, manifest)}
	old.SetUID(uid)
	old.Object["status"] = parse(t, "{"+before+"}")
	updated := old.DeepCopy()
	maps.Copy(updated.Object["status"].(map[string]any), parse(t, "{"+patch+"}"))
	updated.SetManagedFields([]metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: now}}})

	selector, err := metav1.LabelSelectorAsSelector(h.spec.MatchConstraints.ObjectSelector)
	require.NoError(t, err)
	if !selector.Matches(labels.Set(old.GetLabels())) {
		return admission.Denial{}
	}
	params := &unstructured.Unstructured{}
	if params.SetName("assay-hold"); !heartbeat.RenewedAt.IsZero() {
		params.SetAnnotations(heartbeat.Annotations())
	}
	return h.judge(t, old.Object, updated.Object, params.Object)
}

func (h hold) check(t *testing.T, heartbeat admission.Heartbeat, updates map[string]holdtest.Update) {
	for name, u := range updates {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, u.Want, h.answer(t, heartbeat, u.Rollout("web"), u.StatusBefore(), u.After).Reason)
		})
	}
}

func TestHoldOfRollouts(t *testing.T) {
	h := newHold(t, config.Config{})
	h.check(t, up, holdtest.WhileUp())
	h.check(t, down, holdtest.WhileDown())

	step := func(want admission.Reason) map[string]holdtest.Update {
		return map[string]holdtest.Update{"a step": {After: holdtest.Next + holdtest.Running, Want: want}}
	}
	h.check(t, down, map[string]holdtest.Update{
		"only observed":       {Analysis: "templates: [{templateName: assay-observe}]", After: holdtest.Next + holdtest.Running},
		"observed and judged": {Analysis: "templates: [{templateName: assay-observe}, {templateName: errors}]", After: holdtest.Next + holdtest.Running, Want: admission.ReasonAssayDown},
	})
	stalled, otherStalled, lifted := up, up, down
	stalled.Stalled, otherStalled.Stalled, lifted.Lifted = []string{"other", uid}, []string{"other"}, true
	h.check(t, admission.Heartbeat{}, step(admission.ReasonAssayDown))
	h.check(t, stalled, step(admission.ReasonStalled))
	h.check(t, otherStalled, step(""))
	h.check(t, lifted, step(""))
}

func TestHoldServesItsOwnInstallation(t *testing.T) {
	const step, assayDown = holdtest.Next, admission.ReasonAssayDown
	newHold(t, config.Config{InstanceID: "blue"}).check(t, down, map[string]holdtest.Update{
		"opted in":     {Analysis: holdtest.OptedIn, After: step + holdtest.Running, Want: assayDown},
		"not opted in": {After: step + holdtest.Running},
	})
	creating := newHold(t, config.Config{CreateRuns: true})
	creating.check(t, down, map[string]holdtest.Update{"no run, and nobody to create one": {Spec: holdtest.Window, After: holdtest.End, Want: assayDown}})
	creating.check(t, up, map[string]holdtest.Update{"a rollback": {Spec: holdtest.Window, After: holdtest.End}})
}

// The starter asks for a last look by its own reading of the steps, so that must agree with the policy's.
func TestStarterAgreesOnWhatIsFullTraffic(t *testing.T) {
	h := newHold(t, config.Config{})
	const waiting = `canary: {currentBackgroundAnalysisRunStatus: {status: Running, message: "Waiting for evidence: more"}}`
	for _, canary := range []string{"", "maxSurge: 0", `maxSurge: "0%"`, `maxSurge: "10%"`, "maxSurge: 0, trafficRouting: {}", "trafficRouting: {maxTrafficWeight: 60}"} {
		for _, spec := range []string{"", "replicas: 1", "replicas: 2"} {
			for _, weight := range []int{49, 50, 60, 100} {
				u := holdtest.Update{Spec: spec, Canary: canary, Steps: fmt.Sprintf("[{setWeight: 1}, {setWeight: %d}]", weight)}
				decoded, err := rollout.Decode(parse(t, u.Rollout("web")))
				require.NoError(t, err)
				held := h.answer(t, up, u.Rollout("web"), u.StatusBefore(), holdtest.Next+waiting).Reason != ""
				assert.Equal(t, held, rollout.Release{Rollout: decoded}.NearsFullTraffic(now), "%+v", u)
			}
		}
	}
}

func TestHoldOfExperiments(t *testing.T) {
	const (
		ofRollout = "ownerReferences: [{kind: Rollout}]"
		passed    = "{analysisRun: passed, phase: Successful}"
		vouching  = "{analysisRun: vouching, phase: Running}"
		waiting   = `{analysisRun: trial, phase: Running, message: "Waiting for evidence: more"}`
	)
	h := newHold(t, config.Config{})
	for name, test := range map[string]struct {
		metadata, spec, phase, runs string
		heartbeat                   admission.Heartbeat
		want                        admission.Reason
	}{
		"all vouch":          {ofRollout, "", "Successful", passed + "," + vouching, up, ""},
		"one does not":       {ofRollout, "", "Successful", passed + "," + vouching + "," + waiting, up, admission.ReasonMissingEvidence},
		"one never started":  {ofRollout, "", "Successful", vouching + `, {analysisRun: new, phase: ""}`, up, admission.ReasonNotStarted},
		"assay is down":      {ofRollout, "", "Successful", vouching, down, admission.ReasonAssayDown},
		"all have passed":    {ofRollout, "", "Successful", passed, down, ""},
		"no analysis":        {ofRollout, "", "Successful", "", down, ""},
		"it goes on":         {ofRollout, "", "Running", waiting, down, ""},
		"it fails":           {ofRollout, "", "Failed", waiting, down, ""},
		"it is aborted":      {ofRollout, "terminate: true", "Successful", waiting, down, ""},
		"it has no Rollout":  {"", "", "Successful", waiting, down, ""},
		"it has opted out":   {ofRollout + `, labels: {assay/hold: "false"}`, "", "Successful", waiting, down, ""},
		"another instance's": {ofRollout, holdtest.OptedIn, "Successful", waiting, down, ""},
	} {
		manifest := fmt.Sprintf("{kind: %s, metadata: {name: trial, %s}, spec: {%s}}", v1alpha1.KindExperiment, test.metadata, test.spec)
		denial := h.answer(t, test.heartbeat, "---\n"+manifest, "phase: Running", fmt.Sprintf("phase: %s, analysisRuns: [%s]", test.phase, test.runs))
		assert.Equal(t, test.want, denial.Reason, name)
		if test.want == admission.ReasonMissingEvidence {
			assert.Equal(t, "the run trial does not allow its Experiment to end yet. Waiting for evidence: more", denial.Detail)
		}
	}
}
