package plan

import (
	"encoding/json"
	"time"

	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/verify/logs"
	"github.com/assay/assay/internal/verify/pods"
	"github.com/assay/assay/internal/verify/traffic"
)

// The schedule of a verifying metric that sets neither interval nor count.
const (
	verifyInterval = 30 * time.Second
	verifyCount    = 10
	trafficCount   = 40
)

// checkVerify validates assay/pods, assay/logs or assay/traffic, and fills in its defaults.
func (c *metricChecker) checkVerify(field string, body json.RawMessage) {
	m := c.metric
	m.MemoryBudget = memoryBudget
	if m.Kind != KindTraffic && c.usesSecret(string(body)) {
		c.refuse(c.at(field), "%s cannot use a Secret arg, because its selectors and patterns are stored in the status", m.Kind)
		return
	}
	// This stand-in for an arg that has no value yet is a valid number, selector and pattern.
	open := argTag.Match(body)
	body = argTag.ReplaceAll(body, []byte(compare.StandIn))
	var err error
	switch m.Kind {
	case KindPods:
		_, err = pods.Parse(body)
	case KindLogs:
		_, err = logs.Parse(body)
	default:
		_, err = traffic.Parse(body, open)
	}
	if err != nil {
		c.refuse(c.at(field), "%s: %v", m.Kind, err)
	}
	if m.Spec.Interval == "" && m.Spec.Count == nil {
		if m.Interval, m.Count = verifyInterval, verifyCount; m.Compares() {
			m.Count = trafficCount
		}
	}
	if m.Compares() {
		c.countComparisons()
		if !c.uncertain && m.Count > 0 && m.Count < compare.LeastMeasurements {
			c.warn(c.at("count"), "%s needs at least %d measurements to decide, so with count %d it ends Inconclusive", m.Kind, compare.LeastMeasurements, m.Count)
		}
		// A background run starts before the canary gets requests, and would spend its count on that time.
		if m.Settings.KeepWatching && c.opts.Background && m.Interval > 0 && m.Settings.Deadline > 0 {
			m.Count = 0
		}
		return
	}
	// Without this, a run that was terminated before it had read any pod would pass.
	m.Settings.MinSuccesses = max(m.Settings.MinSuccesses, 1)
	if m.Settings.KeepWatching && c.opts.Background && m.Interval > 0 {
		m.Settings.MinSuccesses, m.Count = max(m.Settings.MinSuccesses, m.Count), 0
	}
}
