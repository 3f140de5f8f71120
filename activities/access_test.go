package activities

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/plan/plantest"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

// accessTo returns the access of a frozen metric whose object has the given spec.
func accessTo(t *testing.T, spec v1alpha1.AnalysisRunSpec, frozen plan.MetricPlan) *access {
	object := v1alpha1.AnalysisRun{
		TypeMeta:   metav1.TypeMeta{APIVersion: "argoproj.io/v1alpha1", Kind: "AnalysisRun"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart", UID: "1"}, Spec: spec,
	}
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/analysisruns/cart") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(object))
	})
	ref := runs.Identify(&object, contract.Cluster)
	return &access{Activities: f.activities, workflowID: runs.WorkflowID(ref), request: contract.MeasurementRequest{Run: ref, Task: run.Task{Metric: &frozen}}}
}

const jobSpec = `{metrics: [{name: m, provider: {job: {spec: {template: {}}}}}]}`

func TestASpecThatTodaysValidationRefusesKeepsItsAccess(t *testing.T) {
	spec := plantest.ParseSpec(t, jobSpec)
	frozen := plantest.MustPlan(t, spec).Metrics[0]
	// This stands for a limit that was higher when the run started.
	for range plan.MaxMetrics {
		spec.Metrics = append(spec.Metrics, v1alpha1.Metric{Name: "other"})
	}
	_, _, err := plan.New(spec, plan.Options{})
	require.Error(t, err)
	require.NoError(t, accessTo(t, spec, frozen).permit(t.Context(), "shop"))

	frozen.Spec.SuccessCondition = "true"
	assert.ErrorContains(t, accessTo(t, spec, frozen).permit(t.Context(), "shop"), "not those of the live AnalysisRun")
}

func TestANewDefaultTargetDoesNotMoveAJob(t *testing.T) {
	spec := plantest.ParseSpec(t, jobSpec)
	x := accessTo(t, spec, plantest.MustPlan(t, spec).Metrics[0])
	x.opts.Config.Defaults = map[string]string{"target": "added-later", "joblogs": "false"}
	job := x.jobRequest(x.request.Task, nil)
	require.NoError(t, x.check(t.Context()))
	require.NoError(t, x.admitJob(&job))
	assert.Empty(t, job.Settings.Target)
	assert.True(t, job.Settings.HideJobLogs)
}

func TestAMetricIsFoundByItsResolvedName(t *testing.T) {
	spec := plantest.ParseSpec(t, `{args: [{name: which, value: second}], metrics: [
		{name: first, provider: {job: {spec: {template: {}}}}}, {name: "{{args.which}}", provider: {job: {spec: {backoffLimit: 2, template: {}}}}}]}`)
	frozen := plantest.MustPlan(t, spec).Metrics
	for _, metric := range frozen {
		assert.NoError(t, accessTo(t, spec, metric).check(t.Context()), metric.Name())
	}
	frozen[1].Spec.Name = "first"
	assert.ErrorContains(t, accessTo(t, spec, frozen[1]).check(t.Context()), "not those of the live AnalysisRun")
}

func TestNoActivityServesAnotherClustersRun(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NotEqual(t, "/metric", r.URL.Path)
		http.NotFound(w, r)
	})
	request := f.request("shop", f.web(), "")
	request.Run.Origin, request.Run.ClusterID = contract.Cluster, "kube-system/there"
	for name, input := range map[string]any{
		contract.ActivityPrepare: contract.Preparation{Run: request.Run}, contract.ActivityObserve: request.Run,
		contract.ActivityMeasure: request, contract.ActivityMeasureQuickly: request, contract.ActivityCleanUp: contract.CleanUp{Request: request},
		contract.ActivityPublish: contract.Publication{Run: request.Run}, contract.ActivityReadAnswers: contract.Questions{Run: request.Run},
	} {
		_, err := f.env.ExecuteActivity(name, input)
		assert.ErrorContains(t, err, "belongs to another Kubernetes cluster", name)
	}
}
