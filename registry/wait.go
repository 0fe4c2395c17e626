package registry

import (
	"cmp"
	"context"
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

const (
	// maxWaiters bounds a queue whose rule gives no capacity.
	maxWaiters = 100_000
	// queueingGrace lets a paced call outstay its longest wait while those in front are merely late.
	queueingGrace = int64(100 * time.Millisecond)
)

// waiter is the part of an attempt that queues. A waiter is charged when it
// goes, not when it arrives: it wakes, and is judged again by the rules in force.
type waiter struct {
	arrival uint64 // its place among all waiters; zero until it first queues
	arrived int64
	wakeAt  int64 // engine.OnRelease if only a signal can wake it

	// Guarded by the lock of the queue's gate.
	queue         *queue
	queued        int64  // when it joined this queue
	counted       *meter // the rule that it waits for
	ahead, behind *attempt

	signals chan struct{}
	timer   *time.Timer
}

// signal wakes the waiter, if there is one.
func (a *attempt) signal() {
	if a == nil {
		return
	}
	select {
	case a.signals <- struct{}{}:
	default:
	}
}

// queueOrRefuse settles a call that some rule holds back. It is refused in the
// name of the rule that holds it longest, or queues for that rule.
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
		case a.queue != nil && a.queue.cell == c.cell:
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
	blocker = cmp.Or(current, blocker)
	if a.signals == nil {
		a.signals = make(chan struct{}, 1)
	}
	a.joinQueue(blocker, now)
	a.refuser, a.wakeAt = blocker.rule, engine.OnRelease
	switch {
	case a.queue.head == a:
		a.wakeAt, a.queue.due = blocker.due, blocker.due
	case a.verb == acquire:
		a.wakeAt = a.arrived + int64(blocker.rule.MaxQueueing) + queueingGrace
	}
	if a.registry.policy.Load() != a.policy {
		a.signal() // the edit came while the store was being asked
	}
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
		latest := now + int64(c.rule.MaxQueueing)
		if a.arrival != 0 {
			latest = a.arrived + int64(c.rule.MaxQueueing)
		}
		if timed && c.due > latest || now >= latest+queueingGrace {
			return QueueFull
		}
	}
	if q := c.rule.meter.gate.queueOf(c.cell); q != nil && q != a.queue && q.callers >= c.rule.mostWaiters() {
		return QueueFull
	}
	if deadline, ok := ctx.Deadline(); ok && timed && c.due > int64(deadline.Sub(a.registry.epoch)) {
		return DeadlineUnmet
	}
	return 0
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
		select {
		case <-a.signals:
		case <-a.alarm():
		case <-ctx.Done():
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
	if q := a.queue; q != nil {
		q.meter.gate.mu.Lock()
		if a.registry.policy.Load() != a.policy {
			a.behind.signal() // word of an edit must not stop here
		}
		a.leaveQueue()
		q.dropIfEmpty()
		q.meter.gate.mu.Unlock()
	}
	if a.timer != nil {
		a.timer.Stop()
	}
	select {
	case <-a.signals:
	default:
	}
}
