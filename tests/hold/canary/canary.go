// Package canary drives releases with background analysis through the real Argo Rollouts
// controller, for tests of the hold.
package canary

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/admission"
	"github.com/assay/assay/tests/testenv"
)

// Health is what the metric backend says of a canary.
type Health string

// The first three are its error rate.
const (
	Good        Health = "0"
	Bad         Health = "0.5"
	NoTraffic   Health = "null"
	Garbled     Health = `"garbled"`
	RateLimited Health = "429"
	// BadOnce is Bad for one measurement, and then Good.
	BadOnce Health = "once"
)

// Stage is a namespace with an Argo controller that leaves analysis to assay, and a metric backend.
type Stage struct {
	Cluster   *kube.Cluster
	Namespace string

	instanceID string
	argo       *testenv.Process
	backend    *httptest.Server
	health     sync.Map
}

// NewStage starts Argo and the backend. With an instance id, Argo and its objects get that too.
func NewStage(t testing.TB, cluster *kube.Cluster, namespace, instanceID string) *Stage {
	s := &Stage{Cluster: cluster, Namespace: namespace, instanceID: instanceID}
	s.argo = testenv.Argo(t, namespace, "--analysis-threads=0", "--loglevel=warn", "--instance-id="+instanceID)
	listener, err := net.Listen("tcp", testenv.HostIP+":0")
	require.NoError(t, err)
	s.backend = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(s.answer)}}
	s.backend.Start()
	t.Cleanup(s.backend.Close)
	return s
}

func (s *Stage) instanceLabel() string {
	if s.instanceID == "" {
		return ""
	}
	return v1alpha1.LabelInstanceID + ": " + s.instanceID + ", "
}

func (s *Stage) answer(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[1:]
	health, _ := s.health.Load(name)
	if health == BadOnce {
		health = Bad
		s.health.Store(name, Good)
	}
	if health == RateLimited {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	_, _ = fmt.Fprintf(w, `{"errors": %s}`, health)
}

// Spec shapes a Rollout and its template. Its texts are YAML, to go inside braces or brackets.
type Spec struct {
	// Replicas may be zero, which makes Argo finish each step that sets a weight at once.
	Replicas int
	Steps    string
	// Labels, Rollout, Canary, Analysis and Container add fields to those parts of the Rollout.
	Labels, Rollout, Canary, Analysis, Container string
	// Args adds to the template's. Schedule replaces the metric's interval and failure limit.
	Args, Schedule string
	// Metrics adds further metrics.
	Metrics string
}

// DemandsEvidence is an arg for Spec.Args.
const DemandsEvidence = `{name: assay.minSuccesses.errors, value: "3"}`

// Rollout is one service on the stage.
type Rollout struct {
	*Stage
	Name string
	t    testing.TB
	spec Spec
	// stable is the pod hash of the first version.
	stable string
}

// Deploy creates a Rollout, and waits until its first version is stable.
func (s *Stage) Deploy(t testing.TB, name string, spec Spec) *Rollout {
	r := &Rollout{Stage: s, Name: name, t: t, spec: spec}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s: %+v\nits background run: %+v", name, r.Status(), r.Status().Canary.CurrentBackgroundAnalysisRunStatus)
		}
	})
	testenv.Apply(t, s.Cluster, s.Namespace, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: %[1]s, labels: {%[6]s}}
spec:
  args: [{name: assay.noData.errors, value: wait}, %[3]s]
  metrics: [{name: errors, successCondition: result < 0.1, provider: {web: {url: "%[2]s/%[1]s", jsonPath: "{$.errors}"}}, %[4]s}, %[5]s]
`, name, s.backend.URL, spec.Args, cmp.Or(spec.Schedule, "interval: 1s"), spec.Metrics, s.instanceLabel()))
	r.Apply("v1")
	r.Await("the first deploy", func(status v1alpha1.RolloutStatus) bool {
		r.stable = status.StableRS
		return status.StableRS != "" && status.Phase == "Healthy"
	})
	return r
}

// Apply sets the version of the Rollout's pods.
func (r *Rollout) Apply(version string) {
	testenv.Apply(r.t, r.Cluster, r.Namespace, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: %[1]s, labels: {%[2]s}}
spec: {replicas: %[3]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s, version: %[4]s}},
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: "busybox:1", %[9]s}]}},
  strategy: {canary: {steps: [%[5]s], analysis: {templates: [{templateName: %[1]s}], %[6]s}, %[7]s}}, %[8]s}
`, r.Name, r.instanceLabel()+r.spec.Labels, r.spec.Replicas, version, r.spec.Steps, r.spec.Analysis, r.spec.Canary, r.spec.Rollout, r.spec.Container))
}

// Release starts the release of a second version.
func (r *Rollout) Release(health Health) {
	r.Set(health)
	r.Apply("v2")
	r.Await("the new revision", func(status v1alpha1.RolloutStatus) bool { return status.CurrentPodHash != r.stable })
}

// Set changes what the backend says of this canary.
func (r *Rollout) Set(health Health) { r.health.Store(r.Name, health) }

