package registry

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/rules"
)

const (
	// maxWaiters bounds a queue whose rule gives no capacity.
	maxWaiters = 100_000
	// queueingGrace lets a paced call outstay its longest wait while those in front are merely late.
	queueingGrace = int64(100 * time.Millisecond)
)

// waiter is the part of an attempt that queues. A waiter is charged when it
// goes, not when it arrives: it wakes, and is judged again by the rules in force.
//
// It waits in the queue of one rule that holds it back. It also keeps a place in
// its own key's queue, so that the key's later calls neither overtake it nor
// crowd a queue that other keys share.
type waiter struct {
	arrival uint64 // its rank among all waiters; zero until it first queues
	arrived int64
	wakeAt  int64 // engine.OnRelease if only a signal can wake it

	aloneForSlot bool // nobody else was waiting for the concurrency rule

	// Guarded by the locks of the queues' gates.
	keyPlace, otherPlace place
	queue                *queue // the one of the two that it waits in
	queued               int64  // since when
	counted              *meter // the rule that it waits for

	signals chan struct{}
	timer   *time.Timer
}

func (a *attempt) signal() {
	select {
	case a.signals <- struct{}{}:
	default:
	}
}

// passOnEdit has those behind look at the new rules too. They do so in turn, which keeps their order.
func (a *attempt) passOnEdit() {
	a.keyPlace.behind.signal()
	a.otherPlace.behind.signal()
}

// queueOrRefuse settles a call that some rule holds back. It is refused in the
// name of the rule that holds it longest, or queues.
func (a *attempt) queueOrRefuse(ctx context.Context, now int64) {
	var blocker, refuser, current *claim
	var reason Reason
	for i := range a.claims {
		c := &a.claims[i]
		if c.due <= now || !c.enforced() {
			continue
		}
		switch why := a.cannotQueue(ctx, c, now); {
		case why != 0:
			if refuser == nil || c.outlasts(refuser) {
				refuser, reason = c, why
			}
		case a.waitsFor(c):
			current = c
		case blocker == nil || c.outlasts(blocker):
			blocker = c
		}
	}
	// A paced call that woke before its turn is not yet at the other rules.
	early := current != nil && a.verb == acquire && reason == OverLimit && refuser.due != engine.Never
	if refuser != nil && !early {
		a.refuse(refuser, reason, now)
		return
	}
	key := a.keyClaim()
	if key != nil && key.due > now && key.rule.queues(a.verb) {
		current = key
	}
	a.enqueue(cmp.Or(current, blocker), key, now)
	if a.registry.policy.Load() != a.policy {
		a.signal() // the edit came while the store was being asked
	}
}

func (a *attempt) waitsFor(c *claim) bool { return a.queue != nil && a.queue.cell == c.cell }

// keyClaim returns the call's smallest local per-key quota, or nil.
func (a *attempt) keyClaim() (smallest *claim) {
	for i := range a.claims {
		c := &a.claims[i]
		if c.shard != nil && c.enforced() && c.shared == 0 && (smallest == nil || c.limit.Size() < smallest.limit.Size()) {
			smallest = c
		}
	}
	return smallest
}

// enqueue has the call wait for blocker, with a place for its key, which may be nil or the same.
func (a *attempt) enqueue(blocker, key *claim, now int64) {
	if a.signals == nil {
		a.signals = make(chan struct{}, 1)
	}
	if a.arrival == 0 {
		a.arrival, a.arrived = a.registry.arrivals.Add(1), now
	}
	if !a.waitsFor(blocker) {
		a.queued = now
	}
	turn, other := &a.otherPlace, blocker
	if blocker == key {
		turn, other = &a.keyPlace, nil
	}
	a.keyPlace.moveTo(a, key)
	a.otherPlace.moveTo(a, other)
	a.queue, a.refuser = turn.queue, blocker.rule
	a.countAs(blocker.rule.meter)
	a.aloneForSlot = a.queue.callers == 1 && blocker.rule.Grade == rules.Concurrency

	switch a.wakeAt = engine.OnRelease; {
	case a.queue.head == turn:
		a.wakeAt, a.queue.due = blocker.due, blocker.due
	case a.verb == acquire:
		a.wakeAt = a.latest(blocker, now) + queueingGrace
	}
}

// moveTo puts p in the queue of a claim's cell, or for nil in none.
func (p *place) moveTo(a *attempt, c *claim) {
	if c != nil && p.queue != nil && p.queue.cell == c.cell {
		return
	}
	if p.leave(); c != nil {
		p.join(a, c)
	}
}

