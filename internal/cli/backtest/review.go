package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/cli/backtest/past"
	"github.com/assay/assay/internal/measure/providers"
)

// ReviewOptions says which releases to play, and with which values of an arg.
type ReviewOptions struct {
	// Options has no Run and no Secrets, since Build makes them for each release.
	Options
	// Releases are played each over its own span. With none, each run of the Period stands for one.
	Releases []past.Release
	Sweep    Sweep
	// Build returns the run that has these args beside those of the command line.
	Build func(args map[string]string) (*v1alpha1.AnalysisRun, providers.SecretReader, error)
}

// Sweep is the values to try for one arg. The zero value tries none.
type Sweep struct {
	Arg    string
	Values []string
}

const mostSweepValues = 50

// ParseSweep reads name=a,b,c.
func ParseSweep(text string) (Sweep, error) {
	name, list, _ := strings.Cut(text, "=")
	sweep := Sweep{Arg: strings.TrimSpace(name)}
	for value := range strings.SplitSeq(list, ",") {
		if value = strings.TrimSpace(value); value != "" && !slices.Contains(sweep.Values, value) {
			sweep.Values = append(sweep.Values, value)
		}
	}
	if sweep.Arg == "" || len(sweep.Values) == 0 || len(sweep.Values) > mostSweepValues {
		return Sweep{}, fmt.Errorf("--sweep takes an arg and from 1 to %d values, such as max-error-rate=0.01,0.02,0.05", mostSweepValues)
	}
	return sweep, nil
}

