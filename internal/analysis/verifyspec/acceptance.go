package verifyspec

import (
	"crypto/sha256"
	"fmt"
)

// Acceptance is a finding that a person has taken as harmless for one Rollout.
type Acceptance struct {
	Signal  Signal `json:"signal"`
	Subject string `json:"subject,omitempty"`
	// Level is the canary's value in that finding, if it had one. Much more of the same is not accepted.
	Level *float64 `json:"level,omitempty"`
	// Finding is the finding's text.
	Finding string `json:"finding,omitempty"`

	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Verified says that Kubernetes vouched for the name, and Approver that this person also had the verb approve.
	Verified bool `json:"verified,omitempty"`
	Approver bool `json:"approver,omitempty"`
}

// ID names what was accepted, as FindingID does.
func (a Acceptance) ID() string { return FindingID(a.Signal, a.Subject) }

// FindingID names a finding, the same in every release. It is safe in a command and in an annotation's key.
func FindingID(signal Signal, subject string) string {
	if subject == "" {
		return string(signal)
	}
	digest := sha256.Sum256([]byte(subject))
	return fmt.Sprintf("%s-%x", signal, digest[:4])
}
