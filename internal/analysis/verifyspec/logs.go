package verifyspec

import (
	"encoding/json"
	"fmt"
	"regexp"
)

// logsBody is the body of assay/logs as it is written.
type logsBody struct {
	Common
	IgnoreContainers []string    `json:"ignoreContainers,omitempty"`
	Ignore           []string    `json:"ignore,omitempty"`
	Fatal            []string    `json:"fatal,omitempty"`
	Tolerance        json.Number `json:"tolerance,omitempty"`
}

// Logs is a valid body of assay/logs.
type Logs struct {
	Common
	IgnoreContainers []string
	// Ignore matches the lines to leave out, and Fatal those that fail the canary at once.
	Ignore, Fatal []*regexp.Regexp
	// Factor is how many times the stable pods' rate of a known error the canary may reach.
	Factor float64
}

// ParseLogs reads and validates the body of assay/logs.
func ParseLogs(text []byte) (Logs, error) {
	var body logsBody
	if err := decode(text, &body); err != nil {
		return Logs{}, err
	}
	logs := Logs{Common: body.Common, IgnoreContainers: withoutEmpty(body.IgnoreContainers), Factor: 2}
	if body.Tolerance != "" {
		tolerance, err := body.Tolerance.Float64()
		if err != nil || tolerance < 0 || tolerance > 100 {
			return Logs{}, fmt.Errorf("tolerance must be a number from 0 to 100, such as 1 for twice as often, not %.40s", body.Tolerance)
		}
		logs.Factor = 1 + tolerance
	}
	var err error
	if logs.Ignore, err = compile("ignore", body.Ignore); err != nil {
		return Logs{}, err
	}
	if logs.Fatal, err = compile("fatal", body.Fatal); err != nil {
		return Logs{}, err
	}
	return logs, body.check(LogSignals)
}

// compile skips an empty pattern, as from an arg left empty.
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
