package verify_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
)

func TestAcceptingAFindingAcceptsNoMoreThanThat(t *testing.T) {
	const signal, subject = verifyspec.LogErrors, "kind"
	for name, tc := range map[string]struct {
		unit                  verify.Unit
		stable, accepted, now float64
		want                  bool
	}{
		"the same error again":   {verify.PerMinute, 0, 2, 5, true},
		"ten times as much":      {verify.PerMinute, 0, 2, 20, false},
		"a little slower":        {verify.Seconds, 0.1, 0.3, 0.35, true},
		"twice as slow again":    {verify.Seconds, 0.1, 0.3, 0.6, false},
		"as small a share":       {verify.Fraction, 0.25, 0.05, 0.04, true},
		"a tenth of that, still": {verify.Fraction, 0.25, 0.05, 0.005, false},
	} {
		report := verify.Report{Signal: signal, Findings: []verify.Finding{{Subject: subject, Sides: &verify.Sides{Canary: tc.accepted}}}}
		look, sides := verify.Look{Accepted: report.Acceptances()}, &verify.Sides{Canary: tc.now, Stable: tc.stable, Unit: tc.unit}
		assert.Equal(t, tc.want, look.Accepts(signal, subject, sides), name)
		assert.False(t, look.Accepts(signal, "another", sides), name)
		assert.False(t, look.Accepts(verifyspec.Warnings, subject, sides), name)
		assert.Equal(t, tc.want, len(look.Excused()) == 1, name)
	}
}
