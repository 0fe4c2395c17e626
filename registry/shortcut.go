package registry

import (
	"github.com/hotlimit/hotlimit/internal/resource"
	"github.com/hotlimit/hotlimit/rules"
)

// findShortcuts marks the routes whose calls can take a short path.
func (p *policy) findShortcuts() {
	if p.regexes != nil {
		return
	}
	var found []match
	for _, rt := range p.routes {
		rt.markSolo()
		name := rt.target.Name
		if !rt.target.isExact() || rt.target.Method != "" || p.all != nil {
			continue
		}
		// To code, a name with "%" or "?" in it means another name.
		if !resource.IsPlain(name) {
			if _, plain := resource.Split(name); plain != name {
				continue
			}
		}
		if found = found[:0]; resource.IsPath(name) {
			found = p.templates.match(found, name, &Call{Method: anyMethod})
		}
		rt.alone = rt.sibling == nil && len(found) == 0
	}
}

func (rt *route) markSolo() {
	if len(rt.general) != 1 || rt.selected != nil || rt.observers != nil {
		return
	}
	switch only := rt.general[0]; {
	case only.Shadow || only.shared != nil || only.related():
	case only.Key == "":
		rt.solo = only
	case only.Grade == rules.Rate:
		rt.soloKeyed = only
	}
}

// shortcut returns the route of a call that meets only one, or reports that it
// meets none. Where that would take long to tell, it does neither.
func (p *policy) shortcut(method, name string) (rt *route, unlimited bool) {
	if rt = p.exact.find(name); rt != nil && rt.alone {
		return rt, false
	}
	switch {
	case p.regexes != nil, rt != nil && p.all != nil:
		return nil, false
	case resource.IsPlain(name):
		if rt == nil && (p.templates == nil || !resource.IsPath(name)) {
			return p.all, p.all == nil
		}
	case method != "":
		return nil, false
	default:
		method, name = resource.Split(name)
		rt = p.exact.find(name)
	}
	return p.soleRoute(rt, method, name)
}

func (p *policy) soleRoute(exact *route, method, name string) (rt *route, unlimited bool) {
	var room [8]match
	found := p.match(room[:0], exact, &Call{Method: method, Resource: name})
	if len(found) == 1 {
		return found[0].route, false
	}
	return nil, len(found) == 0
}
