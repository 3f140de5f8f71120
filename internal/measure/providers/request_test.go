package providers

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

func handle(t testing.TB, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func TestBrokenReplies(t *testing.T) {
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		err     string
	}{
		"cut short": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "10")
			_, _ = io.WriteString(w, "1")
		}, "the reply broke off"},
		"declared too long": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99999999")
		}, "over the limit of 16 MiB"},
		"too long once unpacked": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			_, _ = packer.Write(make([]byte, plan.MaxInput+1))
			packer.Close()
		}, "over the limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, `web: {url: $URL}`, handle(t, test.handler), nil))
			assert.ErrorContains(t, err, test.err)
		})
	}
}

func TestOwnTimeoutIsNotTheCallersDeadline(t *testing.T) {
	silent := handle(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, `datadog: {query: q, requestTimeout: 50ms}`, silent, datadogSecret))
	assert.EqualError(t, err, "datadog: GET "+silent+"/api/v1/query: timed out after 50ms")
	assert.NotErrorIs(t, err, context.DeadlineExceeded)
}

func TestAnExcerptNeverEndsInHalfASecret(t *testing.T) {
	backend := serve(t, answer{status: 403, body: strings.Repeat("x", excerptLength-9) + "dd-api-key and more"})
	_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, `datadog: {query: q}`, backend.URL, datadogSecret))
	assert.ErrorContains(t, err, "x*****")
	assert.NotContains(t, err.Error(), "dd-")
}

func TestKeysDoNotFollowARedirectToAnotherHost(t *testing.T) {
	elsewhere := serve(t, answer{body: "{}"})
	backend := serve(t, answer{status: 307, header: map[string]string{"Location": elsewhere.URL}})
	for _, provider := range []string{`datadog: {query: q}`, `newRelic: {query: q}`} {
		_, err := fetch(t, newClient(t, config.Providers{}), callOf(t, provider, backend.URL, allSecrets))
		assert.ErrorContains(t, err, "is not followed")
	}
	assert.Empty(t, elsewhere.seen())
}

func TestConnectionsAreReused(t *testing.T) {
	client, backend := newClient(t, config.Providers{}), serve(t, answer{status: 500, body: "no"}, answer{body: "1"})
	for range 20 {
		_, _ = fetch(t, client, callOf(t, `web: {url: $URL}`, backend.URL, nil))
	}
	peers := map[string]bool{}
	for _, request := range backend.seen() {
		peers[request.RemoteAddr] = true
	}
	assert.Len(t, backend.seen(), 20)
	assert.Len(t, peers, 1)
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"Retry-After=30": 30 * time.Second, "Retry-After=Sun, 01 Mar 2026 12:01:00 GMT": time.Minute,
		"Retry-After=0": time.Second, "Retry-After=Sun, 01 Mar 2026 11:00:00 GMT": time.Second,
		"Retry-After=soon": unstatedWait, "Retry-After=-3": unstatedWait, "Retry-After=NaN": unstatedWait, "Retry-After=1e30": 24 * time.Hour,
		"X-RateLimit-Reset=12": 12 * time.Second, "X-RateLimit-Reset=1772366420": 20 * time.Second,
	} {
		name, value, _ := strings.Cut(header, "=")
		assert.Equal(t, want, retryAfter(http.Header{http.CanonicalHeaderKey(name): {value}}, noon), header)
	}
}

func writePEM(t testing.TB, kind string, der []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	backend := unstarted(t, answer{body: "1"})
	backend.TLS, backend.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	backend.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(backend.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate, call := writePEM(t, "CERTIFICATE", backend.Certificate().Raw), callOf(t, `web: {url: $URL}`, backend.URL, nil)

	_, err = fetch(t, newClient(t, config.Providers{}), call)
	require.ErrorContains(t, err, "certificate")
	mustFetch(t, callOf(t, `web: {url: $URL, insecure: true}`, backend.URL, nil))
	assert.Empty(t, backend.seen()[0].TLS.PeerCertificates)

	_, err = fetch(t, newClient(t, config.Providers{CAFile: certificate, CertFile: certificate, KeyFile: writePEM(t, "PRIVATE KEY", key)}), call)
	require.NoError(t, err)
	assert.Len(t, backend.seen()[1].TLS.PeerCertificates, 1)

	for want, broken := range map[string]config.Providers{
		"holds no PEM certificate": {CAFile: os.DevNull}, "providers.cert-file": {CertFile: certificate, KeyFile: certificate},
		`"https://a" is not a host`: {AllowHosts: []string{"https://a"}},
	} {
		_, err = New(Options{Config: config.Config{Providers: broken}})
		assert.ErrorContains(t, err, want)
	}
}
