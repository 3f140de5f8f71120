// Package lint finds the mistakes in templates, runs, Rollouts and Experiments without a cluster. It
// calls the engine's own validation, and adds rules for what is valid but probably not intended.
package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/cli/manifest"
)

// Options shapes a check.
type Options struct {
	// Argo makes each use of an assay extension an error.
	Argo bool
	// Defaults are the configuration's cluster-wide settings.
	Defaults map[string]string
	// Enforced returns the platform team's rules for a namespace. It may be nil.
	Enforced func(namespace string) []plan.Enforcement
}

type linter struct {
	set      *manifest.Set
	opts     Options
	engine   *judge.Judge
	findings []Finding
	// unread holds, by object, the fields that could not be read.
	unread map[*manifest.Object][]string
	// uses says how the files use each template. One that they do not use has no entry.
	uses map[*manifest.Template]*usage
}

type usage struct {
	// mentions are the args that the template, or one that it is merged with, refers to.
	mentions []string
	// incomplete is set if it is merged with a template that the files lack.
	incomplete bool
	// background and gating say in which kinds of analysis a Rollout names it.
	background, gating bool
}

// Check returns every finding in the files, by file and line.
func Check(set *manifest.Set, opts Options) Report {
	l := &linter{set: set, opts: opts, engine: judge.New(), unread: map[*manifest.Object][]string{}, uses: map[*manifest.Template]*usage{}}
	l.addReadingProblems()
	for _, r := range set.Rollouts {
		l.checkRollout(r)
	}
	for _, e := range set.Experiments {
		l.checkExperiment(e)
	}
	l.checkTemplates()
	for _, run := range set.Runs {
		l.checkRun(run)
	}
	report := Report{Files: len(set.Files), Objects: len(set.Runs) + len(set.Templates) + len(set.Rollouts) + len(set.Experiments)}
	if report.Objects == 0 && len(l.findings) == 0 && len(set.Files) > 0 {
		l.findings = append(l.findings, Finding{File: set.Files[0], Severity: Warning, Rule: ruleManifest,
			Cause: "the input holds no analysis template, AnalysisRun, Rollout or Experiment", Fix: "check that these are the files you meant"})
	}
	report.add(l.sorted())
	return report
}

func (l *linter) addReadingProblems() {
	for _, problem := range l.set.Problems {
		severity := Error
		// A Secret in a repository often holds a placeholder that another tool fills in.
		if problem.Severity == manifest.Warning || problem.Object != nil && problem.Object.Kind == manifest.KindSecret {
			severity = Warning
		}
		if problem.Severity == manifest.Error && problem.Object != nil {
			l.unread[problem.Object] = append(l.unread[problem.Object], problem.Field)
		}
		l.findings = append(l.findings, newFinding(problem, severity, ruleManifest))
	}
}

// place is a field of an object.
type place struct {
	object *manifest.Object
	field  string
}

func (p place) sub(format string, args ...any) place {
	return place{p.object, p.field + fmt.Sprintf(format, args...)}
}

// report adds a finding. Its message is the cause, a semicolon, and the fix.
func (l *linter) report(at place, severity Severity, rule, format string, args ...any) {
	problem := at.object.Problem(manifest.Error, at.field, format, args...)
	l.findings = append(l.findings, newFinding(problem, severity, rule))
}

// unreadAround reports whether the field, a part of it or one that holds it could not be read.
// Rules skip such a field, because their findings would only repeat that problem.
func (l *linter) unreadAround(at place) bool {
	return slices.ContainsFunc(l.unread[at.object], func(field string) bool { return within(field, at.field) || within(at.field, field) })
}

// unreadNamed reports whether a field of this name was misplaced or malformed anywhere under at.
func (l *linter) unreadNamed(at place, name string) bool {
	return slices.ContainsFunc(l.unread[at.object], func(field string) bool { return within(field, at.field) && strings.HasSuffix(field, "."+name) })
}

func within(inner, outer string) bool {
	return inner == outer || strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
}

// sorted also drops repeats, which a template gives when several Rollouts use it.
func (l *linter) sorted() []Finding {
	order := map[string]int{}
	for i, file := range l.set.Files {
		order[file] = i
	}
	seen := map[Finding]bool{}
	findings := slices.DeleteFunc(l.findings, func(f Finding) bool {
		repeated := seen[f]
		seen[f] = true
		return repeated
	})
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(order[a.File], order[b.File]), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return findings
}
