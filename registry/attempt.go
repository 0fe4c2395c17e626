package registry

import (
	"cmp"
	"context"
	"hash/maphash"
	"path"
	"slices"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/internal/resource"
	"github.com/hotlimit/hotlimit/rules"
)

// An attempt is one call on its way through every rule that applies to it.
// Attempts are pooled, so judging a call allocates nothing.
type attempt struct {
	registry *Registry
	verb     verb
	cost     int64
	call     Call
	keys     []Attr
	reports  bool // fill in report

	uncleaned string // the call's path, if it may differ from its clean form

	// What the call meets under one policy.
	policy  *policy
	matches []match
	claims  []claim
	gates   []*gate // in the order of locks
	shared  []engine.Claim

	waiter

	outcome outcome
	permit  Permit
	reason  Reason
	refuser *rule
	due     int64
	report  Decision
}

// A claim is what a call asks of one rule.
type claim struct {
	rule     *rule
	limit    *engine.Limit
	id       uint64
	observed bool // the call only adds to the traffic that the rule watches
	shared   int  // 1 + its index in attempt.shared, or 0

	// Set while the locks are held.
	shard *engine.Shard
	cell  *engine.Cell
	due   int64
}

// charges reports whether the call counts toward the rule's usage.
func (c *claim) charges() bool { return c.observed || !c.rule.related() }

// enforced reports whether the rule can hold the call back.
func (c *claim) enforced() bool { return !c.observed && !c.rule.Shadow }

func (r *Registry) attempt(v verb, cost int64) *attempt {
	a, ok := r.attempts.Get().(*attempt)
	if !ok {
		a = &attempt{registry: r}
	}
	a.verb, a.cost = v, cost
	return a
}

func (r *Registry) attemptWith(v verb, name string, cost int64, attrs []Attr) *attempt {
	a := r.attempt(v, cost)
	a.call.Resource = name
	for i := range attrs {
		switch attr := &attrs[i]; attr.kind() {
		case originAttr:
			a.call.Origin = attr.value
		case entranceAttr:
			a.call.Entrance = attr.value
		case keyAttr:
			a.keys = append(a.keys, *attr)
		}
	}
	return a
}

// recycle forgets the caller's strings, and returns a to the pool.
func (a *attempt) recycle() {
	a.call, a.uncleaned, a.policy, a.refuser = Call{}, "", nil, nil
	a.outcome, a.permit, a.reason, a.arrival = undecided, Permit{}, 0, 0
	if a.reports {
		a.reports, a.report = false, Decision{}
	}
	if len(a.keys) > 0 {
		clear(a.keys)
		a.keys = a.keys[:0]
	}
	if len(a.shared) > 0 {
		clear(a.shared)
	}
	a.registry.attempts.Put(a)
}

// run decides the call, queueing if its verb and its rules allow.
func (a *attempt) run(ctx context.Context) {
	switch call := &a.call; {
	case resource.IsPlain(call.Resource):
	case call.Method == "":
		call.Method, call.Resource = resource.Split(call.Resource)
	case resource.IsPath(call.Resource):
		a.uncleaned, call.Resource = call.Resource, path.Clean(call.Resource)
	}
	a.judge(ctx)
	if a.outcome == undecided {
		a.stayInQueue(ctx)
	}
}

func (a *attempt) err(ctx context.Context) error {
	switch {
	case a.outcome == admitted:
		return nil
	case a.reason == Abandoned:
		return &Refusal{Rule: a.refuser.Rule, Reason: Abandoned, cause: ctx.Err()}
	default:
		return a.registry.refusal(a.refuser, a.reason, a.due)
	}
}

