// Package clientkey spells the values of the "ip" key, so that a rule's
// overrides and a call's address agree.
package clientkey

import "net/netip"

// ipv6Bits is the network that one IPv6 subscriber usually holds whole.
const ipv6Bits = 64

// Append appends the key of addr: an IPv4 address as itself, also when it is
// mapped into IPv6, and an IPv6 address as its /64 network.
func Append(dst []byte, addr netip.Addr) []byte {
	if addr = addr.Unmap(); addr.Is4() {
		return addr.AppendTo(dst)
	}
	return netip.PrefixFrom(addr.WithZone(""), ipv6Bits).Masked().AppendTo(dst)
}
