package guard

import (
	"net/netip"
	"net/textproto"
	"slices"
	"strings"
)

// UnixPeer is the address of every peer on a Unix socket. A peer chooses its own
// socket's name, so that cannot be its key; and an empty key could be skipped.
const UnixPeer = "unix"

// unknownPeer is the address of every peer that has none.
const unknownPeer = "unknown"

// Proxies says whose word to take for a client's address. The zero value trusts nobody.
type Proxies struct {
	Unix bool // trust peers on a Unix socket

	networks []netip.Prefix
	header   string
}

// Trust adds networks whose addresses are all proxies.
func (p *Proxies) Trust(networks []netip.Prefix) {
	const mappedBits = 96
	for _, network := range networks {
		if addr := network.Addr(); addr.Is4In6() && network.Bits() >= mappedBits {
			network = netip.PrefixFrom(addr.Unmap(), network.Bits()-mappedBits)
		}
		p.networks = append(p.networks, network)
	}
}

// SetHeader names the header in which the proxies report addresses.
func (p *Proxies) SetHeader(name string) { p.header = textproto.CanonicalMIMEHeaderKey(name) }

// Header returns that header's canonical name. Only one is ever read: proxies
// pass the others on as the client wrote them.
func (p *Proxies) Header() string {
	if p.header == "" {
		return "X-Forwarded-For"
	}
	return p.header
}

// Client returns the "ip" key of a request from peer, a bare address or
// [UnixPeer]. If peer is trusted, it walks the lines of the forwarded header from
// the right to the first address that is not; all before that is the client's
// own text. An entry that is no address stops the walk at the proxy that wrote it.
func (p *Proxies) Client(peer string, header func(name string) []string) string {
	if peer == "" {
		return unknownPeer
	}
	if !p.trustsPeer(peer) {
		return peer
	}
	client := peer
	for _, line := range slices.Backward(header(p.Header())) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			entry := textproto.TrimString(line[comma+1:])
			if line = line[:max(0, comma)]; entry == "" {
				continue
			}
			if p.header == "Forwarded" {
				entry = forParameter(entry)
			}
			entry = WithoutPort(entry)
			addr, err := netip.ParseAddr(entry)
			if err != nil {
				return client
			}
			if client = entry; !p.trusts(addr) {
				return client
			}
		}
	}
	return client
}

func (p *Proxies) trustsPeer(peer string) bool {
	if peer == UnixPeer {
		return p.Unix
	}
	if len(p.networks) == 0 {
		return false
	}
	addr, err := netip.ParseAddr(peer)
	return err == nil && p.trusts(addr)
}

func (p *Proxies) trusts(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(p.networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// forParameter returns the client in one element of an RFC 7239 header.
func forParameter(element string) string {
	for pair := range strings.SplitSeq(element, ";") {
		if name, value, _ := strings.Cut(textproto.TrimString(pair), "="); strings.EqualFold(name, "for") {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// WithoutPort returns the host of "host:port", "[host]:port" or a bare host.
func WithoutPort(address string) string {
	if inner, ok := strings.CutPrefix(address, "["); ok {
		host, _, _ := strings.Cut(inner, "]")
		return host
	}
	if colon := strings.IndexByte(address, ':'); colon >= 0 && colon == strings.LastIndexByte(address, ':') {
		return address[:colon]
	}
	return address
}

// Host returns the "host" key of an authority: one spelling for all that name the same host.
func Host(authority string) string {
	return strings.ToLower(strings.TrimRight(WithoutPort(authority), "."))
}

// IsHostKey reports whether a rule's key is the host. Servers keep Host out of the headers.
func IsHostKey(name string) bool { return name == "host" || name == HeaderPrefix+"Host" }
