package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOldServerIsNamed(t *testing.T) {
	for text, want := range map[string]Level{"1.9.2": Warn, "1.30.4": Warn, "1.31.0": OK, "1.32.1-150.0": OK, "2.0.0": OK, "": OK} {
		assert.Equal(t, want, judgeVersion(text)[0].Level, text)
	}
}
