package contract

import "github.com/assay/assay/internal/analysis/run"

const (
	// SignalAnswered makes the workflow read the answers to its approvals from the run's object. It has
	// no payload, since whoever can send a signal can write anything in it.
	SignalAnswered = "answered"
	// ActivityReadAnswers takes Questions and returns a list of run.Answer.
	ActivityReadAnswers = "ReadAnswers"
)

// Questions are the approvals that a run waits for.
type Questions struct {
	Run     RunRef         `json:"run"`
	Waiting []run.Question `json:"waiting"`
}
