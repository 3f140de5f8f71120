// Package holdtest lists updates of a Rollout's status, with the hold's answer to each. A unit test
// gives them to the CEL library, and a lab test to a real API server.
package holdtest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube/admission"
)

// Update is one write of a Rollout's status. Every field is YAML, and has a default.
type Update struct {
	Labels, Spec string
	// Steps, Analysis and Canary complete spec.strategy.canary.
	Steps, Analysis, Canary string
	// Before is added to the status of a release at step 0, and After is the patch.
	Before, After string
	// Want is empty for an update that is admitted.
	Want admission.Reason
}

// Rollout returns the Rollout's manifest.
func (u Update) Rollout(name string) string {
	if !strings.Contains(u.Analysis, "templates") {
		u.Analysis = "templates: [{templateName: errors}], " + u.Analysis
	}
	return fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: %s, labels: {%s}}
spec: {strategy: {canary: {steps: %s, analysis: {%s}, %s}}, %s}
`, name, u.Labels, cmp.Or(u.Steps, "[{setWeight: 20}, {setWeight: 50}, {pause: {}}]"), u.Analysis, u.Canary, u.Spec)
}

// StatusBefore returns the fields of the status before the update.
func (u Update) StatusBefore() string {
	if strings.Contains(u.Before, "stableRS") {
		return "currentPodHash: new, " + u.Before
	}
	return "currentPodHash: new, stableRS: old, " + u.Before
}

// InstanceLabel is for Update.Labels.
func InstanceLabel(id string) string {
	if id == "" {
		return ""
	}
	return v1alpha1.LabelInstanceID + ": " + id
}

func record(phase, message string, besides ...string) string {
	return fmt.Sprintf("canary: {currentBackgroundAnalysisRunStatus: {name: run, status: %q, message: %q}, %s}", phase, message, strings.Join(besides, ", "))
}

// Records of the background run.
var (
	Unstarted = record("", "")
	Running   = record("Running", "")
	waiting   = record("Running", run.WaitingPrefix+"more")
	fresh     = record("Running", run.VouchesPrefix+"2999-01-01T00:00:00Z; and so on")
	stale     = record("Running", staleMessage)
)

// Parts of an update.
const (
	Next    = "currentStepIndex: 1, "
	End     = "currentStepIndex: 3, "
	Window  = "rollbackWindow: {revisions: 2}"
	OptedIn = "analysisRunMetadata: {labels: {" + v1alpha1.LabelInstanceID + ": blue}}"

	lastStep     = "currentStepIndex: 2"
	atEnd        = "currentStepIndex: 3"
	promoted     = "stableRS: new, "
	staleMessage = run.VouchesPrefix + "2001-01-01T00:00:00Z; and so on"
)

// WhileUp are the updates under a fresh heartbeat.
func WhileUp() map[string]Update {
	const (
		notStarted, missing = admission.ReasonNotStarted, admission.ReasonMissingEvidence
		lastLook, notPassed = admission.ReasonLastLook, admission.ReasonNotPassed
		fullInTheMiddle     = "[{setWeight: 20}, {setWeight: 100}, {pause: {}}, {pause: {}}]"
		stepRun             = "currentStepAnalysisRunStatus: {name: step, status: Running}"
	)
	return map[string]Update{
		"naming the run":                   {After: Unstarted},
		"naming it and advancing":          {After: Next + Unstarted, Want: notStarted},
		"a pending run":                    {After: Next + record("Pending", ""), Want: notStarted},
		"no run":                           {After: Next, Want: notStarted},
		"the end, with nothing demanded":   {Before: lastStep, After: End + Running},
		"a step, with evidence missing":    {After: Next + waiting},
		"the end, with evidence missing":   {Before: lastStep, After: End + waiting, Want: missing},
		"the end, after a pass":            {Before: lastStep, After: End + record("Successful", "")},
		"a step, after Inconclusive":       {After: Next + record("Inconclusive", "")},
		"the end, after Inconclusive":      {Before: lastStep, After: End + record("Inconclusive", "why"), Want: notPassed},
		"a step, after a failure":          {After: Next + record("Failed", "why\nand more"), Want: notPassed},
		"setWeight 100 before the end":     {Steps: fullInTheMiddle, After: Next + waiting, Want: missing},
		"the step after setWeight 100":     {Steps: fullInTheMiddle, Before: "currentStepIndex: 1", After: "currentStepIndex: 2, " + waiting},
		"a jump over setWeight 100":        {Steps: fullInTheMiddle, After: "currentStepIndex: 2, " + waiting, Want: missing},
		"a jump with no full weight":       {After: "currentStepIndex: 2, " + waiting},
		"a jump beyond the end":            {After: "currentStepIndex: 9, " + waiting, Want: missing},
		"100 of a router's 1000":           {Steps: fullInTheMiddle, Canary: "trafficRouting: {maxTrafficWeight: 1000}", After: Next + waiting},
		"all of a router's 20":             {Steps: "[{pause: {}}, {setWeight: 20}, {pause: {}}]", Canary: "trafficRouting: {maxTrafficWeight: 20}", After: Next + waiting, Want: missing},
		"promotion with no steps":          {Steps: "[]", After: promoted + waiting, Want: missing},
		"no steps, and a startingStep":     {Steps: "[]", Analysis: "startingStep: 2", After: promoted + Unstarted, Want: notStarted},
		"promotion with evidence":          {Steps: "[]", After: promoted + Running},
		"reaching startingStep":            {Analysis: "startingStep: 1", After: Next},
		"reaching startingStep at the end": {Analysis: "startingStep: 3", Before: lastStep, After: End},
		"promotion after that":             {Analysis: "startingStep: 3", Before: atEnd, After: promoted + waiting, Want: missing},
		"a startingStep that never comes":  {Analysis: "startingStep: 4", Before: atEnd, After: promoted},

		"a step, after an old look":      {After: Next + stale},
		"the end, after an old look":     {Before: lastStep, After: End + stale, Want: lastLook},
		"the end, after a fresh look":    {Before: lastStep, After: End + fresh},
		"promotion after an old look":    {Before: atEnd, After: promoted + record("Running", staleMessage, stepRun), Want: lastLook},
		"skipping an analysis by hand":   {Before: lastStep, After: End + record("Running", staleMessage, stepRun)},
		"skipping an Experiment by hand": {Before: lastStep, After: End + record("Running", staleMessage, "currentExperiment: trial")},

		"the only pod":                   {Spec: "replicas: 1", Canary: "maxSurge: 0", After: Next + waiting, Want: missing},
		"the only pod, by default":       {Canary: `maxSurge: "0%"`, After: Next + waiting, Want: missing},
		"too little weight for that pod": {Steps: "[{pause: {}}, {setWeight: 49}, {pause: {}}]", Canary: "maxSurge: 0", After: Next + waiting},
		"one of two pods":                {Spec: "replicas: 2", Canary: "maxSurge: 0", After: Next + waiting},
		"a pod that surges":              {Spec: "replicas: 1", Canary: "maxSurge: 1", After: Next + waiting},
		"one pod behind a router":        {Canary: "maxSurge: 0, trafficRouting: {nginx: {stableIngress: web}}", After: Next + waiting},
	}
}

// WhileDown are the updates under a heartbeat that has expired.
func WhileDown() map[string]Update {
	const down = admission.ReasonAssayDown
	return map[string]Update{
		"promotion":                    {Before: atEnd, After: promoted + Running, Want: down},
		"reaching startingStep":        {Analysis: "startingStep: 1", After: Next, Want: down},
		"a release with a window":      {Spec: Window, Before: lastStep, After: End + Running, Want: down},
		"before startingStep":          {Analysis: "startingStep: 2", After: Next},
		"after a pass":                 {After: Next + record("Successful", "")},
		"staying on the step":          {After: "replicas: 3, " + Running},
		"abort":                        {Before: lastStep, After: "abort: true, currentStepIndex: 0, " + waiting},
		"promote --full":               {After: "promoteFull: true"},
		"what Argo does for it":        {Before: "promoteFull: true", After: End + promoted + "promoteFull: false"},
		"a first deploy":               {Before: `stableRS: ""`, After: End + promoted},
		"a new revision":               {Before: lastStep, After: "currentPodHash: newer, currentStepIndex: 0"},
		"a return to stable":           {After: End + "currentPodHash: old"},
		"a rollback within the window": {Spec: Window, After: End},
		"its promotion":                {Spec: Window, Before: atEnd, After: promoted},
		"no background analysis":       {Analysis: "templates: []", After: Next},
		"opted out":                    {Labels: `assay/hold: "false"`, After: Next + Unstarted},
		"another instance's run":       {Analysis: OptedIn, After: Next + Unstarted},
		"another instance's Rollout":   {Labels: InstanceLabel("blue"), After: Next + Unstarted},
	}
}
