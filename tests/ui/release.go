package ui

import (
	"context"
	"net/url"
	"strings"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/cli/manifest"
	"github.com/assay/assay/internal/cli/standalone"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

// Release starts the first analysis of the manifests on the worker of `assay dev`. Unlike that of
// `assay run`, it stays to answer the Temporal UI's queries.
func Release(t testenv.T, dev *testenv.DevServer, manifests string) (workflowID, page string) {
	t.Helper()
	ctx := context.Background()
	files, err := manifest.Load([]string{"-"}, strings.NewReader(manifests))
	if err != nil {
		t.Fatalf("%v", err)
	}
	chosen, err := standalone.Choose(ctx, standalone.Selection{Files: files, Fallback: "default"})
	if err != nil {
		t.Fatalf("%v", err)
	}
	input := contract.Input{Run: chosen.Analyses[0].Run, Spec: chosen.Analyses[0].Object.Spec}
	input.Run.UID = runs.NewUID()
	started, err := (&runs.Launcher{Client: dev.Client, TaskQueue: config.Default().Temporal.TaskQueue}).Start(ctx, input)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return started.GetID(), runs.Link(dev.UIURL, dev.Connection.Namespace, started.GetID()) + "/" + url.PathEscape(started.GetRunID())
}