// resolve finds what the call meets under p. It takes no lock, since it runs the caller's KeySource.
func (a *attempt) resolve(p *policy) {
	a.policy, a.claims, a.gates, a.shared = p, a.claims[:0], a.gates[:0], a.shared[:0]
	a.matches = p.match(a.matches[:0], p.exact.find(a.call.Resource), &a.call)
	if p.regexes != nil {
		a.matches = p.regexes.match(a.matches, a.registry.seed, &a.call)
	}
	if a.uncleaned != "" {
		a.matches = p.templates.matchAlso(a.matches, a.uncleaned, &a.call)
	}
	if a.call.RawPath != "" {
		a.matches = p.templates.matchAlso(a.matches, resource.Segments(a.call.RawPath), &a.call)
	}
	for _, m := range a.matches {
		rt := m.route
		a.gates = append(a.gates, rt.gate)
		a.claimAll(rt.general, m)
		if rt.selected != nil {
			a.claimSelected(m)
		}
		for _, rule := range rt.observers {
			a.claims = append(a.claims, claim{rule: rule, limit: rule.quota.Base(), observed: true})
		}
	}
	a.orderGates()
}

// orderGates adds the gates where the call has a place, and sorts them all for locking.
func (a *attempt) orderGates() {
	if q := a.keyPlace.queue; q != nil {
		a.gates = append(a.gates, q.gate)
	}
	if q := a.otherPlace.queue; q != nil {
		a.gates = append(a.gates, q.gate)
	}
	if len(a.gates) > 1 {
		slices.SortFunc(a.gates, func(x, y *gate) int { return cmp.Compare(x.order, y.order) })
		a.gates = slices.Compact(a.gates)
	}
}

func (a *attempt) claimSelected(m match) {
	if source, ok := a.call.Keys.(OriginSource); ok && a.call.Origin == "" {
		a.call.Origin = source.Origin()
	}
	rt, caller, entrance := m.route, a.call.Origin, a.call.Entrance
	if entrance != "" {
		a.claimAll(rt.selected[selector{rules.AllCallers, entrance}], m)
	}
	if caller == "" {
		return
	}
	if !rt.named[caller] {
		caller = rules.OtherCallers
	}
	a.claimAll(rt.selected[selector{caller: caller}], m)
	if entrance != "" {
		a.claimAll(rt.selected[selector{caller, entrance}], m)
	}
}

func (a *attempt) claimAll(applying []*rule, m match) {
	r := a.registry
	for _, rule := range applying {
		var id uint64
		var key string
		limit := rule.quota.Base()
		if rule.Key != "" {
			if key = a.key(rule.Key); key == "" && rule.SkipMissingKey {
				continue
			}
			id, limit = r.keyQuota(rule, key)
		}
		if rule.perName() {
			id = mix(id, nameID(r.seed, m.method, a.call.Resource))
		}
		if rule.perOrigin() {
			id = mix(id, maphash.String(r.seed, a.call.Origin))
		}
		if rule.related() {
			a.gates = append(a.gates, rule.meter.gate)
		}
		a.claims = append(a.claims, claim{rule: rule, limit: limit, id: id})
		if rule.shared != nil {
			a.claimShared(&a.claims[len(a.claims)-1], m, key)
		}
	}
}

func (a *attempt) key(name string) string {
	if a.call.Keys != nil {
		return a.call.Keys.Key(name)
	}
	return keyOf(a.keys, name)
}

// lock takes the call's gates and shards, and returns the time.
func (a *attempt) lock() (now int64) {
	for _, g := range a.gates {
		g.mu.Lock()
		a.registry.endLease(g)
	}
	for i := range a.claims {
		if c := &a.claims[i]; c.rule.meter.cell == nil {
			c.shard = a.registry.keyTable(c.rule.meter).Shard(c.id)
			c.shard.Lock()
		}
	}
	return a.registry.now()
}

func (a *attempt) unlockShards() {
	for i := range a.claims {
		if shard := a.claims[i].shard; shard != nil {
			shard.Unlock()
			a.registry.sweeper.schedule()
		}
	}
}

func (a *attempt) unlockGates() {
	for _, g := range a.gates {
		g.mu.Unlock()
	}
}

func (a *attempt) unlock() {
	a.unlockShards()
	a.unlockGates()
}
