package spelling_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/internal/text/spelling"
)

func TestOnlyANearNameIsOffered(t *testing.T) {
	known := []string{"count", "failureLimit", "host", "interval", "service-name", "wait"}
	for word, want := range map[string]string{
		"failurLimit": "failureLimit", "FAILURELIMIT": "failureLimit", "failure_limit": "failureLimit", "failureLimitPercent": "failureLimit",
		"hots": "host", "wiat": "wait", "service": "service-name", "intervall": "interval",
		"banana": "", "port": "", "region": "", "x": "", "in": "", "timeout": "", "": "",
	} {
		assert.Equal(t, want, spelling.Nearest(word, known), word)
	}
	assert.Equal(t, `; the nearest is "host"`, spelling.Suggest("hots", known))
	assert.Empty(t, spelling.Suggest("banana", known))
}
