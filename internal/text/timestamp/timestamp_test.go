package timestamp

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheWaysToWriteOneTime(t *testing.T) {
	for _, text := range []string{
		"2026-03-04T14:00:00Z", "2026-03-04 14:00:00Z", "2026-03-04T14:00Z", " 2026-03-04t14:00:00.000z\n", "2026-03-04\u00a014:00 UTC",
		"2026-03-04T15:00:00+0100", "2026-03-04 15:00:00 +0100", "2026-03-04 15:00:00+01", "2026-03-04 15:00:00 +0100 CET",
		"2026-03-04T19:30+05:30", "2026-03-04 9:00-05:00", "1772632800", "1772632800000",
	} {
		moment, err := Parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, time.Date(2026, 3, 4, 14, 0, 0, 0, time.UTC), moment, text)
	}
}

func TestAnUnclearTimeIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"2026-03-04 14:00:00":     "no time zone",
		"2026-03-04 14:00:00 CST": "write one such as",
		"03/04/2026 14:00 UTC":    "write one such as",
		"2026-03-04":              "write one such as",
		"20260304140000":          "write one such as",
		"2026-02-30T14:00Z":       "out of range",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}
