package standalone

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
)

func TestBackgroundAnalysisEndsOnceItCouldHaveFailed(t *testing.T) {
	measured := func(planned plan.MetricPlan, count, errors int32) (m history.Metric) {
		m.Plan, m.Phase, m.Count, m.ConsecutiveError = planned, v1alpha1.PhaseRunning, count, errors
		return m
	}
	endless, counted := plan.MetricPlan{}, plan.MetricPlan{Count: 5}
	tolerant := plan.MetricPlan{Limits: plan.Limits{Failure: 2}}
	streak := plan.MetricPlan{Limits: plan.Limits{Failure: plan.LimitOff}, Settings: plan.Settings{ConsecutiveFailureLimit: new(int32(3))}}
	demanding := plan.MetricPlan{Settings: plan.Settings{MinSuccesses: 4}}
	finished := measured(counted, 5, 0)
	finished.Phase = v1alpha1.PhaseSuccessful
	type metrics = []history.Metric
	for name, test := range map[string]struct {
		metrics metrics
		want    bool
	}{
		"no plan yet":                        {nil, false},
		"nothing measured":                   {metrics{measured(endless, 0, 0)}, false},
		"one measurement could have failed":  {metrics{measured(endless, 1, 0)}, true},
		"the last measurement was an error":  {metrics{measured(endless, 3, 1)}, false},
		"within the failure limit":           {metrics{measured(tolerant, 2, 0)}, false},
		"past the failure limit":             {metrics{measured(tolerant, 3, 0)}, true},
		"within the consecutive limit":       {metrics{measured(streak, 3, 0)}, false},
		"past the consecutive limit":         {metrics{measured(streak, 4, 0)}, true},
		"short of its successes":             {metrics{measured(demanding, 3, 0)}, false},
		"beside a metric that ends by count": {metrics{measured(endless, 4, 0), measured(counted, 4, 0)}, false},
		"once that one has ended":            {metrics{measured(endless, 4, 0), finished}, true},
	} {
		assert.Equal(t, test.want, measuredEnough(&history.Record{Metrics: test.metrics}), name)
	}
}
