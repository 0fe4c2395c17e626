package registry

import (
	"strings"
	"unsafe"
)

// An Attr says something about a call that rules may ask for.
type Attr struct {
	_ [0]func() // == would compare where the names are, so it does not compile

	// At four words the compiler builds an Attr in registers. With more it
	// copies one through memory, which adds a tenth to the time of a call.
	value  string
	name   *byte
	packed int64 // the kind, below a cost or the length of name
}

type attrKind int64

const (
	keyAttr attrKind = iota + 1
	originAttr
	entranceAttr
	costAttr

	kindBits = 3
)

func (k attrKind) with(n int64) int64 { return n<<kindBits | int64(k) }
func (a *Attr) kind() attrKind        { return attrKind(a.packed & (1<<kindBits - 1)) }
func (a *Attr) number() int64         { return a.packed >> kindBits }
func (a *Attr) keyName() string       { return unsafe.String(a.name, a.number()) }

// Origin names the calling application, for rules with a limitApp.
func Origin(app string) Attr { return Attr{value: app, packed: originAttr.with(0)} }

// Entrance names the way by which the call came, for rules with strategy 2.
func Entrance(name string) Attr { return Attr{value: name, packed: entranceAttr.with(0)} }

// Key gives the call's value for rules whose key is name. An empty value is a
// missing one. The registry keeps a hash of the value, never the string.
func Key(name, value string) Attr {
	return Attr{value: value, name: unsafe.StringData(name), packed: keyAttr.with(int64(len(name)))}
}

// Cost makes the call count as n calls, or take n slots. Below 1 it is refused.
func Cost(n int) Attr { return Attr{packed: costAttr.with(min(max(0, int64(n)), maxCost))} }

// maxCost is above every limit, and small enough that sums of costs do not overflow.
const maxCost = 1 << 42

func costOf(attrs []Attr) int64 {
	cost := int64(1)
	for i := range attrs {
		if attrs[i].kind() == costAttr {
			cost = attrs[i].number()
		}
	}
	return cost
}

// keyOf returns the last value given for a key. A header's name has any letter case.
func keyOf(attrs []Attr, name string) string {
	for i := len(attrs) - 1; i >= 0; i-- {
		attr := &attrs[i]
		if attr.kind() != keyAttr {
			continue
		}
		if given := attr.keyName(); given == name || strings.HasPrefix(name, "header:") && strings.EqualFold(given, name) {
			return attr.value
		}
	}
	return ""
}

// A Call is a request as middleware sees it, for [Registry.Decide].
type Call struct {
	// Resource is the call's name. With a Method it is a decoded path with no query.
	Resource string
	Method   string
	RawPath  string // the path as sent, if decoding Resource lost something: url.URL's RawPath
	Origin   string
	Entrance string
	Cost     int       // zero means 1
	Keys     KeySource // may be nil
	Probe    bool      // a health check, which rules on "*" and "/**" leave out
}

// A KeySource gives a call's keys as rules ask for them.
type KeySource interface {
	// Key returns the value of the key that a rule names, or "" if there is none.
	// It runs on the caller's goroutine, with no lock held. The value of "ip" is a
	// bare address; the registry groups IPv6 addresses itself.
	Key(name string) string
}

// An OriginSource is a [KeySource] that also gives the origin of a call that has
// none. It is asked only where a rule tells callers or entrances apart.
type OriginSource interface {
	Origin() string
}
