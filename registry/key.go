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

// isGrouped reports whether a key's value may be an IPv6 address, which shares
// the quota of its group. Any other value names its own quota.
func isGrouped(by *rule, value string) bool {
	return by.Key == "ip" && strings.IndexByte(value, ':') >= 0
}

// keyQuota returns the hash and the limit of a key's value.
func (r *Registry) keyQuota(by *rule, value string) (uint64, *engine.Limit) {
	if isGrouped(by, value) {
		if addr, err := netip.ParseAddr(value); err == nil {
			var buffer [32]byte
			group := clientkey.Append(buffer[:0], addr)
			return maphash.Bytes(r.seed, group), by.quota.For(string(group))
		}
	}
	return maphash.String(r.seed, value), by.quota.For(value)
}

// keyText returns the name of a key's quota.
func keyText(by *rule, value string) string {
	if isGrouped(by, value) {
		if addr, err := netip.ParseAddr(value); err == nil {
			return string(clientkey.Append(nil, addr))
		}
	}
	return value
}
