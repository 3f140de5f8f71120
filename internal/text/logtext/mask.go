package logtext

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

const hidden = "*****"

// rule finds one form of credential in a line that has one of its keywords.
type rule struct {
	keywords []string
	// pattern's first group that took part in the match is the credential, or else all of the match is.
	pattern func() *regexp.Regexp
	// group is set where it is another group.
	group int
}

// newRule compiles its pattern when it is first needed, which for most rules is never.
func newRule(pattern string, keywords ...string) rule {
	return rule{keywords: keywords, pattern: sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

// placeRules know a credential by where it stands, whatever it looks like.
var placeRules = []rule{
	newRule(`://([^/\s@]+)@`, "://"),
	newRule(`[\w.-]+:(\S+)@(?:tcp|unix)\(`, "@tcp(", "@unix("),
	newRule(`(?i)\b(?:bearer|basic) ([\w.~+/=-]{8,})`, "bearer ", "basic "),
	newRule(`(?i)(?:authorization|cookie)s?\\?["']?\s*(?:=>|[=:])\s*\[?(?:\\?"([^"]*)|'([^']*)|(.+))`, "authorization", "cookie"),
	newRule(`(?i)(?:password|passwd|passphrase|[_.-]pass|(?-i:\bpass)|pwd|secret|token|credentials?|signature|\bsig|\bauth|session[_-]?id|`+
		`(?:api|access|account|private|secret|signing|encryption|license)[_-]?key|[?&_]key)`+
		`\\?["']?\]?\s*(?:=>|=|:\s|["']?:)\s*(?:\\?"([^"]*)|'([^']*)|([^\s,;&]+))`, "pass", "pwd", "secret", "token", "credential", "sig", "auth", "session", "key"),
	newRule(`(?i)--(?:password|token|secret|api-key) (\S+)`, "--"),
	newRule(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`, "eyj"),
}

// rules adds those of Gitleaks, which know the tokens of some 200 services by their form. Its thresholds
// and exceptions are left out: they spare a scan false alarms, and here masking too much costs little.
var rules = sync.OnceValue(func() []rule {
	var config struct {
		Rules []struct {
			ID, Regex, Path string
			SecretGroup     int
			Keywords        []string
		}
	}
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic(err) // the file is part of the program, and a test reads it
	}
	var all []rule
	for _, r := range config.Rules {
		// Without its exceptions, the generic rule takes most of an ordinary line for a key.
		if r.Path == "" && r.ID != "generic-api-key" {
			found := newRule(r.Regex, strings.Split(strings.ToLower(strings.Join(r.Keywords, "\n")), "\n")...)
			found.group = r.SecretGroup
			all = append(all, found)
		}
	}
	return append(all, placeRules...)
})

// privateKey also matches one whose end was cut off.
var privateKey = regexp.MustCompile(`-----BEGIN[ A-Z0-9]*PRIVATE KEY[ A-Z]*-----(?s:.*?-----END[ A-Z0-9]*-----|[\s\w+/=\\]*)`)

func maskCredentials(text string) string {
	text = privateKey.ReplaceAllString(text, hidden)
	whole := strings.ToLower(text)
	relevant := slices.DeleteFunc(slices.Clone(rules()), func(r rule) bool { return !r.concerns(whole) })
	var masked strings.Builder
	for line := range strings.Lines(text) {
		lower := strings.ToLower(line)
		for _, r := range relevant {
			if r.concerns(lower) {
				line = r.mask(line)
			}
		}
		masked.WriteString(line)
	}
	return masked.String()
}

func (r rule) concerns(lower string) bool {
	return slices.ContainsFunc(r.keywords, func(keyword string) bool { return strings.Contains(lower, keyword) })
}

func (r rule) mask(line string) string {
	var masked strings.Builder
	done := 0
	for _, match := range r.pattern().FindAllStringSubmatchIndex(line, -1) {
		group := r.group
		for i := 1; group == 0 && 2*i < len(match); i++ {
			if match[2*i] >= 0 {
				group = i
			}
		}
		if start, end := match[2*group], match[2*group+1]; start < end {
			masked.WriteString(line[done:start] + hidden)
			done = end
		}
	}
	return masked.String() + line[done:]
}

var personalData = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`[\w.+-]+(@|%40)[A-Za-z][\w-]*(\.[\w-]+)+`), "<email>"},
	{regexp.MustCompile(`\b(\d{1,3}\.){3}\d{1,3}\b`), "<address>"},
	{regexp.MustCompile(`(?i)\b([\da-f]{1,4}:){7}[\da-f]{1,4}\b|\b[\da-f]{4}(:[\da-f]{1,4})*::([\da-f]{1,4}:)*[\da-f]{1,4}\b`), "<address>"},
	{regexp.MustCompile(`\b(\d{4}[ -]){3}\d{4}\b|\b\d{3}-\d\d-\d{4}\b|(^|[^.\w])\+?\d{10,}\b`), "$2<number>"},
}

// maskPersonalData masks email and IP addresses, and long numbers. It cannot recognise a person's name.
func maskPersonalData(text string) string {
	for _, data := range personalData {
		text = data.pattern.ReplaceAllString(text, data.replacement)
	}
	return text
}
