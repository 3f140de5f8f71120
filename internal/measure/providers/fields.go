package providers

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
)

// deferred reports whether a field waits for an arg, as it may in a template.
func deferred(text string) bool {
	return strings.Contains(text, "{{") && len(plan.References(text)) > 0
}

func required(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return fmt.Errorf("%s is required", field)
	}
	return nil
}

func parseAddress(field, text string) (*url.URL, error) {
	if err := required(field, text); err != nil {
		return nil, err
	}
	address, err := url.Parse(strings.TrimSpace(text))
	if err == nil && address.Hostname() != "" && (address.Scheme == "http" || address.Scheme == "https") {
		return address, nil
	}
	// A password in a malformed URL cannot be picked out for the scrubber.
	if at := strings.LastIndex(text, "@"); at >= 0 {
		text = judge.Redacted + text[at:]
	}
	return nil, fmt.Errorf(`%s "%s" is not a URL with http:// or https:// and a host`, field, text)
}

func checkAddress(field, text string) error {
	if deferred(text) {
		return nil
	}
	_, err := parseAddress(field, text)
	return err
}

// parseSpan reads a positive duration. An empty one is the fallback, and required if that is zero.
func parseSpan(field, text string, fallback time.Duration) (time.Duration, error) {
	if text == "" && fallback > 0 {
		return fallback, nil
	}
	if err := required(field, text); err != nil {
		return 0, err
	}
	span, err := plan.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%s %w", field, err)
	}
	if span <= 0 {
		return 0, fmt.Errorf("%s must be above 0, not %s", field, text)
	}
	return span, nil
}

func checkSpan(field, text string, fallback time.Duration) error {
	if deferred(text) {
		return nil
	}
	_, err := parseSpan(field, text, fallback)
	return err
}

func checkTimeout(timeout *int64) error {
	if timeout != nil && *timeout < 0 {
		return fmt.Errorf("timeout must not be negative, and is %d", *timeout)
	}
	return nil
}

// seconds converts a timeout. The cap keeps a huge one from overflowing.
func seconds(count int64) time.Duration {
	const day = 24 * 60 * 60
	return time.Duration(min(count, day)) * time.Second
}
