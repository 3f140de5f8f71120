package past

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
)

// assumedLength is how long a release is taken to have lasted if no run shows when it ended.
const assumedLength = time.Hour

// scaleDownDelay is about how long an aborted canary lives on. Without it, a played run that is a moment
// slower than the real one would lack the measurement that failed the release.
const scaleDownDelay = 30 * time.Second

// What became of a release.
const (
	promoted        = "promoted"
	assumedPromoted = "presumably promoted"
	aborted         = "aborted"
	rolledBack      = "rolled back"
	superseded      = "superseded"
	inProgress      = "in progress"
)

var outcomes = map[string]Outcome{promoted: Good, assumedPromoted: Good, aborted: Bad, rolledBack: Bad}

// revision is what the traces show of one revision.
type revision struct {
	number int
	hash   string
	// began is zero for a return to an earlier ReplicaSet that no run has recorded.
	began time.Time
	// analyses are oldest first.
	analyses []analysis
	// stable is the hash that it was released against, and seenStable says that a run recorded it.
	stable     string
	seenStable bool
	happened   string
}

// Template is what the releases' args must fit.
type Template struct {
	// Names are those of the templates, by which the Rollout's stages refer to them.
	Names []string
	Args  []v1alpha1.Argument
	// Given are the args that have one value for all releases.
	Given []string
	// HashArgs maps an arg to Latest or Stable, where the Rollout does not.
	HashArgs map[string]string
	// FindsPods says that the template needs no hash in an arg, as with assay/traffic.
	FindsPods bool
}

// Releases reconstructs the Rollout's releases, oldest first. The warnings name what is missing.
func (t *Traces) Releases(template Template, now time.Time) (releases []Release, warnings []string, err error) {
	var own, others []rollout.Analysis
	for _, stage := range rollout.Analyses(t.Rollout) {
		if slices.ContainsFunc(stage.Spec.Templates, func(ref v1alpha1.AnalysisTemplateRef) bool { return slices.Contains(template.Names, ref.TemplateName) }) {
			own = append(own, stage)
		} else {
			others = append(others, stage)
		}
	}
	sources, err := t.argSources(template, own, others)
	if err != nil {
		return nil, nil, err
	}
	if !template.FindsPods && !slices.ContainsFunc(slices.Collect(maps.Values(sources)), func(s rollout.ArgSource) bool { return s.Path == rollout.PathLatestHash }) {
		warnings = append(warnings, "no arg gets the canary's pod template hash; if one should, pass --hash-arg NAME=Latest")
	}
	revisions := t.revisions()
	t.settle(revisions)
	missing := map[string][]string{}
	for i, r := range revisions {
		// The first revision, and a return to the stable version, have no canary.
		if r.number == 1 || r.hash == r.stable || r.began.IsZero() {
			continue
		}
		release := Release{Name: strconv.Itoa(r.number), Hash: r.hash, StableHash: r.stable, Happened: r.happened, Outcome: outcomes[r.happened]}
		release.Namespace, release.Rollout = t.Rollout.Namespace, t.Rollout.Name
		release.Background = len(own) == 1 && own[0].Kind == rollout.Background
		release.From, release.To = r.span(own, revisions[i+1:], now)
		var stale []string
		if release.Args, stale = r.args(sources); release.Args == nil {
			missing[""] = append(missing[""], release.Name)
		} else if release.From.Before(release.To) {
			releases = append(releases, release)
		}
		for _, arg := range stale {
			missing[arg] = append(missing[arg], release.Name)
		}
	}
	for _, arg := range slices.Sorted(maps.Keys(missing)) {
		warning := "nothing shows which version was stable, so these revisions are left out: "
		if arg != "" {
			warning = fmt.Sprintf("no run recorded args.%s, so it has today's value in these revisions: ", arg)
		}
		warnings = append(warnings, warning+strings.Join(missing[arg], ", "))
	}
	return releases, warnings, nil
}

