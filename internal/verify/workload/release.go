package workload

// Release says which pods and Services are the canary and which are stable. A run keeps the one
// that it found first, since a Rollout's status changes its meaning when the canary is promoted.
type Release struct {
	Selectors
	// The rest is set only if a Rollout named the pods.
	Rollout       string `json:"rollout,omitempty"`
	CanaryHash    string `json:"canaryHash,omitempty"`
	StableHash    string `json:"stableHash,omitempty"`
	CanaryService string `json:"canaryService,omitempty"`
	StableService string `json:"stableService,omitempty"`
	// Promoted says that the canary has all the traffic already, as after a blue-green switch.
	Promoted bool `json:"promoted,omitempty"`
}
