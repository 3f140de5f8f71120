package traffic

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/internal/verify"
)

func TestARowThatChancePutPastItsLimitDoesNotReadAsAFailure(t *testing.T) {
	route := test{subject: "/cart errors", rule: shareRule{leeway: 1, floor: 0.1}}
	rows := rowsOf([]result{
		{test: route, outcome: verify.Harm, seen: tally{Amount: 30, Requests: 60}},
		{test: route, outcome: verify.Clear, seen: tally{Amount: 1, Requests: 2}},
		{test: route, outcome: verify.Clear, seen: tally{Amount: 1, Requests: 100}},
	})
	assert.Equal(t, []verify.Row{
		{Name: "/cart errors", Sides: verify.Sides{Canary: 0.5, Limit: new(0.1)}},
		{Name: "/cart errors (of 2 requests)", Sides: verify.Sides{Canary: 0.5}},
		{Name: "/cart errors", Sides: verify.Sides{Canary: 0.01, Limit: new(0.1)}},
	}, rows)
}
