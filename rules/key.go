package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"net/textproto"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/width"

	"github.com/hotlimit/hotlimit/internal/clientkey"
)

// The keys that middleware takes from a request.
const (
	ipKey        = "ip"
	hostKey      = "host"
	headerPrefix = "header:"
	queryPrefix  = "query:"
	cookiePrefix = "cookie:"
)

func (d *draft) readOwnKey() {
	if key, _ := d.name(keyField); key != "" {
		d.Key = d.canonicalKey(keyField, key)
	}
	if d.SkipMissingKey = d.boolean(skipMissingField, false); d.SkipMissingKey && d.lacksKey() {
		d.fail(skipMissingField, `needs a "key"`)
	}
	d.readOverrides()
}

// lacksKey reports whether the rule has no key, and no error about its key either.
func (d *draft) lacksKey() bool {
	if m := d.find(keyField); m != nil && m.Value.Value.Kind() != '"' {
		return false
	}
	return d.Key == ""
}

// canonicalKey spells the keys of a request in one way. Any other is the service's own, and stays as it is.
func (o *object) canonicalKey(f *field, key string) string {
	// Read as the service's own, a key typed in full width would give all clients one quota.
	plain := func(text string) string { return strings.ToLower(strings.TrimSpace(width.Fold.String(text))) }
	if keyword := strings.TrimRight(plain(key), ".,;。"); keyword == ipKey || keyword == hostKey {
		return keyword
	}
	source, name, hasColon := strings.Cut(key, ":")
	if before, after, wide := strings.Cut(key, "："); wide && len(before) < len(source) {
		source, name, hasColon = before, after, true
	}
	prefix, name := plain(source)+":", strings.TrimSpace(name)
	prefixes := []string{headerPrefix, queryPrefix, cookiePrefix}
	if !hasColon || !slices.Contains(prefixes, prefix) {
		for _, known := range prefixes {
			if hasColon && resembles(prefix, known) {
				o.warn(f, "read as a key that the service's code passes; did you mean %s?", quoted(known+name))
			}
		}
		return key
	}
	switch {
	case name == "":
		o.fail(f, "needs a name after %q", prefix)
	case len(prefix+name) > maxNameBytes:
		o.fail(f, nameTooLong, grouped(maxNameBytes))
	case prefix != queryPrefix && !isToken(name):
		o.fail(f, "%s cannot be the name of a %s", quoted(name), strings.TrimSuffix(prefix, ":"))
	case prefix == headerPrefix:
		name = textproto.CanonicalMIMEHeaderKey(name)
	}
	return prefix + name
}

// isToken reports whether HTTP allows name for a header or a cookie.
func isToken(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) })
}

// hasKeyTable reports whether the rule keeps many quotas, and so has a MaxKeys.
func (r *Rule) hasKeyTable() bool { return r.Key != "" || r.Regex || r.LimitApp == OtherCallers }

func (d *draft) readMaxKeys() {
	maxKeys := int(d.number(maxKeysField, defaultMaxKeys))
	if d.hasKeyTable() {
		d.MaxKeys = maxKeys
	} else if maxKeys != defaultMaxKeys {
		d.warn(maxKeysField, `ignored, because the rule has no "key"`)
	}
}

func (d *draft) readOverrides() {
	holder := d.take(overridesField)
	if holder == nil {
		return
	}
	parsed, ok := holder.Value.Value.(*hujson.Object)
	switch {
	case !ok:
		d.failValue(holder, `an object such as {"vip": 1000}`)
	case len(parsed.Members) > 0 && d.lacksKey():
		d.fail(overridesField, `needs a "key", whose values it gives counts to`)
	default:
		values := &object{parser: d.parser, path: nameOf(holder) + "."}
		d.Overrides.counts = make(map[string]float64, len(parsed.Members))
		for i := range parsed.Members {
			if m := &parsed.Members[i]; m.Value.Value.Kind() != 'n' {
				d.override(values, nameOf(m), m, m)
			}
		}
		d.Overrides.seal()
	}
}

// readOverrideItems reads Sentinel's form of overrides: a list of items whose
// fields are the key's value, its count and an inert type, in that order.
func (d *draft) readOverrideItems(list *field, known *vocabulary) {
	holder := d.take(list)
	if holder == nil {
		return
	}
	parsed, ok := holder.Value.Value.(*hujson.Array)
	if !ok {
		d.failValue(holder, "an array")
		return
	}
	valueField, countField, typeField := known.fields[0], known.fields[1], known.fields[2]
	d.Overrides.counts = make(map[string]float64, len(parsed.Elements))
	for i := range parsed.Elements {
		item := d.nested(holder, &parsed.Elements[i])
		if item == nil {
			continue
		}
		hasValue, hasCount := item.require(valueField, ""), item.require(countField, "")
		if value, count := item.take(valueField), item.take(countField); hasValue && hasCount {
			if text, ok := scalarText(&value.Value); ok {
				d.override(item, text, value, count)
			} else {
				item.failValue(value, "text or a number")
			}
		}
		item.ignore(typeField)
		item.refuseUnread(known)
	}
	d.Overrides.seal()
}

// override gives one value of the key its own count. The members are in the object in.
func (d *draft) override(in *object, written string, valueAt, countAt *hujson.ObjectMember) {
	if d.parser.errors.full() {
		return
	}
	value, err := canonicalValue(d.Key, written)
	if err != nil {
		in.failName(valueAt, "%v", err)
		return
	}
	count, ok := in.checkNumber(countAt, d.countSpan())
	if !ok {
		return
	}
	if earlier, twice := d.Overrides.counts[value]; twice && earlier != count {
		in.failName(valueAt, "%s is given twice, with the counts %s and %s", quoted(value), formatNumber(earlier), formatNumber(count))
	}
	d.Overrides.counts[value] = count
}

// canonicalValue spells a value of key as calls will.
func canonicalValue(key, value string) (string, error) {
	switch key {
	case hostKey:
		value = strings.ToLower(strings.TrimSpace(value))
	case ipKey:
		return canonicalAddress(strings.TrimSpace(value))
	}
	if len(value) > maxNameBytes {
		return "", fmt.Errorf(nameTooLong, grouped(maxNameBytes))
	}
	return value, nil
}

func canonicalAddress(written string) (string, error) {
	if addr, err := netip.ParseAddr(written); err == nil {
		return string(clientkey.Append(nil, addr)), nil
	}
	network, err := netip.ParsePrefix(written)
	if err != nil {
		return "", errors.New("expected an IP address, or an IPv6 /64")
	}
	key := string(clientkey.Append(nil, network.Addr()))
	if !network.IsSingleIP() && key != network.Masked().String() {
		return "", errors.New("address ranges are not supported, but for an IPv6 /64; list each address")
	}
	return key, nil
}

// seal records a digest of the content, by which rules compare their overrides.
// It is a sum over the entries, so their order does not matter.
func (o *Overrides) seal() {
	if len(o.counts) == 0 {
		o.counts = nil // an empty list is no list
	}
	var sum [2]uint64
	var text []byte
	for value, count := range o.counts {
		text = append(binary.BigEndian.AppendUint64(text[:0], math.Float64bits(count)), value...)
		hash := sha256.Sum256(text)
		sum[0] += binary.BigEndian.Uint64(hash[:])
		sum[1] += binary.BigEndian.Uint64(hash[8:])
	}
	o.digest = sum
}

// values returns the key values in order.
func (o Overrides) values() []string { return slices.Sorted(maps.Keys(o.counts)) }
