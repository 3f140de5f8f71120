package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/verify"
)

// Log returns the latest piece of a log that a metric kept, labelled with its measurement. It leaves
// out one that Signals already shows.
func Log(metric *history.Metric) Fact {
	signals := SignalsOf(metric)
	for i := range slices.Backward(metric.Measurements) {
		switch log := logOf(&metric.Measurements[i]); {
		case log.Text == "":
		case len(signals) > 0 && signals[0].Log == log:
			return Fact{}
		default:
			return log
		}
	}
	return Fact{}
}

func logOf(m *history.Measurement) Fact {
	label, text := "End of the log of", m.Metadata[plan.KeyJobLog]
	if text == "" {
		label, text = "The canary's log at", m.Metadata[verify.KeyLog]
	}
	return Fact{fmt.Sprintf("%s #%d, %s", label, m.Number, Outcome(m)), strings.TrimRight(plaintext.Clean(text), "\n")}
}
