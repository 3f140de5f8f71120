package verify

import "time"

const usualWatch = 5 * time.Minute

// Scaled shortens one of a signal's own waits as much as the team has shortened the watch, but not below least.
func (l *Look) Scaled(usual, least time.Duration) time.Duration {
	return max(time.Duration(float64(usual)*min(float64(l.Watch)/float64(usualWatch), 1)).Round(time.Second), least)
}
