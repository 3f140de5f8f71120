package providers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/assay/assay/internal/analysis/judge"
)

const (
	excerptLength = 512
	// unstatedWait is the wait after a rate limit that does not say how long it lasts.
	unstatedWait = 5 * time.Second
)

// reply is a whole response.
type reply struct {
	status   int
	header   http.Header
	body     []byte
	scrubber *judge.Scrubber
	// warning says how the request departed from its template.
	warning string
}

func (r reply) ok() bool { return r.status >= 200 && r.status <= 299 }

func (r reply) quote(text string) string { return r.scrubber.Excerpt(text, excerptLength) }

// refusal is the error of an unwanted status, with the start of the backend's explanation.
func (r reply) refusal() error { return r.refusalBecause(string(r.body)) }

func (r reply) refusalBecause(explanation string) error {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
	if explanation = r.quote(explanation); explanation == "" {
		return &RefusalError{r.status, status}
	}
	return &RefusalError{r.status, status + ": " + explanation}
}

// RefusalError is a backend's reply with a status that is not a success.
type RefusalError struct {
	status int
	text   string
}

func (e *RefusalError) Error() string { return e.text }

// StatusCode is the reply's HTTP status.
func (e *RefusalError) StatusCode() int { return e.status }

// queryFailed is the error of a failure that the backend reports under a good status.
func (r reply) queryFailed(explanation string) error {
	return fmt.Errorf("the query failed: %s", r.quote(explanation))
}

func (r reply) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return r.malformed(err.Error())
	}
	return nil
}

func (r reply) malformed(why string) error {
	return fmt.Errorf("unexpected reply (%s): %s", r.quote(why), cmp.Or(r.quote(string(r.body)), "it is empty"))
}

func (r reply) throttled() *RetryAfterError {
	return &RetryAfterError{After: retryAfter(r.header, time.Now()), Cause: r.refusal().Error()}
}

// retryAfter reads how long a backend wants to be left alone.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const shortest, longest = time.Second, 24 * time.Hour
	for _, name := range []string{"Retry-After", "X-RateLimit-Reset"} {
		until, err := http.ParseTime(header.Get(name))
		if count, countErr := strconv.ParseFloat(header.Get(name), 64); countErr == nil && count >= 0 {
			until, err = now.Add(time.Duration(min(count, longest.Seconds())*float64(time.Second))), nil
			if count > 1e9 && count < 1e10 { // some APIs give the Unix time of the reset
				until = time.Unix(int64(count), 0)
			}
		}
		if err == nil {
			return min(max(until.Sub(now), shortest), longest)
		}
	}
	return unstatedWait
}
