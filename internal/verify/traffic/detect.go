// Package traffic holds the rules of assay/traffic: it recognises a workload's request metrics, and
// writes the comparisons of its errors and its latency. It does no I/O and reads no clock.
package traffic

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify/workload"
)

// Target says how the series of the two sides are recognised.
type Target struct {
	Namespace string
	// CanaryPods and StablePods are regular expressions for pod names.
	CanaryPods, StablePods       string
	CanaryService, StableService string
	// Offset, if it is set, takes the stable side from an earlier time.
	Offset string
}

// PodsOf returns the expression for the pods of a ReplicaSet, or "" if their names do not show the revision.
func PodsOf(replicaSet string) string {
	const longestPrefix = 58 // the API server cuts a generated name there
	prefix := replicaSet + "-"
	if replicaSet == "" || len(prefix) > longestPrefix {
		return ""
	}
	return regexp.QuoteMeta(prefix) + "[a-z0-9]+"
}

// Choice is the family that a workload was found to have.
type Choice struct {
	Family string `json:"family"`
	// Histogram and Errors tell the family's entries apart, and Spelling is the index of its pod or Service labels.
	Histogram string `json:"histogram"`
	Errors    string `json:"errors"`
	Spelling  int    `json:"spelling,omitempty"`
	// Buckets says that latency can be compared. Native says that requests are counted by a native histogram.
	Buckets bool `json:"buckets,omitempty"`
	Native  bool `json:"native,omitempty"`
	// Subject names the canary in messages.
	Subject string `json:"subject"`
}

// What a probe of the detection query asks for.
const (
	probeLabel = "assay_probe"

	hasCounter = "counter"
	hasBuckets = "buckets"
	hasNative  = "native"
)

// candidate is one family under one spelling of its labels.
type candidate struct {
	family
	spelling int
	sides
}

func (f family) candidates(t Target) (all []candidate) {
	if f.byService != nil {
		for i, s := range f.byService(t.Namespace, t.CanaryService, t.StableService) {
			if t.CanaryService != "" {
				all = append(all, candidate{f, i, s})
			}
		}
		return all
	}
	for i, labels := range podLabels {
		if namespace := equals(labels.namespace, t.Namespace) + ","; t.CanaryPods != "" {
			all = append(all, candidate{f, i, sides{namespace + matches(labels.pod, t.CanaryPods), namespace + matches(labels.pod, t.StablePods)}})
		}
	}
	return all
}

func candidates(body verifyspec.Traffic, t Target) (all []candidate) {
	for _, f := range families {
		if body.Family == "" || body.Family == f.name {
			all = append(all, f.candidates(t)...)
		}
	}
	return all
}

// DetectionQuery asks which families have series. It names each metric, since some servers refuse a
// pattern for names. It asks for the whole namespace, which keeps long lists of pods out of the query.
func DetectionQuery(body verifyspec.Traffic, t Target) string {
	var probes []string
	for i, c := range candidates(body, t) {
		scopes, by := map[string]string{"canary": c.canary, "stable": c.stable}, ""
		if c.byService == nil {
			labels := podLabels[c.spelling]
			scopes, by = map[string]string{"pods": equals(labels.namespace, t.Namespace)}, labels.pod
		}
		for _, side := range slices.Sorted(maps.Keys(scopes)) {
			probe := func(what string, selectors ...string) {
				probes = append(probes, fmt.Sprintf(`label_replace(count by (%s) (%s), %q, "%d %s %s", "", "")`,
					by, strings.Join(selectors, " or "), probeLabel, i, side, what))
			}
			// A counter with none of the family's status labels could never show an error.
			var counters []string
			for _, matchers := range c.errors {
				status := matchers[:strings.IndexAny(matchers, "=!")]
				counters = append(counters, selector(cmp.Or(c.requests, c.histogram+"_count"), scopes[side], c.served, status+`!=""`))
			}
			probe(hasCounter, slices.Compact(counters)...)
			probe(hasBuckets, selector(c.histogram+"_bucket", scopes[side], c.served, `le="+Inf"`))
			probe(hasNative, selector(c.histogram, scopes[side], c.served, `quantile=""`))
		}
	}
	return strings.Join(probes, " or ")
}

