package past

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const span = "from: 2026-03-17T01:00:00Z, to: 2026-03-17T02:00:00Z"

func TestTheWaysToWriteAFileOfReleases(t *testing.T) {
	want := []Release{
		{Name: "1.10", From: at(1), To: at(2), Outcome: Bad, Args: map[string]string{"hash": "5e4567", "path": "/cart"}},
		{Name: "1", From: at(3), To: at(4)},
	}
	const first = `{"from": "2026-03-17T03:00:00Z", "to": "2026-03-17T04:00:00Z", "outcome": null}`
	const second = `{"name": 1.10, "from": "2026-03-17T01:00Z", "to": 1773712800, "outcome": "Bad ", "args": {"hash": " 5e4567", "path": "\/cart"}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[" + first + "," + second + "]")
	require.NoError(t, err)
	for _, text := range []string{
		"\ufeff---\r\n- {from: 2026-03-17T05:00:00+0200, to: 2026-03-17 04:00:00Z}\r\n" +
			"- {name: 1.10, " + span + ", outcome: BAD, args: {hash: 5e4567, path: /cart}}\r\n---\r\n",
		"[" + first + ",\n\t" + second + "]",
		first + "\n" + second + "\n",
		utf16,
	} {
		releases, _, err := Read(strings.NewReader(text), at(24))
		require.NoError(t, err, text)
		require.Equal(t, want, releases, text)
	}
}

func TestReadNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "lists no release",
		"releases: []":                        "must be a list of releases",
		"name,from,to":                        "must be a list of releases",
		"- {" + span + ", outcom: bad}":       `unknown field "outcom"; the nearest is "outcome"`,
		"- {" + span + ", outcome: broken}":   "release 1: outcome must be good or bad",
		"- {" + span + ", args: {hash: ''}}":  "args.hash is empty",
		"- {" + span + ", args: {newHash: }}": "args.newHash is empty",
		"- {" + span + ", to: now}":           `"to" already defined`,
		"\n- {name: v4, from: yesterday}":     `line 2: release v4: from "yesterday" is not a time`,
		"- {from: 2026-03-17 01:00}":          "no time zone",
		"- {from: 2026-03-17T01:00:00Z}":      "release 1: to is required",
		"- {from: 2026-03-17T02:00:00Z, to: 2026-03-17T01:00:00Z}": "from must be before to",
		"- {from: 2026-03-17T02:00:00Z, to: 2036-03-17T01:00:00Z}": "in the future",
		"- {name: a, " + span + "}\n- {name: a, " + span + "}":     "the same name",
	} {
		_, _, err := Read(strings.NewReader(text), at(24))
		require.ErrorContains(t, err, want, text)
	}
}

func TestAForgottenArgIsNamed(t *testing.T) {
	_, warnings, err := Read(strings.NewReader("- {"+span+", args: {canary: a}}\n- {"+span+", args: {canary: }}\n- {"+span+"}"), at(24))
	require.NoError(t, err)
	require.Equal(t, []string{
		"args.canary is empty in these releases: 2",
		"unlike the others, these releases do not give args.canary: 3",
	}, warnings)
}
