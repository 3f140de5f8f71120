//go:build e2e

package hold

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/admission"
	"github.com/assay/assay/tests/testenv"
)

const admitted admission.Reason = ""

// update is one write of a Rollout's status. Every field is YAML, and has a default.
type update struct {
	labels, spec string
	// steps and analysis complete spec.strategy.canary.
	steps, analysis, canary string
	// before is added to the status of a release at step 0, and after is the patch.
	before, after string
	want          admission.Reason
}

func record(phase, message string) string {
	return fmt.Sprintf("canary: {currentBackgroundAnalysisRunStatus: {name: run, status: %q, message: %q}}", phase, message)
}

var (
	unstarted = record("", "")
	running   = record("Running", "")
	waiting   = record("Running", "Waiting for evidence: more")
)

const (
	next     = "currentStepIndex: 1, "
	lastStep = "currentStepIndex: 2"
	end      = "currentStepIndex: 3, "
	atEnd    = "currentStepIndex: 3"
	promoted = "stableRS: new, "
	window   = "rollbackWindow: {revisions: 2}"
	optedIn  = "analysisRunMetadata: {labels: {" + v1alpha1.LabelInstanceID + ": blue}}"
)

// guarded is a namespace with a hold of its own, and neither Argo nor assay.
type guarded struct {
	cluster      *kube.Cluster
	installation admission.Installation
	rollouts     int
}

func guard(t *testing.T, cfg config.Config) *guarded {
	g := &guarded{cluster: testenv.Cluster(t)}
	cfg.Namespace = testenv.Namespace(t, g.cluster)
	g.installation = admission.InstallationOf(cfg)
	manifest, err := admission.Manifest(admission.Policies()[0].Objects(g.installation))
	require.NoError(t, err)
	installPolicy(t, cfg.Namespace, string(manifest))
	g.await(t, update{labels: instanceLabel(cfg.InstanceID), after: next + running, want: admission.ReasonAssayDown})
	return g
}

func instanceLabel(id string) string {
	if id == "" {
		return ""
	}
	return v1alpha1.LabelInstanceID + ": " + id
}

