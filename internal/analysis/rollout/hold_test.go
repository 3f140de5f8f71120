package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
)

const (
	background = "r-v2-2"
	firstStep  = "r-v2-2-0"
	waiting    = run.WaitingPrefix + "more"
)

func canaryWith(steps string) string {
	return "{canary: {analysis: " + asks + ", steps: " + steps + "}}"
}

func (s *stage) say(name, message string) {
	s.run(name).Status = v1alpha1.AnalysisRunStatus{Phase: v1alpha1.PhaseRunning, Message: message}
	s.settle()
}

func TestCreatedRunsHoldAPassedStep(t *testing.T) {
	for next, full := range map[string]bool{"": true, "{setWeight: 100}, {pause: {}}": true, "{setWeight: 50}": false} {
		s := newStage(t, canaryWith("[{analysis: "+asks+"}, "+next+"]"))
		s.unstarted = true
		s.settle()
		s.run(firstStep).Status.Phase = v1alpha1.PhaseSuccessful
		assert.Contains(t, s.Steer(epoch).Events, run.Event{Warning: true, Reason: ReasonHeld,
			Message: "assay holds this release: its background analysis has not started"})
		s.settle()
		require.Zero(t, s.Status.CurrentStepIndex)
		s.say(background, waiting)
		assert.Equal(t, full, s.Status.CurrentStepIndex == 0, next)
		s.say(background, "")
		assert.EqualValues(t, 1, s.Status.CurrentStepIndex)
	}
}

// The policy would deny one write that did both, and the new run would never be created.
func TestCreatedRunIsNamedBeforeTheStepMoves(t *testing.T) {
	s := newStage(t, canary)
	s.settle()
	s.finish(background, v1alpha1.PhaseInconclusive)
	s.finish(firstStep, v1alpha1.PhaseSuccessful)
	s.Status.PauseConditions, s.unstarted = nil, true
	assert.Equal(t, []string{background + ".1"}, s.settle())
	assert.Zero(t, s.Status.CurrentStepIndex)
}

func TestOptingOutLiftsTheHold(t *testing.T) {
	s := newStage(t, canary)
	assert.True(t, s.Guarded(""))
	assert.False(t, s.Guarded("blue"))
	s.Labels, s.unstarted = map[string]string{LabelHold: "false"}, true
	assert.False(t, s.Guarded(""))
	s.settle()
	s.finish(firstStep, v1alpha1.PhaseSuccessful)
	assert.EqualValues(t, 1, s.Status.CurrentStepIndex)
}

func TestReadyToAdvance(t *testing.T) {
	paused := []v1alpha1.PauseCondition{{Reason: reasonPauseStep, StartTime: metav1.NewTime(epoch)}}
	for step, want := range map[string]bool{
		"{setWeight: 5}": true, "{pause: {}}": false, "{analysis: " + asks + "}": false,
		"{pause: {duration: 59}}": true, `{pause: {duration: "61"}}`: false, "{pause: {duration: 2m}}": false,
	} {
		s := newStage(t, canaryWith("["+step+"]"))
		s.Status.PauseConditions = paused
		assert.Equal(t, want, s.ReadyToAdvance(epoch.Add(time.Minute)), step)
	}
	s := newStage(t, canaryWith("[{pause: {}}]"))
	assert.False(t, s.ReadyToAdvance(epoch), "the pause has yet to begin")
	s.Status.ControllerPause = true
	assert.True(t, s.ReadyToAdvance(epoch), "someone has promoted it")
}

func TestWhichRunsWaitToBeNamed(t *testing.T) {
	record := func(name string) func(*stage) {
		return func(s *stage) {
			s.Status.Canary.CurrentBackgroundAnalysisRunStatus = &v1alpha1.RolloutRunStatus{Name: name}
		}
	}
	for title, test := range map[string]struct {
		arrange func(*stage)
		waits   bool
	}{
		"no run is named":        {func(*stage) {}, true},
		"another run is named":   {record(background + ".1"), true},
		"it is named":            {record(background), false},
		"the release is aborted": {func(s *stage) { s.Status.Abort = true }, false},
		"the hold is turned off": {func(s *stage) { s.Labels = map[string]string{LabelHold: "false"} }, false},
		"another revision's":     {func(s *stage) { s.revise(3) }, false},
	} {
		s := newStage(t, canaryWith("[{setWeight: 5}]"))
		s.settle()
		created := s.run(background)
		s.Status.Canary.CurrentBackgroundAnalysisRunStatus = nil
		test.arrange(s)
		assert.Equal(t, test.waits, s.YetToName(created, ""), title)
	}
}

func TestCatchUp(t *testing.T) {
	type record = v1alpha1.RolloutRunStatus
	finish := func(s *stage, phase v1alpha1.Phase) { s.Runs[0].Status.Phase = phase }
	name := func(s *stage, phase v1alpha1.Phase, message string) {
		s.Status.Canary.CurrentBackgroundAnalysisRunStatus = &record{Name: background, Status: phase, Message: message}
	}
	rerun := func(s *stage) {
		second := s.Runs[0].DeepCopy()
		second.Name, second.Status = background+".1", v1alpha1.AnalysisRunStatus{}
		s.Runs = append(s.Runs, second)
	}
	const running, inconclusive = v1alpha1.PhaseRunning, v1alpha1.PhaseInconclusive
	for title, test := range map[string]struct {
		arrange func(*stage)
		held    bool
		want    *record
		pauses  int
	}{
		"a new run":          {arrange: func(*stage) {}, want: &record{Name: background}},
		"an old verdict":     {arrange: func(s *stage) { finish(s, v1alpha1.PhaseSuccessful) }},
		"a terminated run":   {arrange: func(s *stage) { s.Runs[0].Spec.Terminate = true }},
		"another revision's": {arrange: func(s *stage) { s.revise(3) }},
		"one from before a retry": {arrange: func(s *stage) {
			finish(s, v1alpha1.PhaseFailed)
			s.Status.AbortedAt = run.Stamp(epoch)
		}},
		"evidence that has come": {arrange: func(s *stage) { name(s, running, waiting) }, want: &record{Name: background, Status: running}},
		"a phase, left to Argo":  {arrange: func(s *stage) { name(s, "", "") }, want: &record{Name: background}},
		"a phase, while held":    {arrange: func(s *stage) { name(s, "", "") }, held: true, want: &record{Name: background, Status: running}},
		"Inconclusive while held": {held: true, want: &record{Name: background, Status: inconclusive}, pauses: 1, arrange: func(s *stage) {
			name(s, running, waiting)
			finish(s, inconclusive)
			rerun(s)
		}},
		"the run after a promote": {held: true, want: &record{Name: background + ".1"}, arrange: func(s *stage) {
			name(s, inconclusive, "")
			finish(s, inconclusive)
			rerun(s)
		}},
	} {
		s := newStage(t, canaryWith("[{setWeight: 5}]"))
		s.settle()
		s.Status.Canary.CurrentBackgroundAnalysisRunStatus, s.Runs[0].Status.Phase = nil, running
		test.arrange(s)
		status := s.CatchUp(test.held, epoch)
		assert.Equal(t, test.want, status.Canary.CurrentBackgroundAnalysisRunStatus, title)
		assert.Len(t, status.PauseConditions, test.pauses, title)
	}
}
