package engine

// A Cell is the usage of one quota. Give it a limit with [Cell.Follow] before
// any other call. It is not safe for concurrent use. Time never runs backward
// in a cell: a time earlier than one it has stored counts as that one.
//
// It fills one cache line, so the algorithms share its fields:
//
//	                at               level                 used
//	sliding window  newest run       calls in newest run   calls in all runs
//	fixed window    last charge                            calls in the window
//	token bucket    last charge      tokens then           time before which it is not idle
//	leaky bucket    start of debt    calls owed from then
type Cell struct {
	limit      *Limit
	held       int64
	id         uint64
	at         int64
	level      float64
	used       int64
	extra      *extra
	pins       int32
	lent, tick uint16 // calls that are admitted and not yet charged, and their tick
}

// extra is the state that most cells never need.
type extra struct {
	older  runs // a sliding window's runs before the newest
	pace   pace
	warmth warmth
	frozen *Limit // under a count of 0, the limit that the usage still belongs to
}

func (c *Cell) extend() *extra {
	if c.extra == nil {
		c.extra = new(extra)
	}
	return c.extra
}

// Limit returns the limit that c follows.
func (c *Cell) Limit() *Limit { return c.limit }

// Due returns the first time at which cost fits, behind callers who are waiting
// for a cost of ahead in all. A result up to now means that it fits now. With
// callers ahead it is the earliest that the time can be. It may be [OnRelease]
// or [Never].
func (c *Cell) Due(now, ahead, cost int64) int64 {
	l := c.limit
	if cost > l.size {
		return Never
	}
	if l.spec.Algorithm == Concurrency {
		if c.held+ahead+cost > l.size {
			return OnRelease
		}
		return now
	}
	stored := max(now, c.at)
	if l.spec.WarmUp > 0 {
		c.warm(stored)
	}
	var due int64
	switch l.spec.Algorithm {
	case SlidingWindow:
		due = c.slidingDue(stored, ahead+c.held, cost)
	case FixedWindow:
		due = c.fixedDue(stored, ahead+c.held, cost)
	case TokenBucket:
		due = c.bucketDue(stored, ahead+c.held, cost)
	default:
		due = c.pacedDue(stored, ahead)
	}
	if due <= stored {
		return now
	}
	return due
}

// Charge records a call, whether or not it fits. It does nothing under a
// Concurrency limit, which counts holds.
func (c *Cell) Charge(now, cost int64) { c.ChargeWaiter(now, now, cost) }

// ChargeWaiter is Charge for a call that has waited for this cell since the
// given time. A pace counts it from when it was due, so late timers cost nothing.
func (c *Cell) ChargeWaiter(now, since, cost int64) {
	l := c.limit
	if l.size == 0 {
		return
	}
	now = max(now, c.at)
	if l.spec.WarmUp > 0 {
		c.warm(now)
		c.extra.warmth.passed += cost
	}
	switch l.spec.Algorithm {
	case SlidingWindow:
		c.slidingCharge(now, cost)
	case FixedWindow:
		c.used, c.at = c.fixedUsed(now)+cost, now
	case TokenBucket:
		c.bucketCharge(now, cost)
	case LeakyBucket:
		c.pacedCharge(now, since, cost)
	case Concurrency:
		c.at = now
	}
}

// Take charges cost if it fits now, and returns its due time either way.
func (c *Cell) Take(now, cost int64) int64 {
	// Most calls are to a window or a bucket with room, and nothing else to allow for.
	if l := c.limit; l.spec.WarmUp == 0 && c.held == 0 && now >= c.at && cost <= l.size {
		switch l.spec.Algorithm {
		case SlidingWindow:
			if c.used+cost <= l.size {
				c.slidingCharge(now, cost)
				return now
			}
		case TokenBucket:
			if left := c.tokens(now) - float64(cost); left >= 0 {
				c.level, c.at = left, now
				return now
			}
		}
	}
	due := c.Due(now, 0, cost)
	if due <= now {
		c.Charge(now, cost)
	}
	return due
}

// Hold sets n aside until a Hold of -n. Under a Concurrency limit that is a call
// in flight; under any other, a charge that is not yet certain.
func (c *Cell) Hold(n int64) { c.held += n }

// Held returns the sum of the holds.
func (c *Cell) Held() int64 { return c.held }

// Pin keeps c in its table until Unpin.
func (c *Cell) Pin() { c.pins++ }

// Unpin undoes one Pin.
func (c *Cell) Unpin() { c.pins-- }

// Pinned reports whether c has a pin.
func (c *Cell) Pinned() bool { return c.pins > 0 }

// Remaining returns the cost that fits now, and the time at which more will.
// That time is now if nothing is used or the limit is on concurrency.
func (c *Cell) Remaining(now int64) (remaining, grows int64) {
	l := c.limit
	if l.spec.Algorithm == Concurrency || l.size == 0 {
		return max(0, l.size-c.held), now
	}
	now = max(now, c.at)
	if l.spec.WarmUp > 0 {
		c.warm(now)
	}
	if l.spec.Algorithm == LeakyBucket {
		if due := c.pacedDue(now, 0); due > now {
			return 0, due
		}
		return 1, now
	}
	remaining = max(0, c.headroom(now)-c.held)
	if remaining >= c.warmSize() {
		return remaining, now
	}
	return remaining, c.Due(now, 0, remaining+1)
}

// headroom returns the part of a rate limit's size that is unused.
func (c *Cell) headroom(now int64) int64 {
	switch c.limit.spec.Algorithm {
	case SlidingWindow:
		c.expire(now)
		return max(0, c.warmSize()-c.used)
	case FixedWindow:
		return max(0, c.warmSize()-c.fixedUsed(now))
	case TokenBucket:
		return max(0, int64(c.tokens(now)+c.limit.noise*c.limit.rate))
	default:
		return max(0, c.limit.size-c.pacedUsed(now))
	}
}

// busy reports whether a call in flight or a waiter refers to c.
func (c *Cell) busy() bool { return c.held != 0 || c.Pinned() }

// idleAt returns the time from which c equals a fresh cell, if it is not busy.
func (c *Cell) idleAt() int64 {
	l := c.limit
	if l.size == 0 && c.extra != nil && c.extra.frozen != nil {
		thawed := *c
		thawed.limit = c.extra.frozen
		return thawed.idleAt()
	}
	idle := c.at
	switch {
	case l.spec.Algorithm == SlidingWindow && c.used > 0:
		idle += l.span
	case l.spec.Algorithm == FixedWindow && c.used > 0:
		idle = l.windowStart(c.at) + l.span
	case l.spec.Algorithm == TokenBucket:
		idle = max(c.used, c.at+l.timeFor((float64(c.warmSize())-c.level)/c.warmFactor()))
	case l.spec.Algorithm == LeakyBucket && c.level > 0:
		idle += max(l.timeFor(c.level), l.span)
	}
	if l.spec.WarmUp > 0 {
		idle = max(idle, c.coldAt())
	}
	return idle
}
