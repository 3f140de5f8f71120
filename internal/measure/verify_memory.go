package measure

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/verify"
)

// Past returns the statuses of the runs that passed a Rollout's last good releases, the newest first.
// Memory is an aid, so if they cannot be read, it returns none.
type Past func(ctx context.Context) []v1alpha1.AnalysisRunStatus

// teach gives a watcher that has not looked yet the lessons that it left in earlier runs.
func (v *verification) teach(ctx context.Context, watcher verify.Watcher) {
	learner, learns := watcher.(verify.Learner)
	if !learns || v.Past == nil {
		return
	}
	if v.past == nil {
		v.past = append([]v1alpha1.AnalysisRunStatus{}, v.Past(ctx)...)
	}
	var lessons []json.RawMessage
	for _, status := range v.past {
		if lesson := lessonIn(status, verify.KeyLesson(watcher.Signals()[0])); lesson != "" {
			lessons = append(lessons, json.RawMessage(lesson))
		}
	}
	if len(lessons) > 0 {
		learner.Learn(lessons[:min(len(lessons), verify.MostLessons)])
	}
}

// lessonIn returns the latest lesson of a run, unless the metric that left it was a dry run that did not pass.
func lessonIn(status v1alpha1.AnalysisRunStatus, key string) string {
	for _, result := range status.MetricResults {
		for _, m := range slices.Backward(result.Measurements) {
			if lesson := m.Metadata[key]; lesson != "" && result.Phase == v1alpha1.PhaseSuccessful {
				return lesson
			}
		}
	}
	return ""
}

// noteLessons adds to a measurement that vouches for the release what later releases can learn from it.
func noteLessons(watchers []verify.Watcher, metadata map[string]string) {
	for _, watcher := range watchers {
		if learner, learns := watcher.(verify.Learner); learns {
			if lesson := learner.Lesson(); len(lesson) > 0 && len(lesson) <= verify.MostLessonBytes {
				metadata[verify.KeyLesson(watcher.Signals()[0])] = string(lesson)
			}
		}
	}
}
