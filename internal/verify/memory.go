package verify

import (
	"encoding/json"

	"github.com/assay/assay/internal/analysis/verifyspec"
)

// Learner is a Watcher that learns from its Rollout's last good releases. With none, it works as any other.
type Learner interface {
	// Lesson returns what this release has shown so far, as at most MostLessonBytes of JSON, or nil.
	Lesson() json.RawMessage
	// Learn is called before the first look, with the newest lesson first. What it keeps goes into the watcher's memory.
	// It passes over a lesson that it cannot read.
	Learn(lessons []json.RawMessage)
}

// MostLessons is how many good releases are remembered, and MostLessonBytes bounds what each watcher keeps of one.
const MostLessons, MostLessonBytes = 10, 1536

// KeyLesson is the key of a measurement's metadata that holds the lesson of the watcher with this first signal.
func KeyLesson(signal verifyspec.Signal) string { return "assay/lesson-" + string(signal) }
