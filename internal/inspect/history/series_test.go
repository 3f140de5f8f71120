package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
)

func TestSeries(t *testing.T) {
	const running, passed, unsure = v1alpha1.PhaseRunning, v1alpha1.PhaseSuccessful, v1alpha1.PhaseInconclusive
	at := func(second int64, phase v1alpha1.Phase) v1alpha1.Measurement {
		m := v1alpha1.Measurement{Phase: phase, StartedAt: run.Stamp(time.Unix(second, 0))}
		if phase.Final() {
			m.FinishedAt = m.StartedAt
		}
		return m
	}
	type step func(series) series
	outcome := func(number int, m v1alpha1.Measurement) step {
		return func(s series) series { return s.add(run.Outcome{Number: number, Measurement: &m}, nil) }
	}
	status := func(phase v1alpha1.Phase, measurements ...v1alpha1.Measurement) step {
		return func(s series) series {
			return s.merge(&v1alpha1.MetricResult{Phase: phase, Measurements: measurements})
		}
	}
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"a later outcome replaces an earlier": {
			[]step{outcome(1, at(1, running)), outcome(1, at(5, passed))}, "#1@1 Successful ",
		},
		"a status repeats nothing, though several share a second": {
			[]step{outcome(1, at(1, passed)), outcome(2, at(1, passed)), status(running, at(1, passed), at(1, passed))}, "#1@1 Successful #2@1 Successful ",
		},
		"an approval is in statuses alone": {
			[]step{status(running, at(1, running)), status(running, at(1, running)), status(passed, at(1, passed))}, "#1@1 Successful ",
		},
		"an adopted Job ends the measurement that was in flight": {
			[]step{status(running, at(1, passed), at(2, running)), outcome(7, at(9, passed))}, "#6@1 Successful #7@2 Successful ",
		},
		"the workflow overrules what a stop reported": {
			[]step{outcome(1, at(1, passed)), status(unsure, at(1, unsure))}, "#1@1 Inconclusive ",
		},
		"an old status does not reopen a measurement": {
			[]step{outcome(1, at(1, passed)), status(running, at(1, running))}, "#1@1 Successful ",
		},
	} {
		var s series
		for _, step := range c.steps {
			s = step(s)
		}
		got := ""
		for _, m := range s.numbered() {
			got += fmt.Sprintf("#%d@%d %s ", m.Number, m.StartedAt.Unix(), m.Phase)
		}
		assert.Equal(t, c.want, got, name)
	}
}