// Review is a finished backtest of releases, or a sweep.
type Review struct {
	Name string `json:"name"`
	// Sweep is the arg that was swept, if one was.
	Sweep string `json:"sweep,omitempty"`
	// Args are those that all releases share.
	Args     Args            `json:"args,omitempty"`
	LeftOut  []LeftOut       `json:"leftOut,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	Releases []PlayedRelease `json:"releases"`
	// Tallies has one for each value of the sweep, or else one.
	Tallies []Tally `json:"tallies"`

	// periodic says that the releases are only the runs of a period.
	periodic bool
}

// PlayedRelease is a release with its runs, in the order of the tallies.
type PlayedRelease struct {
	past.Release
	// Args are the release's own args, without those that are secret.
	Args Args       `json:"args,omitempty"`
	Runs []Playback `json:"runs"`
}

// Tally sorts the releases by what one value would have done to them.
type Tally struct {
	Value string `json:"value,omitempty"`
	Good  Fates  `json:"good"`
	Bad   Fates  `json:"bad"`
	// Unknown are the releases that are not known to be good or bad.
	Unknown Fates `json:"unknown"`
	// NoData names the releases whose verdict rested on missing data. They are in none of the above.
	NoData []string `json:"noData,omitempty"`
}

// Fates names releases by their verdicts.
type Fates struct {
	// Passed are Successful or Partial, Stopped are Failed, and Undecided are the rest.
	Passed    []string `json:"passed,omitempty"`
	Stopped   []string `json:"stopped,omitempty"`
	Undecided []string `json:"undecided,omitempty"`
}

func (t *Tally) add(release past.Release, verdict Verdict) {
	fates := map[past.Outcome]*Fates{past.Good: &t.Good, past.Bad: &t.Bad, "": &t.Unknown}[release.Outcome]
	names := &fates.Undecided
	switch {
	case verdict == NoData:
		names = &t.NoData
	case verdict.passes():
		names = &fates.Passed
	case verdict.stops():
		names = &fates.Stopped
	}
	*names = append(*names, release.Name)
}

// PlayReleases plays each release once, or once for each value of the sweep.
func PlayReleases(ctx context.Context, opts ReviewOptions) (*Review, error) {
	base, err := newPlayer(opts.Config)
	if err != nil {
		return nil, err
	}
	defer base.client.Close()
	review := &Review{Sweep: opts.Sweep.Arg, periodic: len(opts.Releases) == 0}
	players, err := review.cast(base, opts)
	if err != nil {
		return nil, err
	}
	review.sortArgs(players)
	// The newest release is the likeliest to have data. Its first replies are kept for its runs.
	last := len(players) - 1
	newest, newestReplies := players[last][0], newReplies(base.client, review.Sweep != "")
	newest.period.From, newest.fetch = review.Releases[last].From, newestReplies.fetch
	if err := newest.probe(ctx); err != nil {
		return nil, err
	}
	review.Name, review.LeftOut, review.Warnings = newest.run.Name, newest.leftOut, slices.Clone(newest.warnings)

	err = opts.each(ctx, len(players), func(ctx context.Context, i int) error {
		release, replies := &review.Releases[i], newestReplies
		if i != last {
			replies = newReplies(base.client, review.Sweep != "")
		}
		for _, p := range players[i] {
			played, err := p.playChecked(ctx, release.From, replies)
			if err != nil {
				return fmt.Errorf("%s %s: %w", review.noun(), release.Name, err)
			}
			release.Runs = append(release.Runs, played)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	review.summarize()
	return review, nil
}

// cast lists the releases and tallies, and returns a player for each release and value. So a release
// whose args do not fit is refused before any is played.
func (r *Review) cast(base player, opts ReviewOptions) (players [][]player, err error) {
	for _, value := range opts.Sweep.Values {
		r.Tallies = append(r.Tallies, Tally{Value: value})
	}
	if len(r.Tallies) == 0 {
		r.Tallies = []Tally{{}}
	}
	if r.periodic {
		return r.castPeriod(base, opts)
	}
	var queries float64
	for _, release := range opts.Releases {
		base.period, base.release = Period{From: release.From, To: release.To, For: opts.Period.For}, release
		row, err := r.playersFor(base, opts, release.Args)
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", release.Name, err)
		}
		length := min(release.To.Sub(release.From), cmp.Or(opts.Period.For, release.To.Sub(release.From)))
		r.Releases, players, queries = append(r.Releases, PlayedRelease{Release: release}), append(players, row), queries+row[0].mostQueries(length, length)
	}
	if queries > mostQueries {
		return nil, fmt.Errorf("this could take %.0f queries, over the limit of %d; play fewer releases, or end each run with --for", queries, mostQueries)
	}
	return players, nil
}

func (r *Review) castPeriod(base player, opts ReviewOptions) (players [][]player, err error) {
	base.period = opts.Period
	row, err := r.playersFor(base, opts, nil)
	if err != nil {
		return nil, err
	}
	starts, err := opts.Period.starts(row[0].script)
	for _, start := range starts {
		release := past.Release{Name: moment(start), From: start, To: opts.Period.termination(start)}
		r.Releases, players = append(r.Releases, PlayedRelease{Release: release}), append(players, row)
	}
	return players, err
}

func (r *Review) playersFor(base player, opts ReviewOptions, own map[string]string) (row []player, err error) {
	for _, tally := range r.Tallies {
		args := maps.Collect(maps.All(own))
		if r.Sweep != "" {
			args[r.Sweep] = tally.Value
		}
		var run *v1alpha1.AnalysisRun
		if run, base.secrets, err = opts.Build(args); err != nil {
			return nil, err
		}
		run.Namespace = cmp.Or(base.release.Namespace, run.Namespace)
		if base.script, err = newScript(run, opts.Config, base.release.Background); err != nil {
			return nil, err
		}
		for _, secret := range base.whole.Secrets {
			if secret.Arg == r.Sweep {
				return nil, errors.New("--sweep cannot take a Secret arg, because it prints the values")
			}
		}
		row = append(row, base)
	}
	return row, nil
}

func (r *Review) summarize() {
	for _, release := range r.Releases {
		for i, run := range release.Runs {
			r.Tallies[i].add(release.Release, run.Verdict)
		}
	}
	r.Warnings = append(r.Warnings, doubts(r.Runs())...)
}

// Runs are those of every release and value.
func (r *Review) Runs() (runs []Playback) {
	for _, release := range r.Releases {
		runs = append(runs, release.Runs...)
	}
	return runs
}

// RunsWith are the runs of the value at that index of the tallies.
func (r *Review) RunsWith(value int) (runs []Playback) {
	for _, release := range r.Releases {
		runs = append(runs, release.Runs[value])
	}
	return runs
}

// sortArgs gives each release the args that are its own, and keeps the rest as shared.
func (r *Review) sortArgs(players [][]player) {
	own := map[string]string{}
	for _, release := range r.Releases {
		maps.Copy(own, release.Release.Args)
	}
	r.Args = Args{}
	for i, row := range players {
		r.Releases[i].Args = Args{}
		for name, value := range argsOf(row[0].whole.Args) {
			switch _, isOwn := own[name]; {
			case name == r.Sweep:
			case isOwn:
				r.Releases[i].Args[name] = value
			default:
				r.Args[name] = value
			}
		}
	}
}