var (
	hashPaths = map[string]string{"Latest": rollout.PathLatestHash, "Stable": rollout.PathStableHash}
	// The usual names of the hash args, for a template that the Rollout does not use yet.
	usualHashArgs = map[string]*regexp.Regexp{
		rollout.PathLatestHash: regexp.MustCompile(`(?i)^(canary|latest|preview)[-_]?(pod[-_]?)?hash$`),
		rollout.PathStableHash: regexp.MustCompile(`(?i)^(stable|baseline|active)[-_]?(pod[-_]?)?hash$`),
	}
)

// argSources says where each arg of the template gets its value. An arg that is left out keeps its default.
func (t *Traces) argSources(template Template, own, others []rollout.Analysis) (map[string]rollout.ArgSource, error) {
	declared := slices.DeleteFunc(slices.Clone(template.Args), func(arg v1alpha1.Argument) bool { return slices.Contains(template.Given, arg.Name) })
	sources, err := rollout.ArgSources(t.Rollout, slices.Concat(own, others), declared)
	if err != nil {
		return nil, err
	}
	ofOwn, _ := rollout.ArgSources(t.Rollout, own, declared) // these stages were just read
	for _, arg := range declared {
		source, found := sources[arg.Name]
		// What another template is told, such as its threshold, does not replace this one's default.
		if _, passedToOwn := ofOwn[arg.Name]; found && !passedToOwn && source.Path == "" && arg.Value != nil {
			delete(sources, arg.Name)
		}
		for path, usual := range usualHashArgs {
			if !found && usual.MatchString(arg.Name) {
				sources[arg.Name] = rollout.ArgSource{Path: path}
			}
		}
	}
	for name, which := range template.HashArgs {
		if hashPaths[which] == "" || !slices.ContainsFunc(declared, func(arg v1alpha1.Argument) bool { return arg.Name == name }) {
			return nil, fmt.Errorf("--hash-arg %s=%s: name an arg that the template declares and no --arg sets, and give it Latest or Stable", name, which)
		}
		sources[name] = rollout.ArgSource{Path: hashPaths[which]}
	}
	return sources, nil
}

// revisions joins the ReplicaSets and the runs, in order.
func (t *Traces) revisions() []*revision {
	byNumber := map[int]*revision{}
	note := func(number int, hash string, at time.Time) *revision {
		if byNumber[number] == nil {
			byNumber[number] = &revision{number: number, hash: hash}
		}
		r := byNumber[number]
		if r.began.IsZero() || (!at.IsZero() && at.Before(r.began)) {
			r.began = at
		}
		return r
	}
	for _, set := range t.replicaSets {
		created := set.created
		for _, number := range set.revisions {
			note(number, set.hash, created)
			created = time.Time{}
		}
	}
	stableArgs := t.stableArgs()
	for _, run := range slices.SortedStableFunc(slices.Values(t.analyses), func(a, b analysis) int { return a.started.Compare(b.started) }) {
		r := note(run.revision, run.hash, run.started)
		r.analyses = append(r.analyses, run)
		for _, name := range slices.Sorted(maps.Keys(run.args)) {
			if hash := run.args[name]; !r.seenStable && hash != "" && (slices.Contains(stableArgs, name) || usualHashArgs[rollout.PathStableHash].MatchString(name)) {
				r.stable, r.seenStable = hash, true
			}
		}
	}
	return slices.SortedFunc(maps.Values(byNumber), func(a, b *revision) int { return cmp.Compare(a.number, b.number) })
}

// stableArgs names the args in which the Rollout passes its stable hash.
func (t *Traces) stableArgs() (names []string) {
	for _, stage := range rollout.Analyses(t.Rollout) {
		for _, arg := range stage.Spec.Args {
			if arg.ValueFrom.PodTemplateHashValue == "Stable" {
				names = append(names, arg.Name)
			}
		}
	}
	return names
}

