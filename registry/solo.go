package registry

import (
	"cmp"

	"github.com/hotlimit/hotlimit/internal/resource"
	"github.com/hotlimit/hotlimit/rules"
)

// This file has the short paths of a call that meets one rule. Each gives the
// answer that an attempt would, or leaves the call undecided.

type outcome uint8

const (
	undecided outcome = iota
	admitted
	refused
)

// findSolos marks the routes whose calls can take a short path.
func (p *policy) findSolos() {
	if p.regexes != nil {
		return
	}
	if p.all != nil {
		p.all.markSolo()
		return
	}
	var found []match
	for _, route := range p.routes {
		name := route.target.Name
		if !route.target.isExact() {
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
		if len(found) == 0 {
			route.markSolo()
		}
	}
}

func (rt *route) markSolo() {
	if len(rt.general) != 1 || rt.selected != nil || rt.observers != nil || rt.sibling != nil || rt.target.Method != "" {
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

// shortcut returns the route of a name where one lookup can tell, or reports
// that the name meets no rule.
func (p *policy) shortcut(name string) (rt *route, unlimited bool) {
	if rt = p.exact[name]; rt != nil {
		return rt, false
	}
	if p.regexes != nil || p.templates != nil && resource.IsPath(name) || !resource.IsPlain(name) {
		return nil, false
	}
	return p.all, p.all == nil
}

// takeSolo judges a call by rt.solo. With a refusal comes its due time.
func (r *Registry) takeSolo(p *policy, rt *route, v verb, cost int64) (outcome, Permit, int64) {
	g, only := rt.gate, rt.solo
	g.mu.Lock()
	if len(g.queues) > 0 || r.policy.Load() != p {
		g.mu.Unlock()
		return undecided, Permit{}, 0
	}
	var due, now int64
	switch limit := only.quota.Base(); {
	case only.Grade == rules.Concurrency:
		r.endLease(g)
		g.flight.Follow(limit)
		if due = g.flight.Due(now, 0, cost); due <= now {
			only.meter.admitted++
		}
	case v == allow || cost > 1 || !rt.lease.take():
		due, now = r.chargeSolo(rt, cost)
	}
	if due > now {
		g.mu.Unlock()
		if only.queues(v) {
			return undecided, Permit{}, 0
		}
		only.meter.refused.Add(1)
		return refused, Permit{}, due
	}
	var permit Permit
	if v != allow {
		permit = g.issue(cost)
	}
	g.mu.Unlock()
	return admitted, permit, 0
}

// chargeSolo charges the route's rate rule if the cost fits. The caller holds the gate's lock.
func (r *Registry) chargeSolo(rt *route, cost int64) (due, now int64) {
	only, cell := rt.solo, rt.solo.meter.cell
	now = r.settle(rt.gate)
	cell.Follow(only.quota.Base())
	due = cell.Take(now, cost)
	switch {
	case due <= now:
		only.meter.admitted++
		r.offerLease(rt, now)
	case cost == 1 && only.WarmUp == 0 && cell.Held() == 0:
		// Only an edit, which makes a new route, can bring the time forward.
		rt.refuseUntil.Store(due)
	}
	return due, now
}

// takeSoloKeyed is Allow under one per-key rate rule. It locks the key's shard
// and not the gate, so calls with different keys run in parallel.
func (r *Registry) takeSoloKeyed(p *policy, only *rule, cost int64, attrs []Attr) outcome {
	value := keyOf(attrs, only.Key)
	if value == "" {
		return undecided
	}
	id, limit := r.keyQuota(only, value)
	table := only.meter.keyTable()
	shard := table.Shard(id)
	result := undecided
	shard.Lock()
	if r.policy.Load() == p {
		now := r.now()
		switch cell := table.Cell(id, only.quota, limit, now); {
		case cell.Pinned():
		case cell.Take(now, cost) <= now:
			shard.Admitted++
			result = admitted
		default:
			shard.Refused++
			result = refused
		}
	}
	shard.Unlock()
	r.sweeper.schedule()
	return result
}

// decideSolo is Decide for a call that its one rate rule admits. It leaves any other call undecided.
func (r *Registry) decideSolo(p *policy, rt *route, call *Call, cost int64, d *Decision) (decided bool) {
	only := cmp.Or(rt.solo, rt.soloKeyed)
	if only == nil || only.Grade != rules.Rate || call.Probe || call.RawPath != "" {
		return false
	}
	g, cell, limit := rt.gate, only.meter.cell, only.quota.Base()
	var id uint64
	if cell == nil {
		var value string
		if call.Keys != nil {
			value = call.Keys.Key(only.Key)
		}
		if value == "" {
			return false
		}
		id, limit = r.keyQuota(only, value)
		defer r.sweeper.schedule()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if cell == nil {
		shard := only.meter.keyTable().Shard(id)
		shard.Lock()
		defer shard.Unlock()
	}
	if len(g.queues) > 0 || r.policy.Load() != p {
		return false
	}
	now := r.settle(g)
	if cell == nil {
		cell = only.meter.keyTable().Cell(id, only.quota, limit, now)
	} else {
		cell.Follow(limit)
	}
	if cell.Take(now, cost) > now {
		return false
	}
	only.meter.admitted++
	d.Permit = g.issue(cost)
	d.describe(only, limit, cell, now)
	return true
}
