package registry

import (
	"sync/atomic"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/internal/resource"
	"github.com/hotlimit/hotlimit/rules"
)

// A policy is one version of the rules, laid out for matching. It points to
// gates and meters, which outlive it, so state exists once whatever the version.
type policy struct {
	exact     names // by name or path; one name's methods are chained
	templates *node
	regexes   *regexes
	all       *route

	set     *rules.Set
	edition uint64
	rules   []rule // in the order of set
	routes  []*route
	inexact map[target]*route // the routes that are not in exact
	edited  []*rule           // those with one cell whose limit this version changed
	split   []*rule           // those with a table

	clusterRules int
}

// A target is what a rule is about.
type target struct {
	resource.Pattern
	regex bool
}

func (t target) isExact() bool { return t.Kind == resource.Exact && !t.regex }

// routeOf returns the route of t, or nil.
func (p *policy) routeOf(t target) *route {
	if !t.isExact() {
		return p.inexact[t]
	}
	rt := p.exact.find(t.Name)
	for rt != nil && rt.target.Method != t.Method {
		rt = rt.sibling
	}
	return rt
}

// A route is the rules of one target in one policy.
type route struct {
	// If the route has one plain local rule and no other, that rule is in one of
	// these, and a call that meets no other route can take a short path.
	solo, soloKeyed *rule
	alone           bool         // a call by the route's exact name meets no other route
	farFromDue      atomic.Bool  // refuseUntil is so far off that calls need not read the clock
	refuseUntil     atomic.Int64 // solo refuses every call before this time; zero if not known

	gate       *gate
	target     target
	sibling    *route // the same name with another method
	everything bool   // "*" or "/**"

	general   []*rule              // those for every caller and entrance
	first     [1]*rule             // room for the usual general
	selected  map[selector][]*rule // the rest
	named     map[string]bool      // the callers that rules name
	observers []*rule              // other targets' rules that watch this one's traffic

	lease lease
}

type selector struct{ caller, entrance string }

// A rule is a rules.Rule in force.
type rule struct {
	*rules.Rule
	quota *engine.Quota
	meter *meter

	shared     *engine.SharedRule // set if the store judges it
	localUntil int64              // a rule that has just become shared is also enforced locally until then

	lastRefusal atomic.Pointer[Refusal]
}

// related reports whether the rule looks at another resource's traffic.
func (r *rule) related() bool { return r.Strategy == rules.Related }

// perName, perOrigin and a Key are the ways in which a rule can have many quotas.
func (r *rule) perName() bool   { return r.Regex && !r.related() }
func (r *rule) perOrigin() bool { return r.LimitApp == rules.OtherCallers && !r.related() }
func (r *rule) isSplit() bool   { return r.Key != "" || r.perName() || r.perOrigin() }

func (r *rule) paces() bool { return r.Algorithm == rules.LeakyBucket }

// queues reports whether a call that the rule cannot admit now may queue for it.
func (r *rule) queues(v verb) bool {
	return v == wait || v == acquire && r.paces() && r.MaxQueueing > 0
}

// A meter is a rule's state, which passes from each version of the rule to the next.
type meter struct {
	own   engine.Cell
	gate  *gate        // its lock guards the cell and the plain counters
	cell  *engine.Cell // own, or the gate's flight; nil if the rule is split
	table atomic.Pointer[engine.Table]

	admitted, shadowRefused uint64
	waiters                 int
	refused                 atomic.Uint64
	lastSample              atomic.Int64 // when a split rule last took note of its pace
	lastSweep               int64        // only the sweeper uses it
}

// keyTable returns the table of a split rule, which the first call makes.
func (r *Registry) keyTable(m *meter) *engine.Table {
	if m.table.Load() == nil {
		m.table.CompareAndSwap(nil, &engine.Table{Ticks: &r.ticks})
	}
	return m.table.Load()
}
