package providers

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/net/idna"

	"github.com/assay/assay/config"
)

// guard decides which addresses a template may reach.
type guard struct {
	allowLinkLocal bool
	ownPorts       []string
	// allowed is empty when any host is.
	allowed []allowance
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// allowance is one entry of providers.allow-hosts: a name or a network, on one port or on all.
type allowance struct {
	name    string
	network netip.Prefix
	port    string
}

// target is a host and a port as a URL names them.
type target struct{ host, port string }

var (
	// Cloud metadata services that lie outside the link-local ranges: AWS, Google and Alibaba.
	metadataNetworks = []netip.Prefix{
		netip.MustParsePrefix("fd00:ec2::/32"), netip.MustParsePrefix("fd20:ce::254/128"), netip.MustParsePrefix("100.100.100.200/32"),
	}
	nat64       = netip.MustParsePrefix("64:ff9b::/96")
	namePattern = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)
	portPattern = regexp.MustCompile(`^[0-9]{0,5}$`)
	// C resolvers read a name that ends in a number as an IPv4 address.
	numericName = regexp.MustCompile(`(^|\.)(0x[0-9a-f]*|[0-9]+)$`)
)

func newGuard(cfg config.Providers) (*guard, error) {
	g := &guard{allowLinkLocal: cfg.AllowLinkLocal, ownPorts: cfg.OwnPorts, resolve: net.DefaultResolver.LookupNetIP}
	for _, entry := range cfg.AllowHosts {
		allowed, ok := parseAllowance(strings.TrimSpace(entry))
		if !ok {
			return nil, fmt.Errorf("providers.allow-hosts: %q is not a host, host:port, *.domain or network such as 10.0.0.0/8", entry)
		}
		g.allowed = append(g.allowed, allowed)
	}
	return g, nil
}

func parseAllowance(entry string) (allowance, bool) {
	if network, err := netip.ParsePrefix(entry); err == nil {
		return allowance{network: network}, true
	}
	host, port, err := net.SplitHostPort(entry)
	if err != nil {
		host = strings.Trim(entry, "[]")
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		return allowance{network: netip.PrefixFrom(ip, ip.BitLen()), port: port}, portPattern.MatchString(port)
	}
	host = canonicalHost(host)
	return allowance{name: host, port: port}, namePattern.MatchString(host) && portPattern.MatchString(port)
}

func canonicalHost(host string) string {
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

func targetOf(address *url.URL) target {
	to := target{host: canonicalHost(address.Hostname()), port: address.Port()}
	if to.port == "" {
		if to.port = "80"; address.Scheme == "https" {
			to.port = "443"
		}
	}
	return to
}

func (a allowance) covers(to target, ip netip.Addr) bool {
	if a.port != "" && a.port != to.port {
		return false
	}
	if suffix, wild := strings.CutPrefix(a.name, "*"); wild {
		return strings.HasSuffix(to.host, suffix)
	}
	return (a.name != "" && a.name == to.host) || a.network.Contains(ip)
}

func isLinkLocal(ip netip.Addr) bool {
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() ||
		slices.ContainsFunc(metadataNetworks, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// permit is the rule. The IP address is the one that the target stands for, or zero if it has none here.
func (g *guard) permit(to target, ip netip.Addr) error {
	ip = ip.Unmap().WithZone("")
	if !g.allowLinkLocal && (isLinkLocal(ip) || to.host == "metadata.google.internal") {
		return fmt.Errorf("%s is a link-local or cloud metadata address, which needs providers.allow-link-local", to.host)
	}
	if port, _ := strconv.Atoi(to.port); (ip.IsLoopback() || ip.IsUnspecified()) && slices.Contains(g.ownPorts, strconv.Itoa(port)) {
		return fmt.Errorf("%s is assay's own Temporal server, which templates may not call", net.JoinHostPort(to.host, to.port))
	}
	if len(g.allowed) > 0 && !slices.ContainsFunc(g.allowed, func(a allowance) bool { return a.covers(to, ip) }) {
		return fmt.Errorf("%s is not in providers.allow-hosts", net.JoinHostPort(to.host, to.port))
	}
	return nil
}

// permitName refuses what needs no look-up, so that a forbidden name does not even reach DNS.
func (g *guard) permitName(to target) error {
	ip, err := netip.ParseAddr(to.host)
	if err != nil && slices.ContainsFunc(g.allowed, func(a allowance) bool { return a.network.IsValid() }) {
		return nil
	}
	return g.permit(to, ip)
}

// dial checks the very address that it connects to, which a DNS server cannot swap afterwards.
func (g *guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	to := target{host: canonicalHost(host), port: port}
	if err := g.permitName(to); err != nil {
		return nil, err
	}
	dialer := newDialer()
	dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
		peer, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return g.permit(to, peer.Addr())
	}
	return dialer.DialContext(ctx, network, address)
}

// permitProxied checks a target that a proxy will dial, by all that its name resolves to here.
func (g *guard) permitProxied(ctx context.Context, to target) error {
	if ip, err := netip.ParseAddr(to.host); err == nil {
		return g.permit(to, ip)
	}
	if numericName.MatchString(to.host) {
		return fmt.Errorf("%s is neither a host name nor an IP address in its usual form", to.host)
	}
	if err := g.permitName(to); err != nil {
		return err
	}
	ips, err := g.resolve(ctx, "ip", to.host)
	if err != nil {
		// Often only the proxy can resolve outside names. Then the name alone decides.
		ips = []netip.Addr{{}}
	}
	for _, ip := range ips {
		if err := g.permit(to, ip); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// guardedTransport sees every hop of a request, so redirects pass the guard too.
type guardedTransport struct {
	guard           *guard
	direct, proxied *http.Transport
}

func (t guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	proxy, err := t.proxied.Proxy(req)
	if err == nil && proxy == nil {
		return t.direct.RoundTrip(req)
	}
	if err == nil {
		err = t.guard.permitProxied(req.Context(), targetOf(req.URL))
	}
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	return t.proxied.RoundTrip(req)
}
