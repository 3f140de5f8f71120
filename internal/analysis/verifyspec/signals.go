package verifyspec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/text/spelling"
)

// Signal names one test for harm.
type Signal string

// The signals.
const (
	Crashes   Signal = "crashes"
	Readiness Signal = "readiness"
	Memory    Signal = "memory"
	CPU       Signal = "cpu"

	LogErrors Signal = "log-errors"
	Warnings  Signal = "warnings"
	Silence   Signal = "silence"

	Errors   Signal = "errors"
	Latency  Signal = "latency"
	Routes   Signal = "routes"
	Statuses Signal = "statuses"
	Share    Signal = "share"
	Alerts   Signal = "alerts"
)

// The signals of each kind, and all of them, in the order in which they are shown.
var (
	PodSignals     = []Signal{Crashes, Readiness, Memory, CPU}
	LogSignals     = []Signal{LogErrors, Warnings, Silence}
	TrafficSignals = []Signal{Errors, Latency, Routes, Statuses, Share, Alerts}
	AllSignals     = slices.Concat(PodSignals, LogSignals, TrafficSignals)
)

// Adjustments holds "on", "off" or a factor for some signals. YAML reads a bare on or off as a boolean,
// and an arg makes a number a string, so each value is kept as it was written.
type Adjustments map[Signal]json.RawMessage

func (a Adjustments) text(signal Signal) string {
	return strings.ToLower(strings.TrimSpace(strings.Trim(string(a[signal]), `"`)))
}

// Off reports whether a signal is turned off.
func (a Adjustments) Off(signal Signal) bool {
	return slices.Contains([]string{"off", "false"}, a.text(signal))
}

// Leeway is the factor by which a signal's limit is loosened. It is 1 unless the metric says more.
func (a Adjustments) Leeway(signal Signal) float64 {
	factor, _ := strconv.ParseFloat(a.text(signal), 64) // a word loosens nothing
	return max(factor, 1)
}

func (a Adjustments) check(own []Signal) error {
	names := make([]string, len(own))
	for i, signal := range own {
		names[i] = string(signal)
	}
	for _, signal := range slices.Sorted(maps.Keys(a)) {
		if !slices.Contains(own, signal) {
			return fmt.Errorf("signals: %.40q is not one of %s%s", signal, strings.Join(names, ", "), spelling.Suggest(string(signal), names))
		}
		text := a.text(signal)
		factor, _ := strconv.ParseFloat(text, 64)                                                                                   // a word gives 0
		if !slices.Contains([]string{"", "on", "true", "off", "false", compare.StandIn}, text) && !(factor >= 1 && factor <= 100) { // so NaN fails too
			return fmt.Errorf("signals.%s must be on, off, or a number from 1 to 100 by which to loosen its limit, not %.40s", signal, a[signal])
		}
	}
	return nil
}