// settle works out each revision's stable version and what became of it. Each follows from the other:
// a release was promoted exactly if it is the stable version of the next.
func (t *Traces) settle(revisions []*revision) {
	status := t.Rollout.Status
	if last := len(revisions) - 1; last >= 0 && !revisions[last].seenStable && revisions[last].hash != status.StableRS {
		revisions[last].stable, revisions[last].seenStable = status.StableRS, true
	}
	stable := ""
	for i, r := range revisions {
		if !r.seenStable {
			r.stable = stable
		}
		var next *revision
		if i+1 < len(revisions) && revisions[i+1].number == r.number+1 {
			next = revisions[i+1]
		}
		failed := r.failed()
		switch current := strconv.Itoa(r.number) == t.Rollout.Revision(); {
		case next != nil && next.hash == r.stable && !failed:
			r.happened = rolledBack
		case (current && status.StableRS == r.hash) || (next != nil && next.stable == r.hash):
			r.happened = promoted
		case current && status.Abort, !current && failed:
			r.happened = aborted
		case current:
			r.happened = inProgress
		case next != nil && next.seenStable:
			r.happened = superseded
		default:
			r.happened = assumedPromoted
		}
		if stable = r.stable; outcomes[r.happened] == Good {
			stable = r.hash
		}
		if next == nil {
			stable = "" // the revisions in the gap are gone
		}
	}
}

// failed reports whether the last run of some stage failed. An earlier one may have been retried.
func (r *revision) failed() bool {
	last := map[string]v1alpha1.Phase{}
	for _, run := range r.analyses {
		last[run.stage] = run.phase
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(last)), func(p v1alpha1.Phase) bool { return p == v1alpha1.PhaseFailed || p == v1alpha1.PhaseError })
}

// span returns when a run of the template would have begun, and when the release ended. It begins
// with the first run at one of the template's own stages, or else with the first of any.
func (r *revision) span(own []rollout.Analysis, later []*revision, now time.Time) (from, to time.Time) {
	from = r.began
	if len(r.analyses) > 0 {
		from = r.analyses[max(slices.IndexFunc(r.analyses, func(run analysis) bool {
			return slices.ContainsFunc(own, func(stage rollout.Analysis) bool { return stage.String() == run.stage })
		}), 0)].started
	}
	// A run shows the end of its release only if it failed, or went on in the background until then.
	ended := r.failed()
	for _, run := range r.analyses {
		completed := run.completed
		if completed.IsZero() {
			completed = now
		}
		if ended = ended || (run.stage == "background" && run.terminated); completed.After(to) {
			to = completed
		}
	}
	if assumed := from.Add(assumedLength); !ended && assumed.After(to) {
		to = assumed
	}
	for _, next := range later {
		if next.began.After(from) && next.began.Before(to) {
			to = next.began
		}
	}
	if r.failed() {
		to = to.Add(scaleDownDelay)
	}
	return from, slices.MinFunc([]time.Time{to, now}, time.Time.Compare)
}

// args returns the values for this revision, or nil if the stable hash is needed and not known.
// Stale names the args whose value at the time is lost.
func (r *revision) args(sources map[string]rollout.ArgSource) (values map[string]string, stale []string) {
	values = map[string]string{}
	for name, source := range sources {
		switch source.Path {
		case "", "metadata.name", "metadata.namespace":
			values[name] = source.Value
		case rollout.PathLatestHash:
			values[name] = r.hash
		case rollout.PathStableHash:
			if values[name] = r.stable; r.stable == "" {
				return nil, nil
			}
		default:
			i := slices.IndexFunc(r.analyses, func(run analysis) bool { _, recorded := run.args[name]; return recorded })
			if values[name] = source.Value; i >= 0 {
				values[name] = r.analyses[i].args[name]
			} else {
				stale = append(stale, name)
			}
		}
	}
	return values, stale
}

// Presumed reports whether the release counts as good only because nothing shows otherwise.
func (r Release) Presumed() bool { return r.Happened == assumedPromoted && r.Outcome == Good }
