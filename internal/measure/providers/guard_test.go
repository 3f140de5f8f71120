package providers

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/config"
)

const (
	linkLocal = "needs providers.allow-link-local"
	unlisted  = "is not in providers.allow-hosts"
)

func resolveFrom(names map[string][]string) func(context.Context, string, string) ([]netip.Addr, error) {
	return func(_ context.Context, _, host string) (ips []netip.Addr, err error) {
		for _, ip := range names[host] {
			ips = append(ips, netip.MustParseAddr(ip))
		}
		if ips == nil {
			return nil, errors.New("no such host")
		}
		return ips, nil
	}
}

func TestTemplatesCannotNameAssaysOwnPorts(t *testing.T) {
	g, err := newGuard(config.Providers{OwnPorts: []string{"8233"}, AllowHosts: []string{"*"}})
	require.NoError(t, err)
	for _, ip := range []string{"127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0"} {
		assert.ErrorContains(t, g.permit(target{"any.test", "08233"}, netip.MustParseAddr(ip)), "assay's own")
	}
	assert.NoError(t, g.permit(target{"localhost", "9090"}, netip.MustParseAddr("127.0.0.1")))
	assert.NoError(t, g.permit(target{"other.test", "8233"}, netip.MustParseAddr("192.0.2.1")))
}

// This table connects to nothing: it asks the guard as a function, with names resolved from a map.
func TestGuardRule(t *testing.T) {
	resolve := resolveFrom(map[string][]string{
		"prom.monitoring": {"10.1.2.3"}, "disguised.test": {"10.1.2.3", "169.254.7.7"}, "outside.test": {"192.0.2.1"},
	})
	for _, test := range []struct {
		url, allow     string
		allowLinkLocal bool
		err            string
	}{
		{url: "http://10.0.0.1"}, {url: "http://127.0.0.1:9090"}, {url: "http://prom.monitoring"}, {url: "http://unknown.test"},
		{url: "http://169.254.7.7", err: linkLocal},
		{url: "http://[::ffff:169.254.7.7]", err: linkLocal},
		{url: "http://[64:ff9b::a9fe:707]", err: linkLocal},
		{url: "http://[fe80::1%25eth0]", err: linkLocal},
		{url: "http://[fd00:ec2::254]", err: linkLocal},
		{url: "http://100.100.100.200", err: linkLocal},
		{url: "http://Metadata.Google.Internal.", err: linkLocal},
		{url: "http://１６９.２５４.７.７", err: linkLocal},
		{url: "http://disguised.test", err: linkLocal},
		{url: "http://disguised.test", allow: "disguised.test", err: linkLocal},
		{url: "http://2851997447", err: "usual form"},
		{url: "http://0xa9.0xfe.7.7", err: "usual form"},
		{url: "http://169.254.7.7", allowLinkLocal: true},
		{url: "http://169.254.7.7", allowLinkLocal: true, allow: "prom.monitoring", err: unlisted},
		{url: "http://PROM.monitoring.:9090", allow: "Prom.Monitoring"},
		{url: "http://prom.monitoring", allow: "*.monitoring"},
		{url: "http://notmonitoring", allow: "*.monitoring", err: unlisted},
		{url: "http://prom.monitoring.test", allow: "*.monitoring,prom.monitoring", err: unlisted},
		{url: "http://prom.monitoring@outside.test", allow: "prom.monitoring", err: unlisted},
		{url: "https://prom.monitoring", allow: "prom.monitoring:443"},
		{url: "http://prom.monitoring", allow: "prom.monitoring:443", err: unlisted},
		{url: "http://prom.monitoring", allow: "10.0.0.0/8"},
		{url: "http://outside.test", allow: "10.0.0.0/8", err: unlisted},
		{url: "http://unknown.test", allow: "10.0.0.0/8", err: unlisted},
		{url: "http://[::1]:80", allow: "::1"},
		{url: "http://outside.test", allow: "*"},
	} {
		t.Run(test.url+" with "+test.allow, func(t *testing.T) {
			allow := strings.FieldsFunc(test.allow, func(r rune) bool { return r == ',' })
			g, err := newGuard(config.Providers{AllowHosts: allow, AllowLinkLocal: test.allowLinkLocal})
			require.NoError(t, err)
			g.resolve = resolve
			address, err := url.Parse(test.url)
			require.NoError(t, err)
			if err := g.permitProxied(t.Context(), targetOf(address)); test.err == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.err)
			}
		})
	}
}

