package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/assay/assay/config"
	"github.com/assay/assay/deploy"
	"github.com/assay/assay/internal/kube/jobs"
)

func TestJobPermissionsAreThoseThatTargetsNeed(t *testing.T) {
	for process, rules := range map[deploy.Process][]rbacv1.PolicyRule{deploy.Worker: jobs.WorkerRules, deploy.Starter: jobs.SweepRules} {
		needed, listed := map[string][]string{}, map[string][]string{}
		for _, rule := range rules {
			for _, resource := range rule.Resources {
				needed[rule.APIGroups[0]+"/"+resource] = rule.Verbs
			}
		}
		for _, p := range deploy.Permissions(config.Default(), process) {
			if p.Scope == deploy.ScopeJobs {
				listed[p.Group+"/"+p.Resource] = p.Verbs
			}
		}
		assert.Equal(t, needed, listed, process)
	}
}

// A misspelt mode would silently drop its rule from the chart and from the doctor alike.
func TestEachModeAddsPermissions(t *testing.T) {
	modes := map[string]bool{}
	for _, p := range deploy.Permissions(config.Config{InstanceID: "blue", CreateRuns: true, Observe: []string{"*"}, Admission: config.Admission{Hold: true}}, deploy.Worker, deploy.Starter) {
		modes[p.Mode] = true
	}
	assert.Equal(t, map[string]bool{"": true, "execute": true, "side-by-side": true, "create-runs": true, "observe": true, "hold": true}, modes)
}
