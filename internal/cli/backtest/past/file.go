package past

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/assay/assay/internal/cli/manifest"
	"github.com/assay/assay/internal/text/spelling"
	"github.com/assay/assay/internal/text/timestamp"
)

var errNotARelease = errors.New("the file must be a list of releases, each with from, to, and optionally name, outcome and args")

// Read reads the releases of a YAML or JSON file, and returns them oldest first. The warnings name args that look forgotten.
func Read(file io.Reader, now time.Time) (releases []Release, warnings []string, err error) {
	documents, err := manifest.Documents(file)
	if err != nil {
		return nil, nil, err
	}
	var entries []*yaml.Node
	for _, document := range documents {
		if document.Kind == yaml.SequenceNode {
			entries = append(entries, document.Content...)
		} else if document.ShortTag() != "!!null" {
			entries = append(entries, document) // a script may print one release after another
		}
	}
	if len(entries) == 0 {
		return nil, nil, errors.New("it lists no release")
	}
	taken := map[string]bool{}
	for i, node := range entries {
		release, err := decodeRelease(node, now)
		if release.Name = cmp.Or(release.Name, strconv.Itoa(i+1)); err == nil && taken[release.Name] {
			err = errors.New("an earlier release has the same name")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("line %d: release %s: %w", node.Line, release.Name, err)
		}
		taken[release.Name], releases = true, append(releases, release)
	}
	slices.SortStableFunc(releases, func(a, b Release) int { return a.From.Compare(b.From) })
	return releases, forgottenArgs(releases), nil
}

// decodeRelease returns the release's name even with an error.
func decodeRelease(node *yaml.Node, now time.Time) (Release, error) {
	// Decoding into strings keeps the spelling of a hash that looks like a number, such as 5e4567.
	var entry struct {
		Name, From, To, Outcome string
		Args                    map[string]string
		Unknown                 map[string]yaml.Node `yaml:",inline"`
	}
	if err := node.Decode(&entry); err != nil {
		return Release{}, fmt.Errorf("%w: %w", errNotARelease, err)
	}
	release := Release{Name: strings.TrimSpace(entry.Name), Outcome: Outcome(strings.ToLower(strings.TrimSpace(entry.Outcome))), Args: entry.Args}
	if unknown := slices.Sorted(maps.Keys(entry.Unknown)); len(unknown) > 0 {
		fix := spelling.Suggest(unknown[0], []string{"name", "from", "to", "outcome", "args"})
		return release, fmt.Errorf("unknown field %q%s", unknown[0], cmp.Or(fix, "; "+errNotARelease.Error()))
	}
	var fromErr, toErr error
	release.From, fromErr = parseTime("from", entry.From)
	release.To, toErr = parseTime("to", entry.To)
	switch err := cmp.Or(fromErr, toErr, trimHashes(release.Args)); {
	case err != nil:
		return release, err
	case !release.From.Before(release.To):
		return release, errors.New("from must be before to")
	case release.To.After(now):
		return release, errors.New("to is in the future, of which there is no history")
	case !slices.Contains([]Outcome{"", Good, Bad}, release.Outcome):
		return release, fmt.Errorf("outcome must be good or bad, not %q%s", entry.Outcome, spelling.Suggest(string(release.Outcome), []string{"good", "bad"}))
	}
	return release, nil
}

func parseTime(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, fmt.Errorf("%s is required", field)
	}
	moment, err := timestamp.Parse(text)
	if err != nil {
		return moment, fmt.Errorf("%s %q is not a time: %w", field, text, err)
	}
	return moment, nil
}

// trimHashes refuses an empty hash. In a query it would select no version, or every one.
func trimHashes(args map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !strings.Contains(strings.ToLower(name), "hash") {
			continue
		}
		if args[name] = strings.TrimSpace(args[name]); args[name] == "" {
			return fmt.Errorf("args.%s is empty, so it would not select this release's pods; give the hash, or leave the release out", name)
		}
	}
	return nil
}

// forgottenArgs names the releases that have no value for an arg that the file mentions.
func forgottenArgs(releases []Release) (warnings []string) {
	mentioned := map[string]string{}
	for _, release := range releases {
		maps.Copy(mentioned, release.Args)
	}
	for _, arg := range slices.Sorted(maps.Keys(mentioned)) {
		var empty, absent []string
		for _, release := range releases {
			if value, given := release.Args[arg]; !given {
				absent = append(absent, release.Name)
			} else if strings.TrimSpace(value) == "" {
				empty = append(empty, release.Name)
			}
		}
		if len(empty) > 0 {
			warnings = append(warnings, fmt.Sprintf("args.%s is empty in these releases: %s", arg, strings.Join(empty, ", ")))
		}
		if len(absent) > 0 {
			warnings = append(warnings, fmt.Sprintf("unlike the others, these releases do not give args.%s: %s", arg, strings.Join(absent, ", ")))
		}
	}
	return warnings
}