func (a *attempt) countAs(m *meter) {
	if a.counted != nil {
		a.counted.waiters--
	}
	if a.counted = m; m != nil {
		m.waiters++
	}
}

func (a *attempt) leaveQueues() {
	a.keyPlace.leave()
	a.otherPlace.leave()
	a.queue = nil
	a.countAs(nil)
}

// outlasts reports whether c holds the call back longer than other, as far as is known.
func (c *claim) outlasts(other *claim) bool {
	if c.due == engine.OnRelease || other.due == engine.OnRelease {
		return c.due == engine.Never || other.due == engine.OnRelease
	}
	return c.due > other.due
}

// cannotQueue returns why the call may not wait for a claim that is not due, or zero if it may.
func (a *attempt) cannotQueue(ctx context.Context, c *claim, now int64) Reason {
	if c.due == engine.Never || !c.rule.queues(a.verb) {
		return reasonFor(c.due, c.limit)
	}
	if a.registry.closed.Load() {
		return Closed
	}
	timed := c.due != engine.OnRelease
	if a.verb == acquire {
		if latest := a.latest(c, now); timed && c.due > latest || now >= latest+queueingGrace {
			return QueueFull
		}
	}
	q := c.rule.meter.gate.queueOf(c.cell)
	if q != nil && a.arrival == 0 && q.callers >= c.rule.mostWaiters() {
		return QueueFull
	}
	// A queue under warm-up moves faster than its present rate suggests.
	sure := timed && (c.rule.WarmUp == 0 || !q.hasBefore(a))
	if deadline, ok := ctx.Deadline(); ok && sure && c.due > int64(deadline.Sub(a.registry.epoch)) {
		return DeadlineUnmet
	}
	return 0
}

// latest returns the time until which Acquire waits for a pace: that rule's
// longest wait, and in all no more than the sum of its rules'.
func (a *attempt) latest(c *claim, now int64) int64 {
	if a.arrival == 0 {
		return now + int64(c.rule.MaxQueueing)
	}
	since, last := now, a.arrived
	if a.waitsFor(c) {
		since = a.queued
	}
	for i := range a.claims {
		last += int64(a.claims[i].rule.MaxQueueing)
	}
	return min(since+int64(c.rule.MaxQueueing), last)
}

func (r *rule) mostWaiters() int64 {
	if r.paces() && r.Capacity > 0 {
		return r.Capacity
	}
	return maxWaiters
}

// stayInQueue sleeps, and has the call judged at each waking, until it is decided.
func (a *attempt) stayInQueue(ctx context.Context) {
	defer a.stopWaiting() // also if a KeySource panics
	for a.outcome == undecided {
		if alarm, done := a.alarm(), ctx.Done(); alarm == nil && done == nil {
			<-a.signals
		} else {
			select {
			case <-a.signals:
			case <-alarm:
			case <-done:
			}
		}
		if a.aloneForSlot {
			// A pool's producer lets the other workers finish, and then fills many slots for one waking.
			runtime.Gosched()
		}
		if ctx.Err() != nil {
			a.outcome, a.reason = refused, Abandoned
			a.report.Rule = a.refuser.Rule
			a.refuser.meter.refused.Add(1)
			return
		}
		a.judge(ctx)
	}
}

// alarm returns a channel that delivers at wakeAt.
func (a *attempt) alarm() <-chan time.Time {
	if a.wakeAt >= engine.OnRelease {
		return nil
	}
	delay := time.Duration(a.wakeAt - a.registry.now())
	if a.timer == nil {
		a.timer = time.NewTimer(delay)
	} else {
		a.timer.Reset(delay)
	}
	return a.timer.C
}

func (a *attempt) stopWaiting() {
	if a.queue != nil {
		a.gates = a.gates[:0]
		a.orderGates()
		for _, g := range a.gates {
			g.mu.Lock()
		}
		if a.registry.policy.Load() != a.policy {
			a.passOnEdit()
		}
		keyQueue, otherQueue := a.keyPlace.queue, a.otherPlace.queue
		a.leaveQueues()
		keyQueue.dropIfEmpty()
		otherQueue.dropIfEmpty()
		a.unlockGates()
	}
	if a.timer != nil {
		a.timer.Stop()
	}
	select {
	case <-a.signals:
	default:
	}
}
