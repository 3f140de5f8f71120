package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay/assay/internal/text/spelling"
)

func (c *checker) metricNames() []string {
	names := make([]string, len(c.plan.Metrics))
	for i := range c.plan.Metrics {
		names[i] = c.plan.Metrics[i].Name()
	}
	return names
}

// lacksMetric reports whether it is certain that the run has no metric of this name.
func (c *checker) lacksMetric(name string) bool {
	return !slices.ContainsFunc(c.metricNames(), func(other string) bool { return other == name || isDeferred(other) })
}

// refuseMissingMetric only warns about a template, whose run may get the metric from another.
func (c *checker) refuseMissingMetric(field, subject, name string) {
	stage := StageSpec
	if c.opts.Open {
		stage = StageWarning
	}
	c.report(stage, field, "%s names the metric %q, which the run lacks%s", subject, name, spelling.Suggest(name, c.metricNames()))
}

// readSettings returns the cluster's defaults and the valid assay.* args.
func (c *checker) readSettings() (defaults, given []assignment) {
	defaults, err := defaultAssignments(c.opts.Defaults)
	if err != nil {
		c.refuse("", "the configuration's defaults: %v", err)
	}
	for _, arg := range c.plan.Args {
		rest, isSetting := strings.CutPrefix(arg.Name, SettingPrefix)
		if !isSetting {
			continue
		}
		var a assignment
		a.setting, a.metric, _ = strings.Cut(rest, ".")
		if c.readSetting(arg.Name, &a) {
			given = append(given, a)
		}
	}
	return defaults, given
}

func (c *checker) readSetting(arg string, a *assignment) bool {
	field := c.argField(arg)
	def, known := settings[a.setting]
	if !known {
		fix := "the settings are " + strings.Join(settingNames(), ", ")
		if nearest := spelling.Nearest(a.setting, settingNames()); nearest != "" {
			fix = "the nearest is " + SettingPrefix + nearest
		}
		c.refuse(field, "%s is not a setting; %s", arg, fix)
		return false
	}
	if a.metric != "" && c.lacksMetric(a.metric) {
		c.refuseMissingMetric(field, arg, a.metric)
	}
	if i := slices.Index(c.metricNames(), a.metric); i >= 0 && a.metric != "" && def.only != "" && c.plan.Metrics[i].Kind != def.only {
		c.refuse(field, "%s is for %s metrics, and %q is not one", arg, def.only, a.metric)
	}
	value, err := c.args.read(arg)
	if err != nil {
		c.report(StageArgs, field, "%s: %v", arg, err)
		return false
	}
	if !c.known(field, arg, value) {
		c.openSettings = append(c.openSettings, a.setting)
		return false
	}
	a.value = strings.TrimSpace(value)
	if err := def.apply(&Settings{}, a.value); err != nil {
		c.refuse(field, "%s: %v", arg, err)
		return false
	}
	return true
}

// known reports whether a text that the plan needs has its value, and refuses one from a Secret.
func (c *checker) known(field, subject, text string) bool {
	if c.usesSecret(text) {
		c.refuse(field, "%s cannot come from a Secret; give its arg a value", subject)
	}
	return !c.args.awaits(text)
}

func (c *checker) usesSecret(text string) bool {
	return slices.ContainsFunc(References(text), func(reference string) bool {
		name, _, _ := SplitReference(reference, c.args.declared)
		return slices.ContainsFunc(c.plan.Secrets, func(secret SecretArg) bool { return secret.Arg == name })
	})
}

// checkOrder validates assay.after: its metrics exist, and none waits for itself.
func (c *checker) checkOrder() {
	names := c.metricNames()
	cleared := map[string]bool{}
	var visit func(trail []string) bool
	visit = func(trail []string) bool {
		name := trail[len(trail)-1]
		if start := slices.Index(trail, name); start < len(trail)-1 {
			c.refuse(c.argField("assay.after."+name), "assay.after forms a cycle: %s", strings.Join(trail[start:], " -> "))
			return false
		}
		if i := slices.Index(names, name); i >= 0 && !cleared[name] {
			for _, earlier := range c.plan.Metrics[i].Settings.After {
				if !visit(append(trail, earlier)) {
					return false
				}
			}
		}
		cleared[name] = true
		return true
	}
	acyclic := true
	for i := range c.plan.Metrics {
		metric := &c.plan.Metrics[i]
		field := c.argField("assay.after." + metric.Name())
		for _, earlier := range metric.Settings.After {
			subject := fmt.Sprintf("assay.after of %q", metric.Name())
			if c.lacksMetric(earlier) {
				c.refuseMissingMetric(field, subject, earlier)
			} else if j := slices.Index(names, earlier); j >= 0 && c.plan.Metrics[j].neverSucceeds() {
				c.warn(field, "%s waits for %q, which is endless; give that a count or a consecutiveSuccessLimit", subject, earlier)
			}
		}
		acyclic = acyclic && visit([]string{metric.Name()})
	}
}

func (m *MetricPlan) neverSucceeds() bool {
	return m.Interval > 0 && m.Spec.Count == nil && m.Spec.ConsecutiveSuccessLimit == nil && !m.Decisive()
}
