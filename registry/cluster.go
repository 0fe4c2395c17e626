package registry

import (
	"context"
	"time"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/rules"
)

// A shared rule is judged by the store. Its local cell still records what this
// instance admits, so that an edit which makes the rule local mints no quota,
// and is where this instance's waiters queue.

// share hands the ith rule of set to the store, if it is a cluster rule and there is a store.
func (r *Registry) share(rl *rule, set *rules.Set, i int) {
	if !rl.Cluster.Enabled || r.store == nil {
		rl.shared = nil
		return
	}
	lineage, tie := set.Identity(i)
	// An inherited rule still has its old one if its limits are the same.
	if old := rl.shared; old != nil && old.Tie == tie && old.Shadow == rl.Shadow && rl.Cluster == clusterOf(old) {
		return
	}
	rl.shared = &engine.SharedRule{
		Lineage: lineage, Tie: tie,
		Spec: specOf(rl.Rule), Overrides: overridesOf(rl.Rule), MaxKeys: rl.MaxKeys, Shadow: rl.Shadow,
		Keyed: rl.isSplit(), ByNameOrOrigin: rl.perName() || rl.perOrigin(),
		PerInstance: rl.Cluster.PerInstance, FailOpen: rl.Cluster.FailOpen,
		HasFallbackCount: rl.Cluster.HasFallbackCount, FallbackCount: rl.Cluster.FallbackCount,
	}
}

func clusterOf(s *engine.SharedRule) rules.Cluster {
	return rules.Cluster{
		Enabled: true, PerInstance: s.PerInstance, FailOpen: s.FailOpen,
		HasFallbackCount: s.HasFallbackCount, FallbackCount: s.FallbackCount,
	}
}

// announceShared tells the store of next's cluster rules, or warns that there is no store.
func (r *Registry) announceShared(old, next *policy) {
	var shared []*engine.SharedRule
	for i := range next.rules {
		if rl := &next.rules[i]; rl.Cluster.Enabled {
			shared = append(shared, rl.shared)
		}
	}
	next.clusterRules = len(shared)
	switch {
	case r.store != nil:
		r.store.SetRules(shared)
	case next.clusterRules > old.clusterRules:
		r.logger.Warn("cluster rules are enforced locally, by each instance on its own: no store is configured", "rules", len(shared))
	}
}

func (a *attempt) claimShared(c *claim, m match, key string) {
	asked := engine.Claim{Rule: c.rule.shared, Key: keyText(c.rule, key), ID: c.id, Cost: a.cost}
	if c.rule.perName() {
		if asked.Name = a.call.Resource; m.method != "" {
			asked.Name = m.method + ":" + asked.Name
		}
	}
	if c.rule.perOrigin() {
		asked.Origin = a.call.Origin
	}
	a.shared = append(a.shared, asked)
	c.shared = len(a.shared)
}

// sharedDue is what can be said of a shared claim without asking the store.
func (a *attempt) sharedDue(c *claim, q *queue, behind bool, now int64) int64 {
	switch {
	case !behind:
		return now
	case q == a.queue:
		return engine.OnRelease
	}
	due := max(now+1, q.due)
	if spec := c.limit.Spec(); c.rule.paces() && spec.Count > 0 && due < engine.OnRelease {
		due += int64(min(float64(q.costBefore(a))*float64(spec.Interval)/spec.Count, 1<<60))
	}
	return due
}

// refuseFromMemory refuses a new call that the store is known to refuse, if it may
// not queue for that. It takes no lock, so a flood does not contend for one.
func (a *attempt) refuseFromMemory() bool {
	if a.queue != nil || !a.registry.store.Refuses(a.shared) {
		return false
	}
	now := a.registry.now()
	a.takeAnswers(now)
	for i := range a.claims {
		if c := &a.claims[i]; c.shared != 0 && c.due > now && c.enforced() && !c.rule.queues(a.verb) {
			a.refuse(c, reasonFor(c.due, c.limit), now)
			return true
		}
	}
	return false
}

// askStore asks the store about a call that fits locally. It is entered and left
// with the locks held, but has none across the network: holds keep the call's
// place in the local rules until the answer comes.
func (a *attempt) askStore(ctx context.Context, before int64) (fits bool, now int64) {
	for i := range a.claims {
		c := &a.claims[i]
		if c.shared != 0 {
			asked := &a.shared[c.shared-1]
			asked.Waited = 0
			if a.waitsFor(c) {
				asked.Waited = time.Duration(before - a.queued)
			}
		}
		if a.reserves(i) {
			c.cell.Hold(a.cost)
		} else if c.shard != nil {
			c.cell.Pin()
		}
	}
	a.unlock()
	fits = a.registry.store.Take(ctx, a.shared)
	now = a.lock()
	for i := range a.claims {
		c := &a.claims[i]
		switch g := c.rule.meter.gate; {
		case !a.reserves(i):
			if c.shard != nil {
				c.cell.Unpin()
			}
		case c.shared != 0 && before >= c.rule.localUntil, a.waitsFor(c):
			c.cell.Hold(-a.cost) // this hold kept nobody waiting
		default:
			g.unhold(c.cell, a.cost)
		}
	}
	a.takeAnswers(now)
	if !fits && ctx.Err() != nil {
		a.giveUp(now)
	}
	return fits, now
}

func (a *attempt) takeAnswers(now int64) {
	for i := range a.claims {
		if c := &a.claims[i]; c.shared != 0 {
			c.due = dueFrom(&a.shared[c.shared-1], now)
		}
	}
}

// giveUp makes a call whose context ended before the store answered end as a
// waiter would: with the context's error.
func (a *attempt) giveUp(now int64) {
	var unanswered *claim
	for i := range a.claims {
		switch c := &a.claims[i]; {
		case c.shared == 0 || !c.enforced():
		case c.due > now:
			return
		default:
			unanswered = c
		}
	}
	a.verb, unanswered.due = wait, now+1
}

// reserves reports whether the ith claim holds the call's cost while the store is asked.
func (a *attempt) reserves(i int) bool {
	c := &a.claims[i]
	if !c.charges() || c.rule.Grade == rules.Concurrency && a.verb == allow {
		return false
	}
	if c.cell == &c.rule.meter.gate.flight {
		// A gate's concurrency rules share this cell: only the first holds it.
		for j := range i {
			if a.claims[j].cell == c.cell {
				return false
			}
		}
	}
	return true
}

func dueFrom(answer *engine.Claim, now int64) int64 {
	switch {
	case answer.Impossible:
		return engine.Never
	case answer.Refused:
		return now + max(1, int64(answer.RetryAfter))
	default:
		return now
	}
}
