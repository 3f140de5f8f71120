package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/text/plaintext"
)

// Question is a waiting approval, already clean.
type Question struct {
	Metric, Prompt string
	// Deadline is a sentence.
	Deadline string
	// Commands approve and reject.
	Commands []string
}

// Questions returns a run's waiting approvals for a document, whose reader may have only a kubeconfig.
func Questions(record *history.Record) []Question {
	var questions []Question
	for _, metric := range record.Approvals() {
		if record.Origin == contract.Cluster {
			questions = append(questions, Page{Program: "kubectl assay"}.question(record, metric, true))
		} else {
			questions = append(questions, Page{}.question(record, metric, false))
		}
	}
	return questions
}

// question names the run by its workflow id unless byName is set, since another run may have the same name.
func (p Page) question(record *history.Record, metric *history.Metric, byName bool) Question {
	words := []string{record.WorkflowID}
	if byName {
		words = []string{record.Name, "-n", record.Namespace}
	}
	if len(record.Approvals()) > 1 {
		words = append(words, "--metric="+metric.Name)
	}
	words = append(words, p.Target...)
	for i, word := range words {
		words[i] = plaintext.Line(ShellWord(word))
	}
	program, arguments := cmp.Or(p.Program, "assay"), strings.Join(words, " ")
	question := Question{
		Metric: plaintext.Line(metric.Name), Prompt: plaintext.Clean(metric.Last().Metadata[run.KeyPrompt]), Deadline: "It has no deadline.",
		Commands: []string{program + " approve " + arguments, program + " reject " + arguments},
	}
	if until := answerBy(record, metric); !until.IsZero() {
		question.Deadline = "With no answer by " + until.UTC().Format(TimeLayout) + ", it ends Inconclusive."
	}
	return question
}

// answerBy is the earlier of the approval's own timeout and its metric's deadline, or zero if it has neither.
func answerBy(record *history.Record, metric *history.Metric) (until time.Time) {
	if deadline := metric.Plan.Settings.Deadline; deadline > 0 {
		until = record.StartedAt.Add(deadline)
	}
	if timeout := metric.Last().ResumeAt; timeout != nil && (until.IsZero() || timeout.Time.Before(until)) {
		return timeout.Time
	}
	return until
}
