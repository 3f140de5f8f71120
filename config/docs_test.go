package config

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/configuration.md")
	require.NoError(t, err)
	for _, o := range options {
		assert.Contains(t, string(page), "`"+o.key+"`")
	}
}