// renew writes a heartbeat of this age that lasts for an hour.
func (g *guarded) renew(t *testing.T, age time.Duration, stalled ...string) {
	at := time.Now().Add(-age)
	heartbeat := admission.Heartbeat{RenewedAt: at, ExpiresAt: at.Add(time.Hour), Stalled: stalled}
	patch, err := json.Marshal(map[string]any{"metadata": metav1.ObjectMeta{Annotations: heartbeat.Annotations()}})
	require.NoError(t, err)
	_, err = g.cluster.Core.CoreV1().ServiceAccounts(g.installation.Namespace).
		Patch(t.Context(), g.installation.HeartbeatName(), types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
}

// prepare makes a Rollout with the status before the update. It returns its UID, and a function
// that tries the update as a dry run.
func (g *guarded) prepare(t *testing.T, u update) (types.UID, func() admission.Reason) {
	g.rollouts++
	name := fmt.Sprint("web-", g.rollouts)
	rollout := testenv.Apply(t, g.cluster, g.installation.Namespace, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: %s, labels: {%s}}
spec: {strategy: {canary: {steps: %s, analysis: {%s}, %s}}, %s}
`, name, u.labels, cmp.Or(u.steps, "[{setWeight: 20}, {setWeight: 50}, {pause: {}}]"), analysisOf(u), u.canary, u.spec))[0]
	write := func(status string, dryRun ...string) error {
		patch, err := yaml.YAMLToJSON([]byte("status: {" + status + "}"))
		require.NoError(t, err)
		_, err = g.cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(g.installation.Namespace).
			Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun}, "status")
		return err
	}
	if !strings.Contains(u.before, "stableRS") {
		u.before = "stableRS: old, " + u.before
	}
	require.NoError(t, write("currentPodHash: new, "+u.before))
	return rollout.GetUID(), func() admission.Reason {
		err := write(u.after, metav1.DryRunAll)
		if err == nil {
			return admitted
		}
		denial, held := admission.DenialOf(err)
		require.True(t, held, "%v", err)
		require.NotContains(t, denial.Detail, "see its background AnalysisRun", "the message's expression failed")
		return denial.Reason
	}
}

func analysisOf(u update) string {
	if strings.Contains(u.analysis, "templates") {
		return u.analysis
	}
	return "templates: [{templateName: errors}], " + u.analysis
}

// await waits until the API server's caches have seen the policy and the heartbeat.
func (g *guarded) await(t *testing.T, u update) {
	_, try := g.prepare(t, u)
	testenv.Eventually(t, "the answer "+string(u.want), func() bool { return try() == u.want })
}

func (g *guarded) check(t *testing.T, updates map[string]update) {
	for name, u := range updates {
		_, try := g.prepare(t, u)
		assert.Equal(t, u.want, try(), name)
	}
}

func TestPolicyWhileAssayIsUp(t *testing.T) {
	t.Parallel()
	g := guard(t, config.Config{})
	g.renew(t, 0)
	g.await(t, update{after: next + running})
	const notStarted, missing, notPassed = admission.ReasonNotStarted, admission.ReasonMissingEvidence, admission.ReasonNotPassed
	const fullInTheMiddle = "[{setWeight: 20}, {setWeight: 100}, {pause: {}}, {pause: {}}]"
	g.check(t, map[string]update{
		"naming the run":                   {after: unstarted},
		"naming it and advancing":          {after: next + unstarted, want: notStarted},
		"a pending run":                    {after: next + record("Pending", ""), want: notStarted},
		"no run":                           {after: next, want: notStarted},
		"the end, with nothing demanded":   {before: lastStep, after: end + running},
		"a step, with evidence missing":    {after: next + waiting},
		"the end, with evidence missing":   {before: lastStep, after: end + waiting, want: missing},
		"the end, after a pass":            {before: lastStep, after: end + record("Successful", "")},
		"a step, after Inconclusive":       {after: next + record("Inconclusive", "")},
		"the end, after Inconclusive":      {before: lastStep, after: end + record("Inconclusive", "why"), want: notPassed},
		"a step, after a failure":          {after: next + record("Failed", "why\nand more"), want: notPassed},
		"setWeight 100 before the end":     {steps: fullInTheMiddle, after: next + waiting, want: missing},
		"the step after setWeight 100":     {steps: fullInTheMiddle, before: "currentStepIndex: 1", after: "currentStepIndex: 2, " + waiting},
		"a jump over setWeight 100":        {steps: fullInTheMiddle, after: "currentStepIndex: 2, " + waiting, want: missing},
		"a jump with no full weight":       {after: "currentStepIndex: 2, " + waiting},
		"a jump beyond the end":            {after: "currentStepIndex: 9, " + waiting, want: missing},
		"100 of a router's 1000":           {steps: fullInTheMiddle, canary: "trafficRouting: {maxTrafficWeight: 1000}", after: next + waiting},
		"all of a router's 20":             {steps: "[{pause: {}}, {setWeight: 20}, {pause: {}}]", canary: "trafficRouting: {maxTrafficWeight: 20}", after: next + waiting, want: missing},
		"promotion with no steps":          {steps: "[]", after: promoted + waiting, want: missing},
		"no steps, and a startingStep":     {steps: "[]", analysis: "startingStep: 2", after: promoted + unstarted, want: notStarted},
		"promotion with evidence":          {steps: "[]", after: promoted + running},
		"reaching startingStep":            {analysis: "startingStep: 1", after: next},
		"reaching startingStep at the end": {analysis: "startingStep: 3", before: lastStep, after: end},
		"promotion after that":             {analysis: "startingStep: 3", before: atEnd, after: promoted + waiting, want: missing},
		"a startingStep that never comes":  {analysis: "startingStep: 4", before: atEnd, after: promoted},
	})

	uid, try := g.prepare(t, update{after: next + running})
	g.renew(t, 0, "other", string(uid))
	testenv.Eventually(t, "the hold of a stalled run", func() bool { return try() == admission.ReasonStalled })
	g.check(t, map[string]update{"beside a stalled run": {after: next + running}})
}

func TestPolicyWhileAssayIsDown(t *testing.T) {
	t.Parallel()
	g := guard(t, config.Config{})
	g.renew(t, 0)
	g.await(t, update{after: next + running})
	g.renew(t, 61*time.Minute)
	const down = admission.ReasonAssayDown
	g.await(t, update{after: next + running, want: down})
	g.check(t, map[string]update{
		"promotion":                    {before: atEnd, after: promoted + running, want: down},
		"reaching startingStep":        {analysis: "startingStep: 1", after: next, want: down},
		"a release with a window":      {spec: window, before: lastStep, after: end + running, want: down},
		"before startingStep":          {analysis: "startingStep: 2", after: next},
		"after a pass":                 {after: next + record("Successful", "")},
		"staying on the step":          {after: "replicas: 3, " + running},
		"abort":                        {before: lastStep, after: "abort: true, currentStepIndex: 0, " + waiting},
		"promote --full":               {after: "promoteFull: true"},
		"what Argo does for it":        {before: "promoteFull: true", after: end + promoted + "promoteFull: false"},
		"a first deploy":               {before: `stableRS: ""`, after: end + promoted},
		"a new revision":               {before: lastStep, after: "currentPodHash: newer, currentStepIndex: 0"},
		"a return to stable":           {after: end + "currentPodHash: old"},
		"a rollback within the window": {spec: window, after: end},
		"its promotion":                {spec: window, before: atEnd, after: promoted},
		"no background analysis":       {analysis: "templates: []", after: next},
		"opted out":                    {labels: `assay/hold: "false"`, after: next + unstarted},
		"another instance's run":       {analysis: optedIn, after: next + unstarted},
		"another instance's Rollout":   {labels: instanceLabel("blue"), after: next + unstarted},
	})

	require.NoError(t, g.cluster.Core.CoreV1().ServiceAccounts(g.installation.Namespace).Delete(t.Context(), g.installation.HeartbeatName(), metav1.DeleteOptions{}))
	g.await(t, update{after: next + unstarted})
}

func TestPolicyHoldsOnlyItsOwnInstance(t *testing.T) {
	t.Parallel()
	guard(t, config.Config{InstanceID: "blue"}).check(t, map[string]update{
		"opted in":         {analysis: optedIn, after: next + running, want: admission.ReasonAssayDown},
		"not opted in":     {after: next + running},
		"another instance": {labels: instanceLabel("green"), after: next + running},
	})
}

// Where assay creates the runs, a missing one is no sign of a rollback while assay is down.
func TestPolicyWithCreatedRuns(t *testing.T) {
	t.Parallel()
	g := guard(t, config.Config{CreateRuns: true})
	g.check(t, map[string]update{"no run": {spec: window, after: end, want: admission.ReasonAssayDown}})
	g.renew(t, 0)
	g.await(t, update{spec: window, after: end})
}

// The API server stops watching some kinds of parameter for good once no policy takes them. This
// test is not parallel, so that no other policy keeps the watch alive.
func TestPolicyHoldsWhenInstalledAgain(t *testing.T) {
	t.Run("first", func(t *testing.T) { guard(t, config.Config{}) })
	time.Sleep(3 * time.Second) // the API server drops unused watches once a second, and gives no sign of it
	guard(t, config.Config{})
}
