// Package logs holds the rules of assay/logs: it finds the errors in a log, groups them into kinds,
// and compares how often the canary and the stable pods log each kind. It does no I/O and reads no clock.
package logs

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/assay/assay/internal/verify/workload"
)

// Body is what a metric writes under assay/logs.
type Body struct {
	workload.Selectors
	IgnoreContainers []string `json:"ignoreContainers,omitempty"`
	// Ignore and Fatal are regular expressions. An empty one, as from an arg left empty, is skipped.
	Ignore []string `json:"ignore,omitempty"`
	Fatal  []string `json:"fatal,omitempty"`
	// Tolerance is how much more often the canary may log a known kind: 1 allows twice as often.
	Tolerance json.Number `json:"tolerance,omitempty"`
}

// Config is a valid body of assay/logs.
type Config struct {
	workload.Selectors
	IgnoreContainers []string
	// OverlookRotation is for a run under older rules, which took a rotated log for a whole one.
	OverlookRotation bool

	ignore, fatal []*regexp.Regexp
	// factor is how many times the stable pods' rate the canary may reach.
	factor float64
}

// Parse reads and validates the body of assay/logs.
func Parse(text []byte) (Config, error) {
	var body Body
	if err := workload.Decode(text, &body); err != nil {
		return Config{}, err
	}
	config := Config{Selectors: body.Selectors, IgnoreContainers: body.IgnoreContainers, factor: 2}
	if body.Tolerance != "" {
		tolerance, err := body.Tolerance.Float64()
		if err != nil || tolerance < 0 || tolerance > 100 {
			return Config{}, fmt.Errorf("tolerance must be a number from 0 to 100, such as 1 for twice as often, not %.40s", body.Tolerance)
		}
		config.factor = 1 + tolerance
	}
	var err error
	if config.ignore, err = compile("ignore", body.Ignore); err != nil {
		return Config{}, err
	}
	if config.fatal, err = compile("fatal", body.Fatal); err != nil {
		return Config{}, err
	}
	return config, body.Check()
}

func compile(field string, patterns []string) ([]*regexp.Regexp, error) {
	var compiled []*regexp.Regexp
	for i, pattern := range patterns {
		if pattern == "" {
			continue
		}
		expression, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s[%d] is not a regular expression: %w", field, i, err)
		}
		if expression.MatchString("") {
			return nil, fmt.Errorf("%s[%d] matches an empty line, so it may match every line; make %.40q more specific", field, i, pattern)
		}
		compiled = append(compiled, expression)
	}
	return compiled, nil
}
