package redisstore

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
)

const (
	// keyRoot starts every key. It names the format, so that another format never meets this one.
	keyRoot = "hotlimit:v1:"

	lineageBytes = 9
	quotaBytes   = 15
)

// keyPrefix spells a scope so that it is neither a hash tag nor a pattern, and
// ends where it seems to.
func keyPrefix(scope string) string {
	return keyRoot + strings.NewReplacer(
		"%", "%25", "{", "%7B", "}", "%7D", "*", "%2A", "?", "%3F", "[", "%5B", `\`, "%5C", "|", "%7C", " ", "%20",
	).Replace(scope) + "|"
}

// lineagePrefix starts the keys of all rules that differ only in what an edit can change.
func lineagePrefix(prefix, lineage string) string {
	sum := sha256.Sum256([]byte(lineage))
	return prefix + base64.RawURLEncoding.EncodeToString(sum[:lineageBytes]) + ":"
}

// quotaKey returns the key of one quota. Callers' text is hashed, so it can
// neither choose a slot nor lengthen the key.
func quotaKey(lineagePrefix, name, origin, key string) string {
	var buffer [256]byte
	b := buffer[:0]
	for _, part := range [...]string{lineagePrefix, name, origin, key} {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(b)
	b = append(append(b[:0], lineagePrefix...), '{')
	return string(append(base64.RawURLEncoding.AppendEncode(b, sum[:quotaBytes]), '}'))
}

// probeKey returns a key that holds nothing, on the same server as key.
func probeKey(prefix, key string) string {
	return prefix + "probe:" + key[strings.LastIndexByte(key, '{'):]
}

// scansKey returns the key that tells of the scans for the rules with this digest.
func scansKey(prefix string, digest []byte) string {
	return prefix + "scans:" + base64.RawURLEncoding.EncodeToString(digest[:lineageBytes])
}

func instancesKey(prefix string) string { return prefix + "{instances}" }
