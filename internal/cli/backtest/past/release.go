// Package past finds the releases that a backtest plays: those of a Rollout, from what the cluster
// and Temporal remember of them, or those in a file. It plays nothing.
package past

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/assay/assay/internal/text/spelling"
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

// Parse reads a YAML or JSON list of releases, and returns them oldest first.
func Parse(text []byte, now time.Time) ([]Release, error) {
	// Decoding into strings keeps the spelling of a hash that looks like a number, such as 5e4567.
	type release struct {
		Name, From, To string
		Outcome        Outcome
		Args           map[string]string
	}
	var entries []release
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&entries); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it must be a list of releases, each with from, to, and optionally name, outcome and args: %w", err)
	}
	var more []release
	if err := decoder.Decode(&more); len(more) > 0 || (err != nil && !errors.Is(err, io.EOF)) {
		return nil, errors.New("it must hold one list; remove the ---")
	}
	if len(entries) == 0 {
		return nil, errors.New("it lists no release")
	}
	releases := make([]Release, len(entries))
	for i, entry := range entries {
		name := cmp.Or(entry.Name, fmt.Sprint(i+1))
		from, fromErr := parseTime("from", entry.From)
		to, toErr := parseTime("to", entry.To)
		err := cmp.Or(fromErr, toErr)
		switch {
		case err != nil:
		case !from.Before(to):
			err = errors.New("from must be before to")
		case to.After(now):
			err = errors.New("to is in the future, of which there is no history")
		case !slices.Contains([]Outcome{"", Good, Bad}, entry.Outcome):
			err = fmt.Errorf("outcome must be good or bad, not %q%s", entry.Outcome, spelling.Suggest(string(entry.Outcome), []string{"good", "bad"}))
		case slices.ContainsFunc(releases, func(r Release) bool { return r.Name == name }):
			err = errors.New("an earlier release has the same name")
		}
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", name, err)
		}
		releases[i] = Release{Name: name, From: from, To: to, Outcome: entry.Outcome, Args: entry.Args}
	}
	slices.SortStableFunc(releases, func(a, b Release) int { return a.From.Compare(b.From) })
	return releases, nil
}

func parseTime(field, text string) (time.Time, error) {
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return moment, fmt.Errorf("%s must be a time such as 2026-03-17T14:00:00Z, not %q", field, text)
	}
	return moment.UTC(), nil
}
