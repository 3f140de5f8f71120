// Package compare judges a canary against its baseline: it turns readings of raw counters or
// histograms into increases, weighs those with a test that may be looked at any number of times, and
// words the result. It does no I/O and reads no clock. docs/how-it-works/compare-method.md derives the method.
package compare

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/prometheus/common/model"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/text/spelling"
)

// Config is a valid body of assay/compare.
type Config struct {
	Method
	prometheus       v1alpha1.PrometheusMetric
	canary, baseline v1alpha1.CompareSide
	podLabel, unit   string
}

// Options is what a comparison takes from its run.
type Options struct {
	// Rules1 is for a run that began under release 0.1.0, and Rules3 for one that began before rules 4.
	Rules1, Rules3 bool
	// SharedBy is the default of the field of that name.
	SharedBy int
	// Open accepts StandIn in any field.
	Open bool
}

// StandIn takes the place of an arg that has no value yet.
const StandIn = "0.9"

func (o Options) unknown(text string) bool { return o.Open && strings.Contains(text, StandIn) }

// beforeRun is the offset that puts the whole baseline just before the run.
const beforeRun = "beforeRun"

// fields is the body as it is written. Its numbers hide those of CompareMetric, whose decoding errors
// would not name the field.
type fields struct {
	v1alpha1.CompareMetric
	Tolerance  json.RawMessage `json:"tolerance"`
	Slack      json.RawMessage `json:"slack"`
	Confidence json.RawMessage `json:"confidence"`
	SharedBy   json.RawMessage `json:"sharedBy"`
	Quantile   json.RawMessage `json:"quantile"`
	PodSpread  json.RawMessage `json:"podSpread"`
}

// Parse reads and validates the body of a comparison that stands alone, under the latest rules.
func Parse(body []byte) (Config, error) { return ParseWith(body, Options{}) }

// ParseWith reads and validates the body of assay/compare.
func ParseWith(body []byte, opts Options) (Config, error) {
	var f fields
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return Config{}, explainDecoding(err)
	}
	if f.Prometheus.Query != "" || f.Prometheus.RangeQuery != nil {
		return Config{}, errors.New("prometheus takes only the connection's fields; the queries go under canary and baseline")
	}
	if opts.Rules1 && f.newerThanRules1() {
		return Config{}, errors.New("the run began under assay 0.1.0, which knows only bad, good, total, tolerance, slack and confidence")
	}
	c := Config{
		Method:     Method{Allowance: DefaultAllowance, Rules1: opts.Rules1, Rules3: opts.Rules3, SharedBy: opts.SharedBy},
		prometheus: f.Prometheus, canary: f.Canary, baseline: f.Baseline, podLabel: f.PodLabel, unit: f.Unit,
	}
	if err := cmp.Or(c.readNumbers(&f, opts), c.readOffset(opts)); err != nil {
		return Config{}, err
	}
	if c.podLabel != "" && !labelName.MatchString(c.podLabel) && !opts.unknown(c.podLabel) {
		return Config{}, fmt.Errorf("podLabel must be the name of a label, such as replica, not %.40q", c.podLabel)
	}
	if c.canary.Histogram+c.baseline.Histogram != "" {
		return c, cmp.Or(checkHistogram("canary", c.canary, opts), checkHistogram("baseline", c.baseline, opts), checkUnit(c.unit, opts))
	}
	if f.Quantile != nil || f.Unit != "" {
		return Config{}, errors.New("quantile and unit apply to a histogram; give each side one, or leave them out")
	}
	if opts.unknown(c.podLabel) {
		c.podLabel = anyPodLabel
	}
	return c, cmp.Or(c.checkCounters("canary", c.canary), c.checkCounters("baseline", c.baseline))
}

// SameSides reports whether the canary would be compared with itself, as the selectors are written.
func (c Config) SameSides() bool { return !c.looksBack() && c.canary == c.baseline }

func (f *fields) newerThanRules1() bool {
	return f.SharedBy != nil || f.Quantile != nil || f.PodSpread != nil ||
		f.Unit+f.PodLabel+f.Canary.Histogram+f.Canary.Offset+f.Baseline.Histogram+f.Baseline.Offset != ""
}

func (c *Config) readNumbers(f *fields, opts Options) error {
	const defaultQuantile = 0.95
	slackWant, slackBelow := "from 0 to below 1, such as 0.001 for one request in 1,000", 1.0
	if c.canary.Histogram != "" || c.baseline.Histogram != "" {
		c.quantile, slackWant, slackBelow = defaultQuantile, "of seconds from 0 up, such as 0.005", math.Inf(1)
	}
	if f.PodSpread != nil {
		c.PodSpread = new(float64)
	}
	sharedBy := float64(c.SharedBy)
	for _, field := range []struct {
		name, want string
		raw        json.RawMessage
		into       *float64
		valid      func(float64) bool
	}{
		{"tolerance", "from 0 to 10, such as 0.25 for 25% more", f.Tolerance, &c.Tolerance, func(v float64) bool { return v >= 0 && v <= 10 }},
		{"slack", slackWant, f.Slack, &c.Slack, func(v float64) bool { return v >= 0 && v < slackBelow }},
		{"confidence", "from 0.8 to below 1, such as 0.95", f.Confidence, &c.Confidence, func(v float64) bool { return v >= 0.8 && v < 1 }},
		{"quantile", "from 0.5 to 0.999, such as 0.95", f.Quantile, &c.quantile, func(v float64) bool { return v >= 0.5 && v <= 0.999 }},
		{"podSpread", "from 0 to 2, such as 0.3 for pods that differ by about 30%", f.PodSpread, c.PodSpread, func(v float64) bool { return v >= 0 && v <= 2 }},
		{"sharedBy", "of comparisons, from 1 to 1000", f.SharedBy, &sharedBy, func(v float64) bool { return v >= 1 && v <= 1000 && v == math.Trunc(v) }},
	} {
		number := strings.TrimSpace(strings.Trim(string(field.raw), `"`))
		if field.raw == nil || (opts.Open && number == StandIn) {
			continue
		}
		if err := json.Unmarshal([]byte(number), field.into); err != nil || !field.valid(*field.into) {
			return fmt.Errorf("%s must be a number %s, not %.40s", field.name, field.want, field.raw)
		}
	}
	c.SharedBy = int(sharedBy)
	return nil
}

