package registry

import "github.com/hotlimit/hotlimit/rules"

// This file has the short paths of a call that meets one rule. Each admits
// only what an attempt would, or leaves the call undecided. A call that is lent
// is told what remained as of its lease.

type outcome uint8

const (
	undecided outcome = iota
	admitted
	refused
)

// takeSolo judges a call by rt.solo. With a refusal comes its due time.
func (r *Registry) takeSolo(p *policy, rt *route, v verb, cost int64) (outcome, Permit, int64) {
	g, only := rt.gate, rt.solo
	g.mu.Lock()
	if len(g.queues) > 0 && only.Grade == rules.Rate || r.policy.Load() != p {
		g.mu.Unlock()
		return undecided, Permit{}, 0
	}
	var due, now int64
	switch limit := only.quota.Base(); {
	case only.Grade == rules.Concurrency:
		var awaited int64 // with room for all who wait and this call too, nobody is overtaken
		if q := g.queueOf(&g.flight); q != nil {
			awaited = q.cost
		}
		g.flight.Follow(limit)
		if due = g.flight.Due(now, awaited, cost); due <= now {
			g.countAdmitted(only.meter)
		}
	case cost == 1 && (g.takeLent(rt) || v != allow && g.leased == rt && rt.lease.take()):
	default:
		due, now = r.chargeSolo(rt, v, cost)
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
func (r *Registry) chargeSolo(rt *route, v verb, cost int64) (due, now int64) {
	only, cell := rt.solo, rt.solo.meter.cell
	now = r.settle(rt.gate)
	cell.Follow(only.quota.Base())
	due = cell.Take(now, cost)
	switch {
	case due <= now:
		rt.gate.countAdmitted(only.meter)
		r.offerLease(rt, v, now)
	case cost == 1 && only.WarmUp == 0 && cell.Held() == 0:
		// Only an edit, which makes a new route, can bring the time forward.
		rt.refuseUntil.Store(due)
	}
	return due, now
}

// takeSoloKeyed judges a call by one per-key rate rule, and describes the quota
// in d if that is not nil. It locks the key's shard and not the gate, so calls
// with different keys run in parallel. A call that takes a slot is never refused here.
func (r *Registry) takeSoloKeyed(p *policy, only *rule, v verb, cost int64, value string, d *Decision) outcome {
	if value == "" {
		return undecided
	}
	id, limit := r.keyQuota(only, value)
	table := r.keyTable(only.meter)
	shard := table.Shard(id)
	mayBorrow := cost == 1 && d == nil && limit.Lends() > 0
	result := undecided
	shard.Lock()
	switch {
	case r.policy.Load() != p:
	case mayBorrow && table.Lend(id, limit):
		shard.Admitted++
		result = admitted
	default:
		now := r.now()
		switch cell := table.Cell(id, only.quota, limit, now); {
		case cell.Pinned():
		case cell.Take(now, cost) <= now:
			shard.Admitted++
			if result = admitted; d != nil {
				d.describe(only, limit, cell, now)
			} else if mayBorrow && shard.Admitted%busyCalls == 0 {
				r.offerTick(only.meter, now)
			}
		case v == allow:
			shard.Refused++
			result = refused
		}
	}
	shard.Unlock()
	r.sweeper.schedule()
	return result
}

// acquireSoloKeyed is takeSoloKeyed with a slot. The slot comes first, so that a
// concurrency rule which arrives in between sees it.
func (r *Registry) acquireSoloKeyed(p *policy, rt *route, cost int64, value string, d *Decision) (permit Permit, ok bool) {
	rt.gate.mu.Lock()
	permit = rt.gate.issue(cost)
	rt.gate.mu.Unlock()
	if r.takeSoloKeyed(p, rt.soloKeyed, acquire, cost, value, d) != admitted {
		permit.Release()
		return Permit{}, false
	}
	return permit, true
}

// decideSolo is Decide for a call that its one rate rule admits. It leaves any other call undecided.
func (r *Registry) decideSolo(p *policy, rt *route, call *Call, cost int64, d *Decision) (decided bool) {
	switch {
	case call.Probe:
		return false
	case rt.soloKeyed != nil && call.Keys != nil:
		d.Permit, decided = r.acquireSoloKeyed(p, rt, cost, call.Keys.Key(rt.soloKeyed.Key), d)
		return decided
	case rt.solo == nil || rt.solo.Grade != rules.Rate:
		return false
	}
	g, only := rt.gate, rt.solo
	g.mu.Lock()
	switch limit := only.quota.Base(); {
	case len(g.queues) > 0 || r.policy.Load() != p:
	case cost == 1 && g.takeLent(rt):
		decided, d.Permit = true, g.issue(cost)
		d.Rule, d.Limit, d.Window = only.Rule, limit.Size(), limit.Window()
		d.Remaining, d.Reset = rt.lease.remaining-(rt.lease.size-int64(g.lent)), rt.lease.reset
	default:
		if due, now := r.chargeSolo(rt, acquire, cost); due <= now {
			decided, d.Permit = true, g.issue(cost)
			d.describe(only, limit, only.meter.cell, now)
		}
	}
	g.mu.Unlock()
	return decided
}
