package past

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	want := []Release{
		{Name: "1.10", From: at(1), To: at(2), Outcome: Bad, Args: map[string]string{"hash": "5e4567"}},
		{Name: "1", From: at(3), To: at(4)},
	}
	for _, text := range []string{
		"\ufeff---\r\n- {from: 2026-03-17T05:00:00+02:00, to: 2026-03-17T04:00:00Z}\r\n" +
			"- {name: 1.10, from: 2026-03-17T01:00:00Z, to: 2026-03-17T02:00:00Z, outcome: bad, args: {hash: 5e4567}}\r\n---\r\n",
		`[{"from": "2026-03-17T03:00:00Z", "to": "2026-03-17T04:00:00Z"},
		  {"name": "1.10", "from": "2026-03-17T01:00:00Z", "to": "2026-03-17T02:00:00Z", "outcome": "bad", "args": {"hash": "5e4567"}}]`,
	} {
		releases, err := Parse([]byte(text), at(24))
		require.NoError(t, err)
		require.Equal(t, want, releases)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	const span = "from: 2026-03-17T01:00:00Z, to: 2026-03-17T02:00:00Z"
	for text, want := range map[string]string{
		"":                                  "lists no release",
		"releases: []":                      "must be a list of releases",
		"- {" + span + ", result: bad}":     "field result not found",
		"- {" + span + ", outcome: broken}": "release 1: outcome must be good or bad",
		"- {from: yesterday}":               "release 1: from must be a time",
		"- {from: 2026-03-17T01:00:00Z}":    "release 1: to must be a time",
		"- {from: 2026-03-17T02:00:00Z, to: 2026-03-17T01:00:00Z}": "from must be before to",
		"- {from: 2026-03-17T02:00:00Z, to: 2036-03-17T01:00:00Z}": "in the future",
		"- {name: a, " + span + "}\n- {name: a, " + span + "}":     "the same name",
		"- {" + span + "}\n---\n- {" + span + "}":                  "one list",
	} {
		_, err := Parse([]byte(text), at(24))
		require.ErrorContains(t, err, want, text)
	}
}
