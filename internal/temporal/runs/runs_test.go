package runs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
)

func TestLiteral(t *testing.T) {
	for text, want := range map[string]string{
		"shop/error-rate 0.5": "shop/error-rate 0.5",
		"**a**\n[b](c)":       "` **a** [b](c) `",
		"a`b``c | d":          "``` a`b``c ¦ d ```",
		"www.example.com":     "` www.example.com `",
		"a--b 1/2":            "` a--b 1/2 `",
	} {
		assert.Equal(t, want, runs.Literal(text))
	}
}

func TestTheLongestWorkflowIDLeavesRoomForAChild(t *testing.T) {
	uid := runs.NewUID()
	id := runs.WorkflowID(contract.RunRef{Origin: contract.Shadow, Namespace: strings.Repeat("n", 63), Name: "first" + strings.Repeat("x", 244) + "last", UID: uid})
	assert.LessOrEqual(t, len(id+"/metric-199/2147483647"), 255)
	assert.Contains(t, id, "/first")
	assert.Contains(t, id, "last/"+uid)
}

func TestOnlyANameThatKubernetesRefusesIsEscaped(t *testing.T) {
	assert.Equal(t, "shop/api-7.b/u", runs.WorkflowID(contract.RunRef{Namespace: "shop", Name: "api-7.b", UID: "u"}))
	assert.Equal(t, "caf%C3%A9/a%2Fb%0A/u", runs.WorkflowID(contract.RunRef{Namespace: "café", Name: "a/b\n", UID: "u"}))
}
