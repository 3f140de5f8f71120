package judge

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/text/plaintext"
)

// Redacted stands where a Secret value was.
const Redacted = "*****"

// Scrubber removes Secret values from text, also where they are URL-, JSON- or base64-encoded.
// The zero value is ready, and it is safe for concurrent use.
type Scrubber struct {
	mu       sync.Mutex
	secrets  []string
	replacer *strings.Replacer
	// short holds the forms that the replacer leaves to scrubShort.
	short []string
}

// Add makes the scrubber remove these values.
func (s *Scrubber) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		// A value saved with its trailing newline often travels without it.
		for _, value := range []string{secret, strings.TrimSpace(secret)} {
			if strings.TrimSpace(value) != "" && !slices.Contains(s.secrets, value) {
				s.secrets, s.replacer = append(s.secrets, value), nil
			}
		}
	}
}

// Scrub returns the text without the Secret values.
func (s *Scrubber) Scrub(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.secrets) == 0 {
		return text
	}
	if s.replacer == nil {
		var forms, pairs []string
		for _, secret := range s.secrets {
			forms = append(forms, encodedForms(secret)...)
		}
		// The replacer prefers earlier pairs, and one form may begin another.
		slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
		s.short = nil
		for _, form := range slices.Compact(forms) {
			if len(form) <= plan.ShortSecret {
				s.short = append(s.short, form)
			} else {
				pairs = append(pairs, form, Redacted)
			}
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return scrubShort(s.replacer.Replace(text), s.short)
}

// Excerpt returns the start of a text. It scrubs first, since a cut could hide a Secret from Scrub.
func (s *Scrubber) Excerpt(text string, limit int) string {
	return plaintext.Cut(strings.TrimSpace(s.Scrub(text)), limit)
}

// ScrubValue is Scrub for a measurement's value, which stays valid JSON if it was.
func (s *Scrubber) ScrubValue(value string) string {
	scrubbed := s.Scrub(value)
	if scrubbed != value && json.Valid([]byte(value)) && !json.Valid([]byte(scrubbed)) {
		return jsonvalue.Quote(scrubbed)
	}
	return scrubbed
}

func encodedForms(secret string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	query := url.QueryEscape(secret)
	forms := []string{
		secret, query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(secret),
		(&url.URL{Path: secret}).EscapedPath(), url.User(secret).String(),
	}
	// Twice, for JSON that is quoted inside JSON.
	for range 2 {
		for _, form := range slices.Clone(forms) {
			escapingHTML, _ := json.Marshal(form) // a string always encodes
			plain := unquote(jsonvalue.Quote(form))
			forms = append(forms, plain, strings.ReplaceAll(plain, "/", `\/`), unquote(string(escapingHTML)), unquote(strconv.Quote(form)))
		}
		slices.Sort(forms)
		forms = slices.Compact(forms)
	}
	// A URL may split a value at ? & # or @ and spell each piece anew, which leaves these runs as
	// they were. The parts of a JSON document are learnt when a path reads them.
	if !json.Valid([]byte(secret)) {
		const mostRuns = 64
		forms = append(forms, unescapedRun.FindAllString(secret, mostRuns)...)
	}
	return append(forms, base64Forms(secret)...)
}

var unescapedRun = regexp.MustCompile(`[A-Za-z0-9._~-]{8,}`)

// base64Forms covers the value alone, and at each alignment inside a longer text such as user:password.
func base64Forms(secret string) []string {
	const shortest = 6 // a shorter fragment would match unrelated text
	var forms []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(secret)))
		for shift := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, shift), secret...))
			first, end := (shift*8+5)/6, (shift+len(secret))*8/6
			if end-first >= shortest {
				forms = append(forms, encoded[first:end])
			}
		}
	}
	return forms
}
