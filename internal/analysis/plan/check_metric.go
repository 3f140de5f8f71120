package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/assay/assay/internal/text/plaintext"
)

// metricChecker validates one metric, in Argo's order, and fills in its plan.
type metricChecker struct {
	*checker
	index  int
	metric *MetricPlan
	// uncertain is set once a number is unknown or malformed, which rules out the checks across numbers.
	uncertain bool
}

func (c *metricChecker) at(field string) string { return fmt.Sprintf("metrics[%d].%s", c.index, field) }

func (c *metricChecker) check() {
	spec := c.metric.Spec
	if spec.Name == "" {
		c.refuse(c.at("name"), "the metric has no name")
	} else if len(spec.Name) > maxName {
		c.refuse(c.at("name"), "the name is over the limit of %d bytes", maxName)
	} else if c.known(c.at("name"), "name", spec.Name) && slices.Index(c.metricNames(), spec.Name) < c.index {
		c.refuse(c.at("name"), "duplicate name '%s'", spec.Name)
	}
	c.checkLimits()
	c.checkSchedule()
	if _, err := KindOf(spec.Provider); err != nil {
		c.refuse(c.at("provider"), "%v", err)
		return
	}
	c.spareRun(c.checkBuiltIn)
	c.checkCondition("successCondition", spec.SuccessCondition)
	c.checkCondition("failureCondition", spec.FailureCondition)
	c.warnOfIdleSettings()
	c.spareRun(c.admit)
}

func (c *metricChecker) admit() {
	if c.opts.Admit == nil {
		return
	}
	if err := c.opts.Admit(c.metric); err != nil {
		c.refuse(c.at("provider"), "%v", err)
	}
}

// spareRun runs a check that Argo does not have. If that refuses a dry-run metric, only the metric ends.
func (c *metricChecker) spareRun(check func()) {
	known := len(c.problems)
	check()
	if !c.metric.DryRun || !c.metric.Rules.AtLeast(Rules4) {
		return
	}
	for i := known; i < len(c.problems); i++ {
		if problem := &c.problems[i]; problem.Stage == StageSpec {
			problem.Stage, c.metric.Broken = StageWarning, cmp.Or(c.metric.Broken, plaintext.Cut(problem.Cause, MaxMessage))
		}
	}
}

func (c *metricChecker) number(field string, value *intstr.IntOrString, fallback, least int32) int32 {
	if value == nil {
		return fallback
	}
	if c.known(c.at(field), field, value.String()) {
		number, err := parseWhole(value.String(), least)
		if err == nil {
			return number
		}
		c.refuse(c.at(field), "%s %v", field, err)
	}
	c.uncertain = true
	return fallback
}

func (c *metricChecker) checkLimits() {
	m, limits := c.metric, &c.metric.Limits
	limits.ConsecutiveSuccess = c.number("consecutiveSuccessLimit", m.Spec.ConsecutiveSuccessLimit, 0, 0)
	limits.Failure = c.number("failureLimit", m.Spec.FailureLimit, 0, LimitOff)
	streakLimited := m.Settings.ConsecutiveFailureLimit != nil || slices.Contains(c.openSettings, "consecutiveFailureLimit")
	if !c.uncertain && limits.Failure == LimitOff && limits.ConsecutiveSuccess == 0 && !streakLimited {
		c.refuse(c.at("failureLimit"), "failureLimit and consecutiveSuccessLimit cannot both be disabled")
	}
	limits.Inconclusive = c.number("inconclusiveLimit", m.Spec.InconclusiveLimit, 0, 0)
	limits.ConsecutiveError = c.number("consecutiveErrorLimit", m.Spec.ConsecutiveErrorLimit, defaultConsecutiveErrorLimit, 0)
	m.Count = c.number("count", m.Spec.Count, 0, 0)
	if c.uncertain || m.Count == 0 {
		return
	}
	if needed := int64(max(limits.Failure, 0)) + int64(limits.ConsecutiveSuccess); int64(m.Count) < needed {
		c.refuse(c.at("count"), "count (%d) must be >= failureLimit + consecutiveSuccessLimit (%d)", m.Count, needed)
	}
	if m.Count < limits.Inconclusive {
		c.refuse(c.at("count"), "count (%d) must be >= inconclusiveLimit (%d)", m.Count, limits.Inconclusive)
	}
}

