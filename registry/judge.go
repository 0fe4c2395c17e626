package registry

import (
	"context"
	"time"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/rules"
)

// judge checks every rule in force, then charges them all, refuses the call, or
// leaves it undecided in a queue.
func (a *attempt) judge(ctx context.Context) {
	r, previous := a.registry, a.policy
	var now int64
	for {
		p := r.policy.Load()
		if p != a.policy {
			a.resolve(p)
		}
		if len(a.gates) == 0 {
			a.outcome = admitted
			return
		}
		if len(a.shared) > 0 && a.refuseFromMemory() {
			return
		}
		now = a.lock()
		if r.policy.Load() == p {
			break
		}
		a.unlock()
	}
	fits := a.check(now)
	if fits && len(a.shared) > 0 {
		fits, now = a.askStore(ctx, now)
	}
	keyQueue, otherQueue := a.keyPlace.queue, a.otherPlace.queue
	if previous != a.policy {
		a.passOnEdit()
	}
	if fits {
		a.charge(now)
	} else {
		a.queueOrRefuse(ctx, now)
	}
	if a.outcome != undecided && a.queue != nil {
		a.leaveQueues()
	}
	a.unlockShards()
	keyQueue.dropIfEmpty()
	otherQueue.dropIfEmpty()
	a.unlockGates()
}

// check finds each claim's cell and due time, and reports whether the call may go now.
func (a *attempt) check(now int64) (fits bool) {
	fits = true
	for i := range a.claims {
		c := &a.claims[i]
		if m := c.rule.meter; m.cell != nil {
			c.cell = m.cell
			c.cell.Follow(c.limit)
		} else {
			c.cell = a.registry.keyTable(m).Cell(c.id, c.rule.quota, c.limit, now)
		}
		c.due = a.dueOf(c, now)
		if c.due > now && c.enforced() {
			fits = false
		}
	}
	return fits
}

// dueOf returns when the call's turn comes under one rule.
func (a *attempt) dueOf(c *claim, now int64) int64 {
	q := c.rule.meter.gate.queueOf(c.cell)
	behind := q.hasBefore(a) && c.enforced()
	switch {
	case c.observed:
		return now
	case c.shared != 0 && (behind || now >= c.rule.localUntil):
		return a.sharedDue(c, q, behind, now)
	case !behind:
		return c.cell.Due(now, 0, a.cost)
	case a.cost > c.limit.Size():
		return engine.Never
	case q == a.queue:
		return engine.OnRelease // the waiter in front will signal
	case !c.charges():
		return c.cell.Due(now, 0, a.cost)
	case c.rule.paces():
		return max(now+1, c.cell.Due(now, q.costBefore(a), a.cost))
	default:
		// With room for all who wait and this call too, nobody is overtaken.
		return c.cell.Due(now, q.costBefore(a), a.cost)
	}
}

// charge admits the call.
func (a *attempt) charge(now int64) {
	a.outcome = admitted
	if a.verb != allow && len(a.matches) > 0 {
		a.takeSlots()
	}
	for i := range a.claims {
		c := &a.claims[i]
		m, counts := c.rule.meter, c.charges()
		switch {
		case c.observed:
		case c.due > now && !a.wouldQueue(c, now):
			// Only a shadow rule gets here. It counts what an enforced one would.
			m.shadowRefused++
			counts = false
		default:
			m.admitted++
		}
		if counts {
			since := now
			if a.waitsFor(c) {
				since = a.queued
			}
			c.cell.ChargeWaiter(now, since, a.cost)
		}
	}
	if a.reports {
		a.reportTightest(now)
	}
}

// wouldQueue reports whether a shadow pace, if enforced, would have delayed the call and not refused it.
func (a *attempt) wouldQueue(c *claim, now int64) bool {
	return c.rule.paces() && c.shared == 0 && a.verb != allow && c.due-now <= int64(c.rule.MaxQueueing)
}

// takeSlots counts the call as in flight on each target that it meets, and in
// each concurrency rule that has a count of its own.
func (a *attempt) takeSlots() {
	home := a.matches[0].route.gate
	for _, m := range a.matches[1:] {
		if m.route.gate.order < home.order {
			home = m.route.gate
		}
	}
	a.permit = home.issueTicket(a.cost)
	for _, m := range a.matches {
		if g := m.route.gate; g != home {
			a.permit.ticket.hold(slot{gate: g, cell: &g.flight})
		}
	}
	for i := range a.claims {
		c := &a.claims[i]
		if g := c.rule.meter.gate; c.rule.Grade == rules.Concurrency && c.charges() && c.cell != &g.flight {
			a.permit.ticket.hold(slot{gate: g, shard: c.shard, cell: c.cell})
		}
	}
}

// refuse ends the call in the name of one claim.
func (a *attempt) refuse(c *claim, reason Reason, now int64) {
	a.outcome, a.refuser, a.reason, a.due = refused, c.rule, reason, c.due
	c.rule.meter.refused.Add(1)
	if !a.reports {
		return
	}
	a.describe(&a.report, c, now)
	if c.due < engine.OnRelease {
		a.report.RetryAfter = time.Duration(c.due - now)
		if a.cost == 1 {
			// What is left belongs to those who wait.
			a.report.Remaining, a.report.Reset = 0, a.report.RetryAfter
		}
	}
}