// Detect chooses a family from the reply to DetectionQuery. Without one that both sides have, it
// says why, and reports whether either side has any.
func Detect(body verifyspec.Traffic, t Target, samples []compare.Sample) (choice Choice, missing string, anyFound bool) {
	all := candidates(body, t)
	found, canaryPods := map[string]bool{}, map[int][]string{}
	isCanary, isStable := wholeMatch(t.CanaryPods), wholeMatch(t.StablePods)
	for _, sample := range samples {
		probe := sample.Labels[probeLabel]
		number, rest, _ := strings.Cut(probe, " ")
		i, err := strconv.Atoi(number)
		if err != nil || i < 0 || i >= len(all) || !strings.HasPrefix(rest, "pods") {
			found[probe] = true
			continue
		}
		pod := sample.Labels[podLabels[all[i].spelling].pod]
		if isCanary(pod) {
			found[strings.Replace(probe, "pods", "canary", 1)], canaryPods[i] = true, append(canaryPods[i], pod)
		}
		if isStable(pod) {
			found[strings.Replace(probe, "pods", "stable", 1)] = true
		}
	}
	for i, c := range all {
		has := func(side, what string) bool { return found[fmt.Sprintf("%d %s %s", i, side, what)] }
		// Pods of an earlier time have no series now.
		both := func(what string) bool { return has("canary", what) && (t.Offset != "" || has("stable", what)) }
		counts := func(side string) bool { return has(side, hasCounter) || (c.requests == "" && has(side, hasNative)) }
		native := c.requests == "" && !both(hasCounter) && both(hasNative)
		switch {
		case both(hasCounter) || native:
			if buckets := both(hasBuckets) || both(hasNative); choice.Family == "" || (buckets && !choice.Buckets) {
				choice = Choice{Family: c.name, Histogram: c.histogram, Errors: c.errors[0], Spelling: c.spelling, Buckets: buckets, Native: native, Subject: subject(t, canaryPods[i])}
			}
		case missing != "":
		case counts("stable"):
			missing = fmt.Sprintf("the stable version has %s metrics, but the canary has none yet; it cannot pass without requests", c.name)
		case counts("canary"):
			missing = fmt.Sprintf("the canary has %s metrics, but the stable version has none to compare them with", c.name)
		}
	}
	if choice.Family != "" || missing != "" {
		return choice, missing, true
	}
	return Choice{}, describeSearch(all, t), false
}

func subject(t Target, pods []string) string {
	slices.Sort(pods)
	switch pods = slices.Compact(pods); len(pods) {
	case 0:
		return "Service " + t.CanaryService
	case 1:
		return "pod " + pods[0]
	}
	return fmt.Sprintf("pod %s and %s", pods[0], workload.Count(len(pods)-1, "other"))
}

func describeSearch(all []candidate, t Target) string {
	var names, labels []string
	for _, c := range all {
		names = append(names, cmp.Or(c.requests, c.histogram+"_count"))
	}
	for _, l := range podLabels {
		labels = append(labels, l.namespace+"/"+l.pod)
	}
	text := fmt.Sprintf("found no request metrics in the namespace %s for the pods %.200s; looked for %s, under the labels %s",
		t.Namespace, t.CanaryPods, strings.Join(slices.Compact(names), ", "), strings.Join(labels, ", "))
	if t.CanaryService == "" {
		text += "; ingress-nginx and Traefik need a canaryService and a stableService"
	}
	return text + "; for other metrics, use assay/compare"
}

// wholeMatch matches as PromQL does. An empty expression matches no pod.
func wholeMatch(expression string) func(string) bool {
	compiled, err := regexp.Compile("^(?:" + expression + ")$")
	return func(pod string) bool { return err == nil && pod != "" && compiled.MatchString(pod) }
}

func equals(label, value string) string { return fmt.Sprintf("%s=%q", label, value) }

func matches(label, expression string) string { return fmt.Sprintf("%s=~%q", label, expression) }

func selector(name string, matchers ...string) string {
	return name + "{" + strings.Join(slices.DeleteFunc(matchers, func(m string) bool { return m == "" }), ",") + "}"
}
