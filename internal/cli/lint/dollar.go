package lint

import (
	"regexp"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/cli/manifest"
	"github.com/assay/assay/internal/text/plaintext"
)

var dollarTag = regexp.MustCompile(`\$(\{\{\s*args\.[^{}]*\}\})`)

// checkDollars finds args in Kargo's syntax, ${{ args.x }}. The tag is filled in and the dollar sign
// stays, so a selector matches nothing and the query finds no data.
func (l *linter) checkDollars(object *manifest.Object, args []v1alpha1.Argument, metrics []v1alpha1.Metric) {
	check := func(at place, text string) {
		if tag := dollarTag.FindStringSubmatch(text); tag != nil {
			l.report(at, Warning, ruleStrayDollar, "%s is Kargo's syntax, and here it leaves a $ in front of the value; write %s",
				plaintext.Cut(tag[0], 80), plaintext.Cut(tag[1], 80))
		}
	}
	for i, arg := range args {
		if arg.Value != nil {
			check(argAt(object, i).sub(".value"), *arg.Value)
		}
	}
	for i, metric := range metrics {
		plan.VisitTexts(metric, func(field, text string) { check(place{object, "spec"}.sub(".metrics[%d].%s", i, field), text) })
	}
}
