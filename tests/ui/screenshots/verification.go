package main

import (
	"slices"
	"strings"

	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/report"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/tests/simulate/releases"
	"github.com/assay/assay/tests/testenv"
)

// verificationPage plays a bad release of the scorecard through the shipped template, and returns its report.
func verificationPage(t testenv.T, fault string) string {
	const seed = 1
	changes := releases.Changes()
	i := slices.IndexFunc(changes, func(c releases.Change) bool { return c.Name == fault })
	if i < 0 {
		t.Fatalf("the scorecard has no release with %q", fault)
	}
	result, err := releases.NewWorld(releases.Services()[0], changes[i], seed).Play()
	must(t, err)
	if result.Ending != releases.Aborted {
		t.Fatalf("the release with %q was %s", fault, result.Ending)
	}
	run := contract.RunRef{Namespace: releases.Namespace, Name: releases.CanarySet + "-7", Rollout: releases.Workload, Revision: "7", Stage: "background"}
	var page strings.Builder
	must(t, report.Write(&page, report.HTML, report.Entry{Record: history.FromStatus(run, result.Plan, result.Status)}))
	return page.String()
}
