package workflows

import (
	"slices"
	"time"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// rules1Path is what release 0.1.0 did differently on the quick path. Its histories need the same
// commands to replay. For a metric of later rules these methods do nothing.
type rules1Path struct {
	// quick names the frequent, read-only metrics whose last answer was quick.
	quick []string
	// noted says that a quick measurement of this workflow task has reported its own progress.
	noted bool
}

func (p *rules1Path) quickWait(task run.Task) time.Duration {
	if task.Op == run.OpStart && slices.Contains(p.quick, task.Metric.Name()) {
		return run.ShortestQuickWait
	}
	return 0
}

func (p *rules1Path) setQuick(metric *plan.MetricPlan, quick bool) {
	p.quick = slices.DeleteFunc(p.quick, func(name string) bool { return name == metric.Name() })
	if quick && !metric.Rules.AtLeast(plan.Rules3) {
		p.quick = append(p.quick, metric.Name())
	}
}

func (p *rules1Path) answeredNormally(metric *plan.MetricPlan, outcome run.Outcome) {
	p.setQuick(metric, metric.ReadOnly() && metric.Frequent() && outcome.Measurement != nil && outcome.Took <= run.ShortestQuickWait/2)
}

func (p *rules1Path) answeredQuickly(task run.Task, outcome run.Outcome) {
	p.noted = p.noted || (outcome.Succeeded() && !task.Metric.Rules.AtLeast(plan.Rules3))
}

// takeNoted reports whether this workflow task's progress needs no note of its own.
func (p *rules1Path) takeNoted() bool {
	noted := p.noted
	p.noted = false
	return noted
}
