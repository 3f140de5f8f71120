package promql

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/verify/traffic"
)

// matcher is one condition of a selector.
type matcher struct{ label, operator, value string }

// patterns holds the compiled expressions of the families' faults and probes.
var patterns sync.Map

func (m matcher) matches(value string) bool {
	if !strings.Contains(m.operator, "~") {
		return (value == m.value) == (m.operator == "=")
	}
	pattern, compiled := patterns.Load(m.value)
	if !compiled {
		pattern, _ = patterns.LoadOrStore(m.value, regexp.MustCompile("^(?:"+m.value+")$"))
	}
	return pattern.(*regexp.Regexp).MatchString(value) == (m.operator == "=~")
}

// metric is one family as one server spells it, for one side.
type metric struct {
	family
	series traffic.Series
	side   traffic.Side
	// mayBeNative says that a series has the histogram's bare name. A server with none may not know histogram_count.
	mayBeNative bool
}

// metricOf returns false for series that this version does not know.
func metricOf(series traffic.Series, side traffic.Side) (metric, bool) {
	for _, f := range families {
		if f.key() == series.Metric || slices.Contains(f.dotted, series.Metric) {
			m := metric{family: f, series: series, side: side}
			return m, series.Spelling < m.spellings()
		}
	}
	return metric{}, false
}

func (m metric) podLabels() []podLabels {
	if m.pods != nil {
		return m.pods
	}
	return usualPodLabels
}

// spellings is in how many ways the side may be named. It is zero if the family cannot name it.
func (m metric) spellings() int {
	switch {
	case m.services != nil && m.side.Service != "":
		return len(m.services("", "", "", false))
	case m.services == nil && m.side.Sample != "":
		return len(m.podLabels())
	}
	return 0
}

// podLabel is empty for an ingress.
func (m metric) podLabel() string {
	if m.services != nil {
		return ""
	}
	return m.podLabels()[m.series.Spelling].pod
}

// place selects the side's Service, or the pods with these names.
func (m metric) place(pods string) []matcher {
	if m.services != nil {
		return m.services(m.side.Namespace, m.side.Service, m.side.StableService, m.side.Canary)[m.series.Spelling]
	}
	labels := m.podLabels()[m.series.Spelling]
	return []matcher{{labels.namespace, "=", m.side.Namespace}, {labels.pod, "=~", pods}}
}

// scope selects the requests that were served there.
func (m metric) scope(pods string) []matcher { return slices.Concat(m.place(pods), m.served) }

func (m matcher) excludesProbes() bool { return m.operator == "!~" }

// withProbes is a wider scope, which costs the server less.
func (m metric) withProbes(pods string) []matcher {
	return slices.DeleteFunc(m.scope(pods), matcher.excludesProbes)
}

// isProbe reports whether a series of a reply has the route of a probe.
func (m metric) isProbe(labels map[string]string) bool {
	return slices.ContainsFunc(m.served, func(c matcher) bool { return c.excludesProbes() && !c.matches(labels[m.label(c.label)]) })
}

// withDots restores the dots of OpenTelemetry's attributes, whose words can themselves hold an underscore.
var withDots = strings.NewReplacer("status_code", "status_code", "_", ".")

// label spells a label as the server does. Those that Prometheus adds to a target have no dots.
func (m metric) label(name string) string {
	prefix, _, _ := strings.Cut(name, "_")
	if m.series.Dotted && slices.Contains([]string{"http", "rpc", "grpc", "error", "k8s"}, prefix) {
		return withDots.Replace(name)
	}
	return name
}

func (m metric) quoted(name string) string {
	if name = m.label(name); strings.Contains(name, ".") {
		return strconv.Quote(name)
	}
	return name
}

// list spells labels for an aggregation, and leaves out empty ones.
func (m metric) list(labels ...string) string {
	var names []string
	for _, label := range labels {
		if label != "" {
			names = append(names, m.quoted(label))
		}
	}
	return strings.Join(names, ", ")
}

func (m metric) selector(name string, matchers []matcher) string {
	var parts []string
	if m.series.Dotted {
		name, parts = "", []string{strconv.Quote(name)}
	}
	for _, c := range matchers {
		parts = append(parts, fmt.Sprintf("%s%s%q", m.quoted(c.label), c.operator, c.value))
	}
	return name + "{" + strings.Join(parts, ",") + "}"
}

// The parts of a histogram.
const (
	count  = "count"
	sum    = "sum"
	bucket = "bucket"
)

// counter is a selector, and the function that makes a number of it if it is a native histogram.
type counter struct{ selector, function string }

func (c counter) of(vector string) string {
	if c.function == "" {
		return vector
	}
	return c.function + "(" + vector + ")"
}

func (c counter) String() string { return c.of(c.selector) }

func (m metric) histogramName() string {
	if m.series.Dotted {
		return m.series.Metric
	}
	return m.histogram
}

// notQuantile tells a native histogram from a summary, whose quantiles also have the bare name.
var notQuantile = matcher{"quantile", "=", ""}

func (m metric) part(part string, matchers []matcher) counter {
	if m.series.Native {
		return counter{m.selector(m.histogramName(), slices.Concat(matchers, []matcher{notQuantile})), "histogram_" + part}
	}
	return counter{selector: m.selector(m.histogramName()+"_"+part, matchers)}
}

func (m metric) requests(matchers []matcher) counter {
	if m.counter != "" {
		return counter{selector: m.selector(m.counter, matchers)}
	}
	return m.part(count, matchers)
}

// outcome reads the status of a series, and whether it is the server's fault.
func (m metric) outcome(labels map[string]string) (status string, failed bool) {
	failed = slices.ContainsFunc(m.faults, func(fault []matcher) bool {
		return !slices.ContainsFunc(fault, func(c matcher) bool { return !c.matches(labels[m.label(c.label)]) })
	})
	for _, label := range m.statuses {
		if status = statusOf(labels[m.label(label)]); status != "" {
			break
		}
	}
	if status == "Unknown" && !failed {
		status = "OK" // as Traefik counts a successful call
	}
	return status, failed
}

// route joins the labels that name a route. A method alone names none.
func (m metric) route(labels map[string]string) string {
	const longest = 120
	var words []string
	for _, label := range m.routes {
		if value := labels[m.label(label)]; value != "" {
			words = append(words, value)
		}
	}
	if len(m.routes) > 1 && len(words) == 1 && strings.HasSuffix(m.routes[0], "method") && labels[m.label(m.routes[0])] != "" {
		return ""
	}
	return plaintext.Cut(strings.Join(words, " "), longest)
}
