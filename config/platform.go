package config

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/spelling"
)

// EnforcedRule holds settings that a template can tighten but not loosen, and limits for a namespace.
type EnforcedRule struct {
	// Name appears in each refusal.
	Name string `mapstructure:"name"`
	// Namespaces are patterns such as "team-*". With none, the rule applies everywhere.
	Namespaces []string `mapstructure:"namespaces"`
	// Settings are assay.* settings without that prefix. The values are YAML scalars.
	Settings map[string]any `mapstructure:"settings"`
	// MinInterval is the shortest interval of a metric. Zero is no limit.
	MinInterval time.Duration `mapstructure:"min-interval"`
	// MaxOpenRuns is the most unfinished runs in each namespace. Zero is no limit.
	MaxOpenRuns int `mapstructure:"max-open-runs"`
}

// AppliesTo reports whether the rule covers the runs of a namespace.
func (r EnforcedRule) AppliesTo(namespace string) bool {
	return len(r.Namespaces) == 0 || matchesAny(r.Namespaces, namespace)
}

// Enforcement is the part of the rule that planning checks.
func (r EnforcedRule) Enforcement() plan.Enforcement {
	settings := map[string]string{}
	for name, value := range r.Settings {
		if settings[name] = ""; value != nil {
			settings[name] = fmt.Sprint(value)
		}
	}
	return plan.Enforcement{Name: r.Name, Settings: settings, MinInterval: r.MinInterval}
}

// EnforcedIn returns every rule that covers a namespace.
func (c Config) EnforcedIn(namespace string) []plan.Enforcement {
	var rules []plan.Enforcement
	for _, rule := range c.Enforced {
		if rule.AppliesTo(namespace) {
			rules = append(rules, rule.Enforcement())
		}
	}
	return rules
}

// Observes reports whether the releases of a namespace are observed.
func (c Config) Observes(namespace string) bool { return matchesAny(c.Observe, namespace) }

// WebhookEvent is an occasion on which a webhook is called.
type WebhookEvent string

// The occasions.
const (
	EventApprovalWaiting WebhookEvent = "approval-waiting"
	EventReleaseHeld     WebhookEvent = "release-held"
	EventRunNotPassed    WebhookEvent = "run-not-passed"
	EventWouldHaveFailed WebhookEvent = "would-have-failed"
)

var webhookEvents = []string{string(EventApprovalWaiting), string(EventReleaseHeld), string(EventRunNotPassed), string(EventWouldHaveFailed)}

// Webhook is an address that is told when a release needs a person.
type Webhook struct {
	// Name stands for the webhook in logs and Events, because its URL is a secret.
	Name string `mapstructure:"name"`
	// Exactly one of URL and URLFile is set. The file is read at each call.
	URL     string `mapstructure:"url"`
	URLFile string `mapstructure:"url-file"`
	// Namespaces are patterns such as "team-*". With none, the webhook hears of every namespace.
	Namespaces []string `mapstructure:"namespaces"`
	// Events are the occasions to call it on. With none, it is called on all.
	Events []WebhookEvent `mapstructure:"events"`
}

// Wants reports whether the webhook is to hear of an event in a namespace.
func (w Webhook) Wants(event WebhookEvent, namespace string) bool {
	return (len(w.Events) == 0 || slices.Contains(w.Events, event)) && (len(w.Namespaces) == 0 || matchesAny(w.Namespaces, namespace))
}

func (c Config) validatePlatform() []error {
	var problems []error
	for i, rule := range c.Enforced {
		repeated := slices.ContainsFunc(c.Enforced[:i], func(other EnforcedRule) bool { return other.Name == rule.Name })
		if err := cmp.Or(checkEntry(rule.Name, repeated, rule.Namespaces), rule.check()); err != nil {
			problems = append(problems, fmt.Errorf("enforced[%d]: %w", i, err))
		}
	}
	for i, webhook := range c.Webhooks {
		repeated := slices.ContainsFunc(c.Webhooks[:i], func(other Webhook) bool { return other.Name == webhook.Name })
		if err := cmp.Or(checkEntry(webhook.Name, repeated, webhook.Namespaces), webhook.check()); err != nil {
			problems = append(problems, fmt.Errorf("webhooks[%d]: %w", i, err))
		}
	}
	if err := checkEntry("observe", false, c.Observe); err != nil {
		problems = append(problems, fmt.Errorf("observe: %w", err))
	}
	if c.Dev.Retention != 0 && c.Dev.Retention < 24*time.Hour {
		problems = append(problems, fmt.Errorf("dev.retention %s is under the limit of 24h", c.Dev.Retention))
	}
	return problems
}

// checkEntry refuses a malformed pattern, because that would silently match no namespace.
func checkEntry(name string, repeated bool, patterns []string) error {
	switch {
	case name == "":
		return errors.New("it has no name")
	case repeated:
		return fmt.Errorf("the name %q is used twice", name)
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.ContainsAny(pattern, ".,| $()+") {
			return fmt.Errorf(`%q is not a pattern for namespaces; write a name, or one such as "team-*"`, pattern)
		}
	}
	return nil
}

func (r EnforcedRule) check() error {
	if r.MaxOpenRuns < 0 {
		return errors.New("max-open-runs must not be negative")
	}
	return r.Enforcement().Check()
}

// check never quotes the URL.
func (w Webhook) check() error {
	switch {
	case len(validation.IsDNS1123Label(w.Name)) > 0:
		return errors.New("the name may have only lower-case letters, digits and hyphens, and at most 63 of them")
	case (w.URL == "") == (w.URLFile == ""):
		return errors.New("give it either url or url-file")
	case w.URL != "" && !isWebAddress(w.URL):
		return errors.New("url is not an http or https URL")
	}
	for _, event := range w.Events {
		if !slices.Contains(webhookEvents, string(event)) {
			return fmt.Errorf("the event %q is not one of %s%s", event, strings.Join(webhookEvents, ", "), spelling.Suggest(string(event), webhookEvents))
		}
	}
	return nil
}
