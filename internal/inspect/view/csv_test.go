package view_test

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/temporal/contract"
)

func csvRow(t *testing.T, overview history.Overview) map[string]string {
	var out bytes.Buffer
	require.NoError(t, view.WriteCSV(&out, []history.Overview{overview}))
	require.Equal(t, 2, strings.Count(out.String(), "\n"), "a run takes one line")
	rows, err := csv.NewReader(&out).ReadAll()
	require.NoError(t, err)
	cells := map[string]string{}
	for i, column := range rows[0] {
		cells[column] = rows[1][i]
	}
	return cells
}

func TestCSVAnswersAnAudit(t *testing.T) {
	assert.Equal(t, map[string]string{
		"namespace": "shop", "name": "cart-1", "rollout": "cart", "revision": "4", "stage": "step 2", "phase": "Successful", "origin": "cluster", "uid": "u",
		"accepted": `verified: "ada" for "latency" because "a slower hash"`,
		"would_be": "Failed", "would_be_cause": "too slow",
		"started_at": "2026-11-03T09:00:00Z", "completed_at": "", "ended_by": "termination", "termination_cause": "forced", "message": "Run Terminated",
		"templates": "errors cluster/latency", "images": "cart:2 proxy:1",
		"approved_by": `verified: "ada" for "owner", not verified: "x\", verified: \"cto" for "security"`, "rejected_by": `not verified: "bo" for "dry"`,
	}, csvRow(t, history.Overview{
		RunRef: contract.RunRef{Origin: contract.Cluster, Namespace: "shop", Name: "cart-1", UID: "u", Rollout: "cart", Revision: "4", Stage: "step 2"},
		Phase:  "Successful", Message: "Run Terminated", StartedAt: time.Date(2026, 11, 3, 10, 0, 0, 5, time.FixedZone("", 3600)),
		Audit: contract.Audit{
			Templates: []string{"errors", "cluster/latency"}, Images: []string{"cart:2", "proxy:1"},
			EndedBy: contract.EndedByTermination, TerminationCause: rollout.CauseForced,
			Score:    run.Score{WouldBe: "Failed", WouldBeCause: "too slow"},
			Accepted: []verifyspec.Acceptance{{Signal: verifyspec.Latency, By: "ada", Reason: "a slower hash", Verified: true}},
			Answers: []run.AnswerRecord{
				{Metric: "owner", Approved: true, By: "ada", Verified: true}, {Metric: "dry", By: "bo"},
				{Metric: "security", Approved: true, By: `x", verified: "cto`},
			},
		},
	}))
}

func TestNoCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		`=SUM(A1:A9)`:   `'=SUM(A1:A9)`,
		"\t\r\n +1":     `'+1`,
		"-1":            `'-1`,
		"@A1":           `'@A1`,
		"＝1":            `'＝1`,
		"\x1b[31m=1":    `'=1`,
		`a;=1; "+2`:     `a;'=1;' "+2`,
		"a = b, c\n= d": "a = b, c = d",
	} {
		cells := csvRow(t, history.Overview{Message: text, RunRef: contract.RunRef{Revision: text}, Audit: contract.Audit{Images: []string{text}}})
		assert.Equal(t, []string{want, want, want}, []string{cells["message"], cells["revision"], cells["images"]})
	}
}
