package createruns

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/starter/internal/rollouts"
	"github.com/assay/assay/starter/internal/startertest"
)

func TestWhatSteeringWrites(t *testing.T) {
	const (
		first  = "web-v2-2-0"
		named  = "canary: {currentStepAnalysisRunStatus: {name: " + first + ", status: Running}}"
		ownRun = "metadata: {name: " + first + ", ownerReferences: [{kind: Rollout, uid: web, controller: true}]}, "
	)
	for name, test := range map[string]struct {
		status, run  string
		noTemplate   bool
		statusErr    error
		writes       []string
		record       string
		step         int32
		aborts, errs bool
	}{
		"a run is named before it is created": {writes: []string{"patch rollouts", "create analysisruns"}, record: first},
		"a named run that is missing":         {status: named, writes: []string{"patch rollouts", "create analysisruns"}, record: first},
		"a name that another's run has":       {run: "metadata: {name: " + first + "}", writes: []string{"patch rollouts", "create analysisruns"}, record: first + ".1"},
		"no template":                         {noTemplate: true, writes: []string{"patch rollouts"}},
		"no run if its name is not recorded":  {statusErr: errors.New("conflict"), writes: []string{"patch rollouts"}, errs: true},
		"a run that goes on":                  {status: named, run: ownRun + "status: {phase: Running}", record: first},
		"a pass":                              {status: named, run: ownRun + "status: {phase: Successful}", writes: []string{"patch rollouts"}, step: 1},
		"a failure":                           {status: named, run: ownRun + "status: {phase: Failed}", writes: []string{"patch rollouts"}, record: first, aborts: true},
		"a pass that the hold denies": {
			status: named, run: ownRun + "status: {phase: Successful}", statusErr: errors.New("assay holds this release (LastLook): soon"),
			writes: []string{"patch rollouts"}, record: first,
		},
	} {
		t.Run(name, func(t *testing.T) {
			objects := []runtime.Object{startertest.Object(t, v1alpha1.KindRollout, `metadata: {name: web, uid: web, annotations: {rollout.argoproj.io/revision: "2"}},
				spec: {strategy: {canary: {steps: [{analysis: {templates: [{templateName: checks}]}}, {pause: {}}]}}},
				status: {stableRS: v1, currentPodHash: v2, currentStepIndex: 0, `+test.status+`}`)}
			if !test.noTemplate {
				objects = append(objects, startertest.Object(t, v1alpha1.KindAnalysisTemplate,
					`metadata: {name: checks}, spec: {metrics: [{name: up, provider: {web: {url: "http://canary"}}}]}`))
			}
			if test.run != "" {
				objects = append(objects, startertest.Object(t, v1alpha1.KindAnalysisRun, test.run))
			}
			p, dynamic := startertest.Process(t, objects...)
			dynamic.PrependReactor("patch", "rollouts", func(clienttesting.Action) (bool, runtime.Object, error) {
				return test.statusErr != nil, nil, test.statusErr
			})
			w := &controller{Watcher: rollouts.NewWatcher(p, nil, ""), recorder: kube.NewRecorder(p.Cluster)}
			defer w.recorder.Close()
			defer w.Queue.ShutDown()

			// The cache has no runs, so every decision must rest on what the API server says.
			err := w.steer(t.Context(), rollout.Release{Rollout: startertest.Rollout(t, p, "web")})
			require.Equal(t, test.errs, err != nil, "%v", err)
			var writes []string
			for _, action := range dynamic.Actions() {
				if action.GetVerb() != "get" {
					writes = append(writes, action.GetVerb()+" "+action.GetResource().Resource)
				}
			}
			assert.Equal(t, test.writes, writes)
			after, record := startertest.Rollout(t, p, "web"), ""
			if after.Record(rollout.Step) != nil {
				record = after.Record(rollout.Step).Name
			}
			assert.Equal(t, test.record, record)
			assert.Equal(t, test.step, after.Status.CurrentStepIndex)
			assert.Equal(t, test.aborts, after.Status.Abort)
		})
	}
}
