// Package past finds the releases that a backtest plays: those of a Rollout, from what the cluster
// and Temporal remember of them, or those in a file. It plays nothing.
package past

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Release is one past release.
type Release struct {
	// Name is the revision, or the name in the file.
	Name string    `json:"name"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Hash and StableHash are the pod template hashes of the two versions, where they are known.
	Hash       string `json:"hash,omitempty"`
	StableHash string `json:"stableHash,omitempty"`
	// Namespace and Rollout are set if the release was found from a Rollout.
	Namespace string `json:"-"`
	Rollout   string `json:"-"`
	// Background says that the Rollout runs the template only as background analysis, which watches until the release ends.
	Background bool `json:"-"`
	// Happened says in a few words what became of the release.
	Happened string `json:"happened,omitempty"`
	// Outcome is empty if it is not known whether the release was good.
	Outcome Outcome `json:"outcome,omitempty"`
	// Args are the values that are this release's own. Those from a file may be secret.
	Args map[string]string `json:"-"`
}

// Outcome is whether a template should have let a release through.
type Outcome string

// The outcomes.
const (
	Good Outcome = "good"
	Bad  Outcome = "bad"
)

// Mark sets the outcome of the named releases, whatever became of them.
func Mark(releases []Release, outcome Outcome, names []string) error {
	for _, name := range names {
		i := slices.IndexFunc(releases, func(r Release) bool { return r.Name == name })
		if i < 0 {
			known := make([]string, len(releases))
			for j, release := range releases {
				known[j] = release.Name
			}
			return fmt.Errorf("--%s %s: there is no such release among %s", outcome, name, strings.Join(known, ", "))
		}
		releases[i].Outcome = outcome
	}
	return nil
}
