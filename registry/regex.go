package registry

import (
	"hash/maphash"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

const (
	regexCacheSets = 8192
	regexCacheWays = 4
)

// regexes is the regex routes of a policy.
type regexes struct {
	routes   []*route // sorted by source
	compiled []fullMatch
	// cache remembers which regexes a name matches, by the name's hash. It
	// survives every edit that leaves the list of regexes alone.
	cache *[regexCacheSets][regexCacheWays]atomic.Pointer[regexResult]
}

// A fullMatch is a regex that must match a whole name.
type fullMatch struct {
	prefix string // rules out most names for far less than running the regex
	regex  *regexp.Regexp
}

// compileFullMatch needs a source that compiles, as a Set's do.
func compileFullMatch(source string) fullMatch {
	prefix, _ := regexp.MustCompile(source).LiteralPrefix()
	// The flag keeps a newline in a name from slipping past ".*".
	return fullMatch{prefix, regexp.MustCompile("^(?s:" + source + ")$")}
}

func (m *fullMatch) matches(name string) bool {
	return strings.HasPrefix(name, m.prefix) && m.regex.MatchString(name)
}

type regexResult struct {
	id   uint64
	hits []regexHit
}

type regexHit struct {
	index int32
	as    spelling
}

// A spelling is one of the forms in which a regex sees a call.
type spelling uint8

const (
	bare       spelling = iota // "/users/7"
	withMethod                 // "HEAD:/users/7"
	headAsGet                  // "GET:/users/7"
)

func (s spelling) method(call *Call) string {
	return [...]string{bare: "", withMethod: call.Method, headAsGet: methodGet}[s]
}

func newRegexes(old *regexes, inexact map[target]*route) *regexes {
	var routes []*route
	for t, rt := range inexact {
		if t.regex {
			routes = append(routes, rt)
		}
	}
	if len(routes) == 0 {
		return nil
	}
	bySource := func(a, b *route) int { return strings.Compare(a.target.Name, b.target.Name) }
	slices.SortFunc(routes, bySource)
	if old == nil {
		old = new(regexes)
	}
	if slices.CompareFunc(old.routes, routes, bySource) == 0 {
		return &regexes{routes: routes, compiled: old.compiled, cache: old.cache}
	}
	x := &regexes{routes: routes, cache: new([regexCacheSets][regexCacheWays]atomic.Pointer[regexResult])}
	for _, rt := range routes {
		if i, ok := slices.BinarySearchFunc(old.routes, rt, bySource); ok {
			x.compiled = append(x.compiled, old.compiled[i])
		} else {
			x.compiled = append(x.compiled, compileFullMatch(rt.target.Name))
		}
	}
	return x
}

func (x *regexes) match(found []match, seed maphash.Seed, call *Call) []match {
	for _, hit := range x.lookUp(seed, call).hits {
		found = append(found, match{route: x.routes[hit.index], method: hit.as.method(call)})
	}
	return found
}

func (x *regexes) lookUp(seed maphash.Seed, call *Call) *regexResult {
	id := nameID(seed, call.Method, call.Resource)
	set := &x.cache[id%regexCacheSets]
	way := 0
	for ; way < regexCacheWays; way++ {
		cached := set[way].Load()
		if cached == nil {
			break
		}
		if cached.id == id {
			return cached
		}
	}
	if way == regexCacheWays {
		way = rand.IntN(regexCacheWays)
	}
	result := &regexResult{id: id, hits: x.scan(call)}
	set[way].Store(result)
	return result
}

func (x *regexes) scan(call *Call) (hits []regexHit) {
	names := []string{bare: call.Resource}
	if call.Method != "" {
		names = append(names, call.Method+":"+call.Resource)
	}
	if call.Method == methodHead {
		names = append(names, methodGet+":"+call.Resource)
	}
	for i := range x.compiled {
		if as := slices.IndexFunc(names, x.compiled[i].matches); as >= 0 {
			hits = append(hits, regexHit{index: int32(i), as: spelling(as)})
		}
	}
	return hits
}
