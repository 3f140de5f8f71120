package plan

import "time"

// The stated limits. docs/reference/templates.md lists them for users.
const (
	MaxMetrics  = 200
	MinInterval = 100 * time.Millisecond
	// MaxInput bounds a manifest file and a provider's reply.
	MaxInput = 16 << 20
	// MaxSpec bounds a spec, before and after its args are substituted.
	MaxSpec = 768 << 10
	// MaxObject bounds a run's spec and status together.
	MaxObject = 1 << 20
	// MaxValue bounds a stored value, and each entry of a measurement's metadata.
	MaxValue   = 4 << 10
	MaxMessage = 2 << 10
	maxName    = 253
)
