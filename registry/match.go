package registry

import (
	"slices"
	"strings"

	"github.com/hotlimit/hotlimit/internal/resource"
)

// A rule for GET covers HEAD.
const methodGet, methodHead = "GET", "HEAD"

// anyMethod, which no request can have, stands for all methods at once.
const anyMethod = "any method"

// A match is a route that a call meets.
type match struct {
	route  *route
	method string // for a regex: the method that was part of the name it matched, if any
}

// index makes a route findable. Regex routes are laid out together, afterwards.
func (p *policy) index(rt *route) {
	pattern := rt.target
	p.routes = append(p.routes, rt)
	if pattern.isExact() {
		p.exact.add(rt)
		return
	}
	p.inexact[pattern] = rt
	switch pattern.Kind {
	case resource.All:
		p.all, rt.everything = rt, true
	case resource.Template:
		if p.templates == nil {
			p.templates = new(node)
		}
		rt.everything = pattern.Name == "/"+resource.AnyTail
		p.templates.insert(pattern.Name, rt)
	}
}

// match appends the routes, regexes aside, that a call meets. Its name is in canonical form.
func (p *policy) match(found []match, call *Call) []match {
	found = p.exact.find(call.Resource).appendFor(found, call)
	if resource.IsPath(call.Resource) {
		found = p.templates.match(found, call.Resource, call)
	}
	return p.all.appendFor(found, call)
}

// appendFor appends those of rt and its siblings that apply to the call.
func (rt *route) appendFor(found []match, call *Call) []match {
	for ; rt != nil; rt = rt.sibling {
		method := rt.target.Method
		covers := method == "" || method == call.Method || call.Method == anyMethod || method == methodGet && call.Method == methodHead
		if covers && (!call.Probe || !rt.everything) {
			found = append(found, match{route: rt})
		}
	}
	return found
}

// A node is one path segment in a tree of templates.
type node struct {
	literals map[string]*node
	any      *node
	end      *route // templates that end here
	tail     *route // templates that end here in "/**"
}

func (n *node) insert(template string, rt *route) {
	for segment := range strings.SplitSeq(template[1:], "/") {
		switch segment {
		case resource.AnyTail:
			n.tail, rt.sibling = rt, n.tail
			return
		case resource.AnySegment:
			if n.any == nil {
				n.any = new(node)
			}
			n = n.any
		default:
			if n.literals == nil {
				n.literals = map[string]*node{}
			}
			if n.literals[segment] == nil {
				n.literals[segment] = new(node)
			}
			n = n.literals[segment]
		}
	}
	n.end, rt.sibling = rt, n.end
}

// match appends the templates below n that match rest, which is empty or starts with a slash.
func (n *node) match(found []match, rest string, call *Call) []match {
	for n != nil {
		found = n.tail.appendFor(found, call)
		if len(rest) <= 1 {
			return n.end.appendFor(found, call)
		}
		segment := rest[1:]
		if end := strings.IndexByte(segment, '/'); end >= 0 {
			segment = segment[:end]
		}
		rest = rest[1+len(segment):]
		literal := n.literals[segment]
		if literal == nil {
			n = n.any
			continue
		}
		found = n.any.match(found, rest, call)
		n = literal
	}
	return found
}

// matchAlso adds the templates that another reading of the call's path meets.
// Routers hand "/users/.." and "/users/a%2Fb" to "/users/{id}", so its rules must apply.
func (n *node) matchAlso(found []match, path string, call *Call) []match {
	if !resource.IsPath(path) {
		return found
	}
	known := len(found)
	found = n.match(found, path, call)
	fresh := slices.DeleteFunc(found[known:], func(m match) bool { return slices.Contains(found[:known], m) })
	return found[:known+len(fresh)]
}