func (c *metricChecker) checkSchedule() {
	m := c.metric
	if m.Spec.Interval == "" {
		if m.Count > 1 {
			c.refuse(c.at("count"), "interval must be specified when count > 1")
		}
		m.Count = 1
	}
	var parsed bool
	if m.Interval, parsed = c.duration("interval", "interval", m.Spec.Interval); parsed && m.Interval < MinInterval {
		// A metric that is measured once never waits for its interval.
		mayMeasureOnce := m.Count == 1 || (m.Spec.Count != nil && c.args.awaits(m.Spec.Count.String()))
		if mayMeasureOnce && m.Rules.AtLeast(Rules3) {
			m.Interval = 0
		} else {
			c.refuse(c.at("interval"), "interval %s is under the limit of %s", m.Spec.Interval, MinInterval)
		}
	}
	// Argo's message has the field's former name.
	m.InitialDelay, _ = c.duration("initialDelay", "startDelay (initialDelay)", m.Spec.InitialDelay)
}

func (c *metricChecker) duration(field, subject, text string) (time.Duration, bool) {
	if text == "" || !c.known(c.at(field), field, text) {
		return 0, false
	}
	duration, err := ParseDuration(text)
	if err != nil {
		c.refuse(c.at(field), "invalid %s: %v", subject, err)
	}
	return duration, err == nil
}

func (c *metricChecker) checkCondition(field, text string) {
	if text == "" {
		return
	}
	m := c.metric
	compiled, err := compileWithStandIns(m.Kind, text)
	evaluated := m.Judged() || (m.Kind == KindJob && slices.Contains(c.openSettings, "jobResult"))
	switch {
	case !evaluated && m.Kind == KindJob:
		c.warn(c.at(field), `%s is not evaluated for a Job; remove it, or set the arg assay.jobResult to "true"`, field)
	case !evaluated && m.Kind != KindPlugin:
		c.warn(c.at(field), "%s is not evaluated for %s; remove it", field, m.Kind)
	case err != nil:
		cause := fmt.Sprintf(`%s "%s" does not compile: %v`, field, plaintext.OneLine(text), err)
		if evaluated && !m.DryRun {
			c.refuse(c.at(field), "%s", cause)
			return
		}
		c.warn(c.at(field), "%s", cause)
		if evaluated {
			m.Broken = plaintext.Cut(cause, MaxMessage)
		}
	case compiled.neverBoolean():
		c.warn(c.at(field), `%s "%s" does not yield true or false; compare it with something`, field, plaintext.OneLine(text))
	case evaluated && compiled.ReadsPrevious:
		m.MemoryBudget = memoryBudget
	}
}

func (c *metricChecker) warnOfIdleSettings() {
	m := c.metric
	if c.uncertain {
		return
	}
	if m.Count > 0 && m.Settings.MinSuccesses > m.Count && !m.Decisive() {
		c.warn(c.at("count"), "assay.minSuccesses (%d) is above count (%d), so the metric cannot pass", m.Settings.MinSuccesses, m.Count)
	}
	if m.Settings.MinSuccesses > 1 && m.Decisive() {
		c.warn(c.at("provider"), "%s succeeds once, so with assay.minSuccesses (%d) it cannot pass; set that to 1 for this metric",
			m.Kind, m.Settings.MinSuccesses)
	}
	if limit := m.Settings.ConsecutiveFailureLimit; limit != nil && m.Limits.Failure != LimitOff && m.Limits.Failure < *limit {
		c.warn(c.at("failureLimit"), "failureLimit (%d) is always exceeded before assay.consecutiveFailureLimit (%d); raise it, or set it to -1",
			m.Limits.Failure, *limit)
	}
	if deadline := m.Settings.Deadline; deadline > 0 && m.InitialDelay >= deadline {
		c.warn(c.at("initialDelay"), "assay.deadline (%s) passes before initialDelay (%s), so the metric is never measured", deadline, m.InitialDelay)
	}
}