// Status reads the Rollout's status.
func (r *Rollout) Status() v1alpha1.RolloutStatus {
	object, err := r.Cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(r.Namespace).Get(context.Background(), r.Name, metav1.GetOptions{})
	require.NoError(r.t, err)
	decoded, err := rollout.Decode(object.Object)
	require.NoError(r.t, err)
	return decoded.Status
}

// PatchStatus sends a merge patch of the status, as `kubectl argo rollouts` does.
func (r *Rollout) PatchStatus(status string) error {
	_, err := r.Cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(r.Namespace).
		Patch(r.t.Context(), r.Name, types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
	return err
}

// Promote is `kubectl argo rollouts promote` for a paused Rollout.
func (r *Rollout) Promote() { require.NoError(r.t, r.PatchStatus(`{"pauseConditions": null}`)) }

// Await waits for a status.
func (r *Rollout) Await(what string, condition func(v1alpha1.RolloutStatus) bool) {
	r.t.Helper()
	testenv.Eventually(r.t, r.Name+": "+what, func() bool { return condition(r.Status()) })
}

// AwaitPause waits until the Rollout is paused at the step.
func (r *Rollout) AwaitPause(step int32) {
	r.t.Helper()
	r.Await("its pause", func(s v1alpha1.RolloutStatus) bool { return s.CurrentStepIndex == step && len(s.PauseConditions) > 0 })
}

// AwaitRun waits until the Rollout names a running background run, and returns the name.
func (r *Rollout) AwaitRun() (name string) {
	r.t.Helper()
	r.Await("a running run", func(s v1alpha1.RolloutStatus) bool {
		if record := s.Canary.CurrentBackgroundAnalysisRunStatus; record != nil && record.Status == v1alpha1.PhaseRunning {
			name = record.Name
		}
		return name != ""
	})
	return name
}

// AwaitDenial waits until Argo has tried once more to advance and was denied for the reason. The
// Rollout must then be at the step, with its first version still stable.
func (r *Rollout) AwaitDenial(reason admission.Reason, step int32) {
	r.t.Helper()
	r.awaitDenialOf(r.Name, reason, step)
}

// AwaitExperimentDenial is AwaitDenial for the end of the Experiment that a step has started.
func (r *Rollout) AwaitExperimentDenial(reason admission.Reason, step int32) {
	r.t.Helper()
	r.awaitDenialOf(fmt.Sprintf("%s-%s-2-%d", r.Name, r.Status().CurrentPodHash, step), reason, step)
}

func (r *Rollout) awaitDenialOf(name string, reason admission.Reason, step int32) {
	r.t.Helper()
	before := len(r.argo.Log())
	testenv.Eventually(r.t, r.Name+": a denial for "+string(reason), func() bool {
		require.Equal(r.t, r.stable, r.Status().StableRS, "the canary was promoted")
		for line := range strings.Lines(r.argo.Log()[before:]) {
			if strings.Contains(line, `\"`+name+`\" is forbidden`) && strings.Contains(line, "("+string(reason)+")") {
				return true
			}
		}
		return false
	})
	require.Equal(r.t, step, r.Status().CurrentStepIndex)
}

// AwaitPromotion waits until the new version is stable.
func (r *Rollout) AwaitPromotion() {
	r.t.Helper()
	r.Await("its promotion", func(s v1alpha1.RolloutStatus) bool {
		require.False(r.t, s.Abort, s.Message)
		return s.StableRS != r.stable
	})
}

// AwaitInconclusive waits until Argo has paused the release for an Inconclusive run.
func (r *Rollout) AwaitInconclusive() {
	r.t.Helper()
	r.Await("the pause for Inconclusive", func(s v1alpha1.RolloutStatus) bool {
		require.Equal(r.t, r.stable, s.StableRS, "the canary was promoted")
		return strings.Contains(fmt.Sprint(s.PauseConditions), "InconclusiveAnalysisRun")
	})
}

// AwaitMessage waits until the message of the background run satisfies a condition.
func (r *Rollout) AwaitMessage(condition func(string) bool) {
	r.t.Helper()
	testenv.AwaitRun(r.t, r.Cluster, r.Namespace, r.AwaitRun(), func(run *v1alpha1.AnalysisRun) bool { return condition(run.Status.Message) })
}

// AwaitAbort waits until Argo has aborted the release, with the first version still stable.
func (r *Rollout) AwaitAbort() {
	r.t.Helper()
	r.Await("its abort", func(s v1alpha1.RolloutStatus) bool {
		require.Equal(r.t, r.stable, s.StableRS, "the canary was promoted")
		return s.AbortedAt != nil
	})
}

// AwaitEvent waits for an Event on the Rollout with this reason and text.
func (r *Rollout) AwaitEvent(reason, text string) {
	r.t.Helper()
	testenv.Eventually(r.t, r.Name+": the Event "+reason, func() bool {
		events, err := r.Cluster.Core.CoreV1().Events(r.Namespace).
			List(r.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + r.Name + ",reason=" + reason})
		require.NoError(r.t, err)
		return slices.ContainsFunc(events.Items, func(event corev1.Event) bool { return strings.Contains(event.Message, text) })
	})
}