func TestGuardChecksTheAddressItDials(t *testing.T) {
	backend := serve(t, answer{body: "1"})
	call := callOf(t, `web: {url: $URL}`, strings.Replace(backend.URL, "127.0.0.1", "localhost", 1), nil)
	_, err := fetch(t, newClient(t, config.Providers{AllowHosts: []string{"10.0.0.0/8"}}), call)
	require.ErrorContains(t, err, unlisted)
	assert.Empty(t, backend.seen())
	_, err = fetch(t, newClient(t, config.Providers{AllowHosts: []string{"127.0.0.0/8"}}), call)
	assert.NoError(t, err)
}

func TestGuardCoversEveryAddressFromATemplate(t *testing.T) {
	forbidden := serve(t, answer{body: "{}"})
	allowed := serve(t, answer{status: 302, header: map[string]string{"Location": forbidden.URL}})
	client := newClient(t, config.Providers{AllowHosts: []string{allowed.Listener.Addr().String()}})
	host := forbidden.Listener.Addr().String()
	stored := secrets{"team/own": datadogSecret["argo/datadog"], "argo/wavefront-api-tokens": {host: "token"}}
	for _, provider := range []string{
		`web: {url: $URL}`, `web: {url: $URL, insecure: true}`, `web: {url: ` + allowed.URL + `}`,
		`web: {url: ` + allowed.URL + `, authentication: {oauth2: {tokenUrl: $URL, clientId: id, clientSecret: hunter2}}}`,
		`prometheus: {address: $URL, query: up}`, `graphite: {address: $URL, query: target=a}`,
		`skywalking: {address: $URL, query: q, interval: 1m}`, `wavefront: {address: "` + host + `", query: q}`,
		`datadog: {query: q, secretRef: {name: own, namespaced: true}}`,
	} {
		_, err := fetch(t, client, callOf(t, provider, forbidden.URL, stored))
		assert.ErrorContains(t, err, host+" "+unlisted, provider)
	}
	call := kayentaCall(t, forbidden.URL)
	_, err := client.Start(t.Context(), kindOf(t, call), call)
	assert.ErrorContains(t, err, unlisted)
	assert.Empty(t, forbidden.seen())
}

func TestGuardLeavesTheOperatorsAddressesAlone(t *testing.T) {
	client := newClient(t, config.Providers{AllowHosts: []string{"nothing.test"}})
	for _, provider := range []string{`prometheus: {query: up}`, `datadog: {query: q}`, `newRelic: {query: q}`, `influxdb: {query: q}`} {
		backend := serve(t, answer{status: 500})
		t.Setenv(prometheusAddressVariable, backend.URL)
		_, err := fetch(t, client, callOf(t, provider, backend.URL, allSecrets))
		assert.ErrorContains(t, err, "HTTP 500", provider)
	}
}

// The proxy is the test's own server, which answers for every name and forwards nothing.
func TestGuardWithAProxy(t *testing.T) {
	proxy := serve(t, answer{body: "1"}, answer{body: "2"}, answer{status: 302, header: map[string]string{"Location": "http://other.test/"}})
	t.Setenv("HTTP_PROXY", proxy.URL)
	client := newClient(t, config.Providers{AllowHosts: []string{"backend.test"}})
	client.routes.guard.resolve = resolveFrom(nil)
	for _, provider := range []string{`web: {url: $URL}`, `web: {url: $URL, insecure: true}`} {
		_, err := fetch(t, client, callOf(t, provider, "http://backend.test/", nil))
		require.NoError(t, err)
	}
	for _, address := range []string{"http://other.test/", "http://backend.test/redirect"} {
		_, err := fetch(t, client, callOf(t, `web: {url: $URL}`, address, nil))
		assert.ErrorContains(t, err, "other.test:80 "+unlisted)
	}
	require.Len(t, proxy.seen(), 3)
	for _, request := range proxy.seen() {
		assert.Equal(t, "backend.test", request.Host)
	}
}
