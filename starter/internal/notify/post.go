package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/assay/assay/config"
)

const postTimeout = 10 * time.Second

// webhookClient follows no redirect, since that would turn the POST into a GET and pass the URL on as its Referer.
var webhookClient = &http.Client{
	Timeout:       postTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// statusError is a reply other than 2xx.
type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e statusError) Error() string { return fmt.Sprintf("the webhook answered HTTP %d", e.status) }

func (e statusError) temporary() bool {
	return e.status >= 500 || e.status == http.StatusRequestTimeout || e.status == http.StatusTooManyRequests
}

// post calls a webhook once. Its error holds no part of the URL, and nothing of the reply's body.
func post(ctx context.Context, webhook config.Webhook, idempotencyKey string, notice Notice) error {
	address := webhook.URL
	if webhook.URLFile != "" {
		content, err := os.ReadFile(webhook.URLFile)
		if err != nil {
			// The path is left out, in case the URL itself was given as one.
			return fmt.Errorf("its url-file cannot be read: %w", errors.Unwrap(err))
		}
		address = strings.Trim(string(content), " \t\r\n\ufeff")
	}
	body, err := notice.body()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || (request.URL.Scheme != "http" && request.URL.Scheme != "https") {
		return errors.New("its url-file does not hold an http or https URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", idempotencyKey)
	reply, err := webhookClient.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16) // without one, the usual backoff applies
	return statusError{status: reply.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
}

// withoutAddress names only the kind of a failure. Go's errors quote the URL and its host, and either may be the secret.
func withoutAddress(err error) error {
	if _, is := errors.AsType[*net.DNSError](err); is {
		return errors.New("the webhook's host name was not resolved")
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return errors.New("the webhook's certificate is not trusted")
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return fmt.Errorf("the webhook was not reached: %w", errno)
	}
	if os.IsTimeout(err) {
		return fmt.Errorf("the webhook did not answer within %s", postTimeout)
	}
	return errors.New("the connection to the webhook failed")
}
