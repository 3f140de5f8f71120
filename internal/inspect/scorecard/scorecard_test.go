package scorecard_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/scorecard"
	"github.com/assay/assay/internal/temporal/contract"
)

// story takes one word for each background run, an hour apart: the stable and the canary revision, and what happened.
// p is promoted, s stopped, a promoted with the finding accepted, w would have been stopped, and o observed and fine.
func story(text string) scorecard.Scorecard {
	var runs []history.Overview
	at, revision, canary, errors := time.Unix(0, 0), 0, "", []verifyspec.Signal{verifyspec.LogErrors}
	for word := range strings.FieldsSeq(text) {
		if at = at.Add(time.Hour); word == "later" {
			at = at.Add(48 * time.Hour)
			continue
		}
		if word[1:2] != canary {
			revision, canary = revision+1, word[1:2]
		}
		run := history.Overview{
			RunRef:    contract.RunRef{Namespace: "shop", Rollout: "<cart>", Revision: strconv.Itoa(revision), Stage: "background"},
			StartedAt: at, CompletedAt: at, Phase: v1alpha1.PhaseSuccessful,
			Audit: contract.Audit{
				Departure: rollout.Departure{Stable: word[:1], Canary: canary, PauseSeconds: 300}, VouchedAfterSeconds: 340,
				EndedBy: contract.EndedByTermination, TerminationCause: rollout.CausePromoted,
			},
		}
		run.Judged = []verifyspec.Signal{verifyspec.Crashes, verifyspec.LogErrors}
		switch word[2] {
		case 's':
			run.Phase, run.Stopping, run.EndedBy, run.TerminationCause = "", errors, contract.EndedByLimits, ""
		case 'a':
			run.Accepted = []verifyspec.Acceptance{{Signal: verifyspec.LogErrors, Subject: word}}
		case 'w':
			run.WouldBe, run.WouldStop = v1alpha1.PhaseFailed, errors
		case 'o':
			run.WouldBe = v1alpha1.PhaseSuccessful
		}
		runs = append(runs, run)
	}
	return scorecard.New(runs, time.Time{})
}

func TestWhatPeopleDidAfterwardsIsCounted(t *testing.T) {
	for name, tc := range map[string]struct {
		story string
		want  scorecard.Counts
	}{
		"a stop that was fixed":           {"ABs ACp", scorecard.Counts{Judged: 2, Stopped: 1}},
		"accepted and retried":            {"ABs ABa", scorecard.Counts{Judged: 1, Stopped: 1, Overruled: 1}},
		"accepted for the next release":   {"ABs ACa", scorecard.Counts{Judged: 2, Stopped: 1, Overruled: 1}},
		"forced with no run":              {"ABs BCp", scorecard.Counts{Judged: 2, Stopped: 1, Overruled: 1}},
		"forced, and then taken back":     {"ABs BAp", scorecard.Counts{Judged: 2, Stopped: 1}},
		"a pass that was undone":          {"ABp BAp", scorecard.Counts{Judged: 2, Undone: 1}},
		"undone by a fast rollback":       {"ABp ACp", scorecard.Counts{Judged: 2, Undone: 1}},
		"going back days later":           {"ABp later BAp", scorecard.Counts{Judged: 2}},
		"an alarm that nobody acted on":   {"ABw BCo", scorecard.Counts{Judged: 2, WouldHaveStopped: 1, Kept: 1}},
		"an alarm that people agree with": {"ABw BAo", scorecard.Counts{Judged: 2, WouldHaveStopped: 1}},
	} {
		assert.Equal(t, tc.want, story(tc.story).Services[0].Counts, name)
	}
}

func TestEachSignalHasItsOwnCounts(t *testing.T) {
	service := story("ABs ACp").Services[0]
	assert.Equal(t, []scorecard.Signal{
		{Name: verifyspec.Crashes, Counts: scorecard.Counts{Judged: 2}}, {Name: verifyspec.LogErrors, Counts: scorecard.Counts{Judged: 2, Stopped: 1}},
	}, service.Signals)
	assert.Equal(t, 40, service.AddedSeconds, "beyond the Rollout's own pause")
}

func TestAdvice(t *testing.T) {
	for text, want := range map[string]string{
		"ABo BCo":             "Keep observing",
		"ABo BCo CDo DEo EFo": "is ready to be enforced",
		"ABo BCw CDo DEo EFo": "is not ready to be enforced: 1 of its 5",
		"ABs ABa BCs BCa":     "log-errors is noisy for shop/<cart>: people disagreed with 2 of its 2 alarms",
	} {
		advice := story(text).Advice
		require.Len(t, advice, 1, text)
		assert.Contains(t, advice[0], want)
	}
	assert.Empty(t, story("ABs ACp").Advice)
}

func TestANameStaysTextOnThePage(t *testing.T) {
	var page strings.Builder
	require.NoError(t, story("ABo").WriteHTML(&page))
	assert.Contains(t, page.String(), "<td>shop/&lt;cart&gt;</td>")
	assert.Contains(t, page.String(), "proxies for the truth")
}
