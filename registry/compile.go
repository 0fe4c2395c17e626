package registry

import (
	"maps"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/internal/resource"
	"github.com/hotlimit/hotlimit/rules"
)

// compile lays out set, with the gates and meters of old wherever they carry
// over. It changes nothing that calls can see. The caller holds r.editing.
func (r *Registry) compile(old *policy, set *rules.Set) *policy {
	routes := mostRoutes(set)
	p := &policy{
		set:     set,
		edition: old.edition + 1,
		rules:   make([]rule, set.Len()),
		exact:   newNames(routes),
		routes:  make([]*route, 0, routes),
		inexact: map[target]*route{},
	}
	edition := engine.Edition{Number: p.edition, Since: r.now(), UnixEpoch: r.epoch.UnixNano()}
	// A policy's routes end together, so they are allocated together.
	spare := make([]route, routes)
	routeOf := func(t target) *route {
		found := p.routeOf(t)
		if found == nil {
			found, spare = &spare[0], spare[1:]
			found.gate, found.target, found.general = r.gateFor(old, t, len(p.routes)), t, found.first[:0]
			p.index(found)
		}
		return found
	}
	for i, heir := range rules.Pair(old.set, set) {
		rule := &p.rules[i]
		rule.Rule = set.At(i)
		home := routeOf(targetOf(rule.Resource, rule.Regex))
		home.add(rule)
		if rule.related() {
			home = routeOf(targetOf(rule.RefResource, false))
			home.observers = append(home.observers, rule)
		}
		if heir >= 0 && old.rules[heir].meter.gate == home.gate {
			p.inherit(rule, &old.rules[heir], edition)
		} else {
			rule.start(home.gate, edition)
		}
		if rule.isSplit() {
			p.split = append(p.split, rule)
		}
		r.share(rule, set, i)
	}
	p.regexes = newRegexes(old.regexes, p.inexact)
	p.findShortcuts()
	return p
}

// mostRoutes counts a route for each rule, and one for the resource that a related rule watches.
func mostRoutes(set *rules.Set) int {
	routes := set.Len()
	for i := range set.Len() {
		if set.At(i).Strategy == rules.Related {
			routes++
		}
	}
	return routes
}

func targetOf(written string, regex bool) target {
	if regex {
		return target{Pattern: resource.Pattern{Name: written}, regex: true}
	}
	pattern, _ := resource.Parse(written) // a Set holds only resources that parse
	return target{Pattern: pattern}
}

// gateFor returns the gate that t had in old, where it is likely to be at the same position, or a new one.
func (r *Registry) gateFor(old *policy, t target, position int) *gate {
	if position < len(old.routes) && old.routes[position].target == t {
		return old.routes[position].gate
	}
	if route := old.routeOf(t); route != nil {
		return route.gate
	}
	r.lastGate++
	return &gate{order: r.lastGate}
}

func (rt *route) add(added *rule) {
	at := selector{caller: added.LimitApp}
	if added.Strategy == rules.Entrance {
		at.entrance = added.RefResource
	}
	if at == (selector{caller: rules.AllCallers}) {
		rt.general = append(rt.general, added)
		return
	}
	if rt.selected == nil {
		rt.selected, rt.named = map[selector][]*rule{}, map[string]bool{}
	}
	rt.selected[at] = append(rt.selected[at], added)
	if at.caller != rules.AllCallers && at.caller != rules.OtherCallers {
		rt.named[at.caller] = true
	}
}

// start gives a new rule fresh state.
func (r *rule) start(g *gate, edition engine.Edition) {
	r.quota, r.meter = quotaOf(r.Rule, edition), &meter{gate: g}
	switch {
	case r.isSplit():
	case r.Grade == rules.Concurrency && r.LimitApp == rules.AllCallers && r.Strategy == rules.Direct:
		r.meter.cell = &g.flight
	default:
		r.meter.cell = &r.meter.own
		r.meter.cell.Follow(r.quota.Base())
	}
}

// inherit gives r the state of the rule that it replaces.
func (p *policy) inherit(r, old *rule, edition engine.Edition) {
	r.quota, r.meter = old.quota, old.meter
	r.shared, r.localUntil = old.shared, old.localUntil
	if r.Cluster.Enabled && !old.Cluster.Enabled {
		// The store knows nothing of what this instance has just admitted.
		r.localUntil = edition.Since + int64(specOf(r.Rule).Span())
	}
	if specOf(r.Rule) == specOf(old.Rule) && r.MaxKeys == old.MaxKeys && sameOverrides(r.Rule, old.Rule) {
		return
	}
	r.quota, r.shared = quotaOf(r.Rule, edition), nil
	if r.isSplit() {
		old.quota.Precede(r.quota)
	} else {
		p.edited = append(p.edited, r)
	}
}

func sameOverrides(a, b *rules.Rule) bool {
	return a.Overrides.Len() == b.Overrides.Len() && maps.Equal(overridesOf(a), overridesOf(b))
}

func overridesOf(r *rules.Rule) map[string]float64 {
	if r.Overrides.Len() == 0 {
		return nil
	}
	return maps.Collect(r.Overrides.All())
}

func quotaOf(r *rules.Rule, edition engine.Edition) *engine.Quota {
	return engine.NewQuota(specOf(r), overridesOf(r), r.MaxKeys, edition)
}

func specOf(r *rules.Rule) engine.Spec {
	spec := engine.Spec{Count: r.Count, Interval: r.Interval, WarmUp: r.WarmUp}
	switch {
	case r.Grade == rules.Concurrency:
		spec.Algorithm = engine.Concurrency
	case r.Algorithm == rules.FixedWindow:
		spec.Algorithm = engine.FixedWindow
	case r.Algorithm == rules.TokenBucket:
		spec.Algorithm, spec.Capacity = engine.TokenBucket, r.Capacity
	case r.Algorithm == rules.LeakyBucket:
		spec.Algorithm = engine.LeakyBucket
	}
	return spec
}