func (c *Config) readOffset(opts Options) error {
	text := strings.TrimSpace(c.baseline.Offset)
	switch offset, err := model.ParseDuration(text); {
	case c.canary.Offset != "":
		return errors.New("only the baseline takes an offset")
	case text == "":
		return nil
	case text == beforeRun || opts.unknown(text):
		c.beforeRun = true
	case err != nil || offset <= 0:
		return fmt.Errorf("baseline.offset must be %s or a duration above 0, such as 1d, not %.40q", beforeRun, text)
	default:
		c.offset = time.Duration(offset)
	}
	if c.baseline == (v1alpha1.CompareSide{Offset: c.baseline.Offset}) {
		c.baseline = c.canary
	}
	return nil
}

func explainDecoding(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return errors.New("the body must be an object with prometheus, canary and baseline")
		}
		return fmt.Errorf("%s cannot be of type %s", strings.TrimPrefix(mismatch.Field, "CompareMetric."), mismatch.Value)
	}
	text := strings.TrimPrefix(err.Error(), "json: ")
	if name, unknown := strings.CutPrefix(text, "unknown field "); unknown {
		text += spelling.Suggest(strings.Trim(name, `"`), []string{
			"prometheus", "canary", "baseline", "tolerance", "slack", "confidence", "bad", "good", "total",
			"address", "timeout", "insecure", "headers", "authentication",
			"histogram", "offset", "quantile", "unit", "podLabel", "podSpread", "sharedBy",
		})
	}
	return errors.New(text)
}

func (c Config) checkCounters(name string, side v1alpha1.CompareSide) error {
	switch {
	case strings.TrimSpace(side.Total) == "":
		return fmt.Errorf("%s needs total, the query that selects the counters of all its requests", name)
	case side.Bad != "" && side.Good != "":
		return fmt.Errorf("%s takes bad or good, not both", name)
	}
	partName, part := partOf(side)
	if strings.TrimSpace(part) == "" {
		return fmt.Errorf("%s needs bad or good beside total", name)
	}
	if err := c.checkRaw(part); err != nil {
		return fmt.Errorf("%s.%s %w", name, partName, err)
	}
	if err := c.checkRaw(side.Total); err != nil {
		return fmt.Errorf("%s.total %w", name, err)
	}
	return nil
}

// partOf returns whichever of bad and good a side has.
func partOf(side v1alpha1.CompareSide) (name, query string) {
	if side.Good != "" {
		return "good", side.Good
	}
	return "bad", side.Bad
}

var (
	labelName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
	// histogramSelector is a name and its matchers. The name may hold the dot of StandIn.
	histogramSelector = regexp.MustCompile(`(?s)^\s*([\w:.]+)\s*(\{.*\})?\s*$`)
)

// splitHistogram takes a valid histogram selector apart.
func splitHistogram(selector string) (name, matchers string) {
	parts := histogramSelector.FindStringSubmatch(selector)
	return strings.TrimSuffix(parts[1], "_bucket"), parts[2]
}

func checkHistogram(name string, side v1alpha1.CompareSide, opts Options) error {
	switch {
	case side.Histogram == "":
		return fmt.Errorf("%s needs a histogram, since the other side has one", name)
	case side.Bad+side.Good+side.Total != "":
		return fmt.Errorf("%s takes a histogram or counters, not both; remove bad, good and total", name)
	}
	// Syntax is left to the server, as in checkRaw.
	parsed, _ := metricsql.Parse(side.Histogram)
	selector, plain := parsed.(*metricsql.MetricExpr)
	if !histogramSelector.MatchString(side.Histogram) || (parsed != nil && !plain && !opts.unknown(side.Histogram)) {
		return fmt.Errorf(`%s.histogram must be a name with its labels, such as request_seconds{track="canary"}; assay takes the sum and the quantile itself`, name)
	}
	if plain && matchesOn(selector, "le") {
		return fmt.Errorf("%s.histogram must select all buckets; remove le", name)
	}
	return nil
}

// unitsPerSecond holds the values of the field unit.
var unitsPerSecond = map[string]float64{"s": 1, "ms": 1e3, "us": 1e6}

func checkUnit(unit string, opts Options) error {
	if _, known := unitsPerSecond[unit]; !known && unit != "" && !opts.unknown(unit) {
		return fmt.Errorf("unit must be s, ms or us, not %.40q", unit)
	}
	return nil
}

// perSecond returns how many of a histogram's units make a second: by the field, or else by its name.
func (c Config) perSecond(side v1alpha1.CompareSide) float64 {
	unit := c.unit
	if unit == "" {
		name, _ := splitHistogram(side.Histogram)
		unit = name[strings.LastIndex(name, "_")+1:]
	}
	unit = cmp.Or(map[string]string{"milliseconds": "ms", "millis": "ms", "microseconds": "us"}[unit], unit)
	return cmp.Or(unitsPerSecond[unit], 1)
}
