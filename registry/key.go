package registry

import (
	"hash/maphash"
	"math/bits"
	"net/netip"
	"strings"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/internal/clientkey"
)

// mix adds a hash to an id. The order of the parts matters, and mix(0, h) is h.
func mix(id, hash uint64) uint64 {
	return bits.RotateLeft64(id, 29)*0x9e3779b97f4a7c15 + hash
}

func nameID(seed maphash.Seed, method, name string) uint64 {
	id := maphash.String(seed, name)
	if method != "" {
		id = mix(id, maphash.String(seed, method))
	}
	return id
}

// groupedAddress parses a value of the "ip" key that is not its own quota's
// name. Every IPv4 address is.
func groupedAddress(by *rule, value string) (netip.Addr, bool) {
	if by.Key != "ip" || strings.IndexByte(value, ':') < 0 {
		return netip.Addr{}, false
	}
	addr, err := netip.ParseAddr(value)
	return addr, err == nil
}

// keyQuota returns the hash and the limit of a key's value.
func (r *Registry) keyQuota(by *rule, value string) (uint64, *engine.Limit) {
	addr, grouped := groupedAddress(by, value)
	if !grouped {
		return maphash.String(r.seed, value), by.quota.For(value)
	}
	var buffer [32]byte
	group := clientkey.Append(buffer[:0], addr)
	return maphash.Bytes(r.seed, group), by.quota.For(string(group))
}

// keyText returns the name of a key's quota.
func keyText(by *rule, value string) string {
	if addr, grouped := groupedAddress(by, value); grouped {
		return string(clientkey.Append(nil, addr))
	}
	return value
}
