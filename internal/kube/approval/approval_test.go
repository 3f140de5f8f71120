package approval

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
)

var question = run.Question{Metric: "gate", Prompt: "Ship it?", AskedAt: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}

func unanswered() *v1alpha1.AnalysisRun {
	return &v1alpha1.AnalysisRun{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart", UID: "1", Annotations: map[string]string{}}}
}

func answered(value string) *v1alpha1.AnalysisRun {
	object := unanswered()
	object.Annotations[Key(object, question)] = value
	return object
}

func TestAnAnswerFitsOnlyItsRunAndQuestion(t *testing.T) {
	answer := Annotation{Approved: true, By: "ada", Reason: "two\nlines", Bindings: []string{"a1", "b2"}}
	object := answered(answer.value())
	got, found := Find(object, question)
	require.True(t, found)
	assert.Equal(t, answer, got)

	for name, change := range map[string]func(*run.Question){
		"another metric": func(q *run.Question) { q.Metric = "other" },
		"another prompt": func(q *run.Question) { q.Prompt = "Drop the table?" },
		"asked again":    func(q *run.Question) { q.AskedAt = q.AskedAt.Add(time.Second) },
	} {
		other := question
		change(&other)
		_, found = Find(object, other)
		assert.False(t, found, name)
	}
	object.UID = "2"
	_, found = Find(object, question)
	assert.False(t, found, "a copy of the run")
}

func TestAMalformedAnswerIsNone(t *testing.T) {
	for _, value := range []string{"", "approved", "approved\nada\na1", "yes\nada\na1\n", "Approved\nada\na1\n"} {
		_, found := Find(answered(value), question)
		assert.False(t, found, value)
	}
}

func TestOnlyTheCurrentBindingVerifies(t *testing.T) {
	for _, c := range []struct {
		answer   Annotation
		binding  string
		verified bool
	}{
		{Annotation{Bindings: []string{"a1", "b2"}}, "b2", true},
		{Annotation{Bindings: []string{"a1"}}, "b2", false},
		{Annotation{}, "", false},
		{Annotation{By: "ada\nb2"}, "b2", false},
	} {
		stored, found := Find(answered(c.answer.value()), question)
		require.True(t, found)
		assert.Equal(t, c.verified, stored.Answer(question, c.binding).Verified, "%+v", c)
	}
}

func TestAStatusIsConfirmedOnlyByAnAnswerThatSaysTheSame(t *testing.T) {
	decided := &v1alpha1.Measurement{
		Phase: v1alpha1.PhaseSuccessful, StartedAt: run.Stamp(question.AskedAt),
		Metadata: map[string]string{run.KeyPrompt: question.Prompt, run.KeyDecidedBy: "ada"},
	}
	for value, want := range map[string]bool{
		"approved\nada\na1\n": true, "rejected\nada\na1\n": false, "approved\nbob\na1\n": false, "approved\nada\nb2\n": false, "": false,
	} {
		assert.Equal(t, want, Confirms(answered(value), question.Metric, decided, "a1"), value)
	}
}

func TestWhichResultsNeedConfirming(t *testing.T) {
	planned := &plan.Plan{Metrics: []plan.MetricPlan{
		{Spec: v1alpha1.Metric{Name: "strict"}, Settings: plan.Settings{VerifiedApprovals: true}}, {Spec: v1alpha1.Metric{Name: "lax"}},
	}}
	claimsProof := []v1alpha1.Measurement{{Metadata: map[string]string{run.KeyVerified: "true"}}}
	for _, c := range []struct {
		result v1alpha1.MetricResult
		want   bool
	}{
		{v1alpha1.MetricResult{Name: "strict", Phase: v1alpha1.PhaseRunning}, false},
		{v1alpha1.MetricResult{Name: "strict", Phase: v1alpha1.PhaseFailed}, false},
		{v1alpha1.MetricResult{Name: "strict", Phase: v1alpha1.PhaseSuccessful}, true},
		{v1alpha1.MetricResult{Name: "strict", Successful: 1}, true},
		{v1alpha1.MetricResult{Name: "strict", ConsecutiveSuccess: 1}, true},
		{v1alpha1.MetricResult{Name: "strict", Measurements: []v1alpha1.Measurement{{Phase: v1alpha1.PhaseSuccessful}}}, true},
		{v1alpha1.MetricResult{Name: "lax", Phase: v1alpha1.PhaseSuccessful}, false},
		{v1alpha1.MetricResult{Name: "lax", Measurements: claimsProof}, true},
	} {
		assert.Equal(t, c.want, NeedsConfirming(&c.result, planned), "%+v", c.result)
	}
}

const denial = "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: " + DenialPrefix

// apiServer stores an annotation unless refuse gives a cause, or the request is a dry run.
func apiServer(t *testing.T, object *v1alpha1.AnalysisRun, refuse func(bindings []string) string) *kube.Cluster {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var patch metav1.PartialObjectMetadata
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&patch))
		w.Header().Set("Content-Type", "application/json")
		for key, value := range patch.Annotations {
			if cause := refuse(strings.Fields(strings.Split(value, "\n")[LineBindings])); cause != "" {
				w.WriteHeader(http.StatusForbidden)
				assert.NoError(t, json.NewEncoder(w).Encode(metav1.Status{
					TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: http.StatusForbidden,
					Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Message: cause}}},
				}))
				return
			}
			if !r.URL.Query().Has("dryRun") {
				object.Annotations[key] = value
			}
		}
		_, _ = w.Write([]byte(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}`))
	}))
	t.Cleanup(server.Close)
	cluster, err := kube.NewCluster(&rest.Config{Host: server.URL}, "shop", 1000)
	require.NoError(t, err)
	return cluster
}

func demanding(uids ...string) func([]string) string {
	return func(bindings []string) string {
		if i := slices.IndexFunc(uids, func(uid string) bool { return !slices.Contains(bindings, uid) }); i >= 0 {
			return denial + DenialLacksBinding + uids[i]
		}
		return ""
	}
}

func always(cause string) func([]string) string { return func([]string) string { return cause } }

func TestSubmitNamesEachBindingThatAsks(t *testing.T) {
	object := unanswered()
	require.NoError(t, Submit(t.Context(), apiServer(t, object, demanding("a1", "b2")), object, question, Annotation{By: "ada"}))
	stored, _ := Find(object, question)
	assert.Equal(t, Annotation{By: "ada", Bindings: []string{"a1", "b2"}}, stored)

	for _, reason := range []string{"you may not approve", DenialLacksBinding + "a1"} {
		object = unanswered()
		assert.EqualError(t, Submit(t.Context(), apiServer(t, object, always(denial+reason)), object, question, Annotation{}), reason)
		assert.Empty(t, object.Annotations)
	}
}

func TestBindingBelievesOnlyThePolicysOwnDenial(t *testing.T) {
	object := unanswered()
	binding, err := Binding(t.Context(), apiServer(t, object, demanding("a1")), object)
	require.NoError(t, err)
	assert.Equal(t, "a1", binding)

	binding, err = Binding(t.Context(), apiServer(t, object, always("")), object)
	require.NoError(t, err)
	assert.Empty(t, binding, "no policy has any effect")
	assert.Empty(t, object.Annotations, "the question must change nothing")

	binding, err = Binding(t.Context(), apiServer(t, object, always("Invalid value: "+denial+DenialLacksBinding+"a1")), object)
	require.Error(t, err)
	assert.Empty(t, binding)
}
