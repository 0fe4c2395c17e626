package registry

import "github.com/hotlimit/hotlimit/internal/resource"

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

// match appends the routes, regexes aside, that a call meets. Its name is in
// canonical form, and exact is what p.exact finds for it.
func (p *policy) match(found []match, exact *route, call *Call) []match {
	found = exact.appendFor(found, call)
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
