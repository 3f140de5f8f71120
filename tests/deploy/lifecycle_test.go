//go:build e2e

package deploy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/tests/testenv"
)

// noPods keeps a release to one namespace, and its pod from starting.
const noPods = "namespaced: true\nworker: {nodeSelector: {pool: none}}\n"

func rolloutWithLine(line string, replicas int) string {
	return fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: cart}
spec:
  replicas: %d
  selector: {matchLabels: {app: cart}}
  template: {metadata: {labels: {app: cart}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: app, image: "busybox:1"}]}}
  strategy:
    canary:
      %s
`, replicas, line)
}

// printed returns the line of the chart's notes that starts with the prefix.
func printed(t *testing.T, notes, prefix string) string {
	line := regexp.MustCompile(`(?m)^  ` + prefix + `.*$`).FindString(notes)
	require.NotEmpty(t, line, notes)
	return strings.TrimSpace(line)
}

func TestTemplatesOutlastTheirRelease(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	testenv.Argo(t, namespace, "--analysis-threads=0")
	run := func(args ...string) string {
		return testenv.Output(t, testenv.Command(testenv.Need(t, "helm"), append(args, "--namespace", namespace)...))
	}
	line := printed(t, testenv.Output(t, helm(t, "install", namespace, noPods)), "analysis:")
	replicas := 0
	scales := func(when string) {
		replicas++
		testenv.Apply(t, cluster, namespace, rolloutWithLine(line, replicas))
		testenv.Eventually(t, "scaling "+when, func() bool {
			return kubectl(t, namespace, "get", "replicasets", "-l", "app=cart", "-o", "jsonpath={.items[*].spec.replicas}") == fmt.Sprint(replicas)
		})
		require.Len(t, strings.Fields(kubectl(t, namespace, "get", "analysistemplates", "-o", "name")), 5, when)
	}
	scales("at first")
	for _, values := range []string{"templates: {install: false}", "shadow: true", ""} {
		testenv.Output(t, helm(t, "upgrade", namespace, noPods+values))
		scales("with " + values)
	}
	run("uninstall", "assay")
	scales("after an uninstall")

	require.NotContains(t, testenv.Output(t, helm(t, "install", namespace, noPods)), "belong to the release", "the same release takes them back")
	run("uninstall", "assay")

	values := file(t, "values.yaml", noPods+"config: {providers: {prometheus-address: 'http://prometheus.example'}}")
	adopt := strings.Fields(printed(t, run("install", "second", chart, "--values", values), `kubectl -n \S+ annotate`))
	kubectl(t, namespace, adopt[3:]...)
	run("upgrade", "second", chart, "--values", values)
	assert.Contains(t, kubectl(t, namespace, "get", "analysistemplate/assay-verify", "-o", "jsonpath={.spec.metrics[*].name}"), "traffic")
	run("uninstall", "second")
	scales("after a second installation")
}

func TestTheNotesLineReachesAnInstance(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	namespace := testenv.Namespace(t, cluster)
	line := printed(t, testenv.Output(t, helm(t, "install", namespace, noPods+`instanceID: "123"`)), "analysis:")
	examine := func(line string) string {
		testenv.Apply(t, cluster, namespace, rolloutWithLine(line, 0))
		report, _ := doctor(t, "--temporal-address", testenv.FreeAddress(t), "--timeout", "5s", "--namespace", namespace, "--instance-id", "123", "--process", "starter")
		return report
	}
	assert.Contains(t, examine("analysis: {templates: [{templateName: assay-verify}]}"), "FAIL Dependents Rollout "+namespace+"/cart")
	report := examine(line)
	assert.Contains(t, report, "ok Dependents these Rollouts cannot release without assay: "+namespace+"/cart")
	assert.NotRegexp(t, "(FAIL|warn) Dependents", report)
}
