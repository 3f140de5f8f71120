package lint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/cli/manifest"
	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/text/spelling"
)

// experiment is a standalone Experiment or an experiment step, in the form of a step.
type experiment struct {
	manifest.ExperimentStep
	at        place
	retention []v1alpha1.MeasurementRetention
}

func (l *linter) checkExperiment(file *manifest.Experiment) {
	e := &experiment{at: place{file.Object, "spec"}, retention: file.Spec.MeasurementRetention}
	e.ExperimentBase = file.Spec.ExperimentBase
	for i, a := range file.Spec.Analyses {
		asStep := manifest.ExperimentAnalysis[v1alpha1.RolloutArgument]{
			Name: a.Name, TemplateName: a.TemplateName, ClusterScope: a.ClusterScope, RequiredForCompletion: a.RequiredForCompletion,
		}
		for j, arg := range a.Args {
			passed := v1alpha1.RolloutArgument{Name: arg.Name}
			if at := e.at.sub(".analyses[%d].args[%d]", i, j); arg.Value != nil {
				passed.Value = *arg.Value
			} else if !l.unreadAround(at) {
				l.report(at, Warning, ruleUnresolvedArg,
					"the arg %q has no value, and Argo ignores valueFrom in an Experiment; give it a value, or declare its source in the template", arg.Name)
			}
			asStep.Args = append(asStep.Args, passed)
		}
		e.Analyses = append(e.Analyses, asStep)
	}
	l.checkAnalysesOf(e, &rollout.Rollout{})
}

// checkAnalysesOf checks each analysis against its template. The Rollout resolves a step's args.
func (l *linter) checkAnalysesOf(e *experiment, r *rollout.Rollout) {
	named := map[string]bool{}
	for i, a := range e.Analyses {
		at := e.at.sub(".analyses[%d]", i)
		if named[a.Name] && a.Name != "" {
			l.report(at.sub(".name"), Error, ruleTemplates, "two analyses are named %q, and Argo makes one run for each name; rename one of them", a.Name)
		}
		named[a.Name] = true
		if a.TemplateName == "" {
			continue // the reader has reported it
		}
		ref := v1alpha1.AnalysisTemplateRef{TemplateName: a.TemplateName, ClusterScope: a.ClusterScope}
		if _, err := l.set.Find(ref, at.object); err != nil {
			l.report(at.sub(".templateName"), Warning, ruleTemplates, "%v", err)
		}
		// Argo validates an experiment's templates no more than those of background analysis.
		c := callChecker{linter: l, rollout: r, at: at, experiment: e, analysis: rollout.Analysis{Kind: rollout.Background, Spec: v1alpha1.RolloutAnalysis{
			Templates: []v1alpha1.AnalysisTemplateRef{ref}, Args: a.Args, DryRun: e.DryRun, MeasurementRetention: e.retention,
		}}}
		c.check()
	}
}

// tags lists what Argo fills in where the value of an experiment's arg has {{…}}.
func (e *experiment) tags() []string {
	tags := []string{"experiment.availableAt"}
	if e.Duration != "" {
		tags = append(tags, "experiment.finishedAt")
	}
	for _, pods := range e.Templates {
		tags = append(tags, "templates."+pods.Name+".podTemplateHash", "templates."+pods.Name+".replicaset.name")
	}
	return tags
}

// checkExperimentTags reports each {{…}} that Argo cannot fill in, which ends the Experiment as Error.
func (c callChecker) checkExperimentTags(at place, value string) {
	e := c.experiment
	known := e.tags()
	for _, tag := range anyTag.FindAllString(value, -1) {
		name := strings.TrimSpace(strings.Trim(tag, "{}"))
		if slices.Contains(known, name) || c.unreadAround(e.at.sub(".templates")) {
			continue
		}
		fix := cmp.Or(spelling.Suggest(name, known), "; write one of "+plaintext.Cut(strings.Join(known, ", "), 300))
		if name == "experiment.finishedAt" {
			fix = "; give the experiment a duration"
		}
		c.report(at, Error, ruleUnresolvedArg, "an experiment has no %s%s", plaintext.Cut(tag, 80), fix)
	}
}

// passedByExperiment says which args an Experiment passes on. Argo drops those without a value.
func (c callChecker) passedByExperiment(at place, arg v1alpha1.RolloutArgument) (filled v1alpha1.Argument, passed bool) {
	if at.object.Kind == v1alpha1.KindExperiment && !at.object.Has(at.field+".value") && !c.unreadAround(at) {
		return filled, false
	}
	filled = c.checkPassed(at, arg)
	if filled.Value != nil && anyTag.MatchString(*filled.Value) {
		c.checkExperimentTags(at.sub(".value"), *filled.Value)
		filled.Value = nil // only the running Experiment knows it
	}
	return filled, true
}

// reportOwnFieldRef reports a template's own fieldRef, which reads the Rollout that owns the run.
// The run of an experiment has none.
func (c callChecker) reportOwnFieldRef(arg v1alpha1.Argument) {
	c.report(c.at, Error, ruleUnresolvedArg,
		"%v, because a template's fieldRef reads a Rollout and this run belongs to an Experiment; pass the arg under args", plan.UnresolvedArgsError{arg.Name})
}
