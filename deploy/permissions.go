// Package deploy gives Go code the list of permissions that the Helm chart grants. It does no I/O.
package deploy

import (
	_ "embed"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/kube/admission"
)

//go:embed chart/files/permissions.yaml
var permissionsFile []byte

// Process is a part of assay that has a service account of its own.
type Process string

// The processes.
const (
	Worker  Process = "worker"
	Starter Process = "starter"
)

// Scope says where a permission is needed.
type Scope string

// The scopes. chart/files/permissions.yaml explains them.
const (
	ScopeRuns      Scope = "runs"
	ScopeArgo      Scope = "argo"
	ScopeJobs      Scope = "jobs"
	ScopeHeartbeat Scope = "heartbeat"
	ScopeCluster   Scope = "cluster"
)

// Permission is one RBAC rule.
type Permission struct {
	Process Process `json:"process"`
	Mode    string  `json:"mode"`
	Scope   Scope   `json:"scope"`
	Group   string  `json:"group"`
	// Resource may name a subresource, as in pods/log.
	Resource string   `json:"resource"`
	Name     string   `json:"name"`
	Verbs    []string `json:"verbs"`
	// Purpose completes "needed to".
	Purpose string `json:"to"`
	// Optional says that runs reach the same verdicts without it.
	Optional bool `json:"optional"`
}

// Permissions returns what the processes need under a configuration.
func Permissions(cfg config.Config, processes ...Process) []Permission {
	var all []Permission
	if err := yaml.UnmarshalStrict(permissionsFile, &all); err != nil {
		panic(fmt.Sprintf("the built-in permissions do not decode: %v", err))
	}
	inMode := map[string]bool{
		"":             true,
		"execute":      !cfg.Shadow,
		"side-by-side": !cfg.Shadow && cfg.InstanceID != "",
		"observe":      len(cfg.Observe) > 0,
		"create-runs":  cfg.CreateRuns,
		admission.Hold: !cfg.Shadow && cfg.Admission.Hold,
	}
	for i := range all {
		if all[i].Scope == ScopeHeartbeat {
			all[i].Name = admission.InstallationOf(cfg).HeartbeatName()
		}
	}
	return slices.DeleteFunc(all, func(p Permission) bool {
		return !slices.Contains(processes, p.Process) || !inMode[p.Mode] || p.Scope == ScopeCluster && cfg.Namespace != ""
	})
}
