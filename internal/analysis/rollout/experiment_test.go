package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
)

func TestWhenARunHoldsAnExperiment(t *testing.T) {
	const required = "analyses: [{name: smoke, requiredForCompletion: true}, {name: load}]"
	for name, test := range map[string]struct {
		experiment, message string
		smoke               v1alpha1.Phase
		want                bool
	}{
		"past its duration":           {"duration: 59s", waiting, v1alpha1.PhaseRunning, true},
		"within its duration":         {"duration: 2m", waiting, v1alpha1.PhaseRunning, false},
		"with no end":                 {"", waiting, v1alpha1.PhaseRunning, false},
		"the run vouches":             {"duration: 59s", "", v1alpha1.PhaseRunning, false},
		"a required analysis goes on": {"duration: 59s, " + required, waiting, v1alpha1.PhaseRunning, false},
		"that analysis has passed":    {"duration: 2m, " + required, waiting, v1alpha1.PhaseSuccessful, true},
	} {
		s := newStage(t, "{canary: {steps: [{experiment: {"+test.experiment+"}}]}}")
		s.Status.Canary.CurrentExperiment = "trial"
		runs := []*v1alpha1.AnalysisRun{
			{ObjectMeta: metav1.ObjectMeta{Name: "trial-smoke"}, Status: v1alpha1.AnalysisRunStatus{Phase: test.smoke}},
			{
				ObjectMeta: metav1.ObjectMeta{Name: "trial-load", CreationTimestamp: metav1.NewTime(epoch)},
				Status:     v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseRunning, Message: test.message},
			},
		}
		assert.Equal(t, test.want, s.HoldsExperiment(runs, epoch.Add(time.Minute)) == runs[1], name)
	}
}
