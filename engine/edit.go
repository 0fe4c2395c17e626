package engine

// Follow makes c obey l, and carries its usage over so that the edit mints no
// quota. A window keeps what was used, a bucket what is available, and a pace
// the calls it owes. A new algorithm starts from the smaller of the old
// headroom and the new size.
func (c *Cell) Follow(l *Limit) {
	if c.limit != l {
		c.convert(l)
	}
}

func (c *Cell) convert(l *Limit) {
	old, now := c.limit, max(c.at, l.edition.Since)
	if old == nil {
		c.reset(l, now)
		return
	}
	if old.spec == l.spec || l.spec.Algorithm == Concurrency {
		c.limit = l
		return
	}
	if old.spec.WarmUp > 0 {
		c.warm(now)
	}
	switch {
	case old.spec.Algorithm != l.spec.Algorithm:
		c.Restart(l, now, c.headroom(now))
	case l.spec.Algorithm == SlidingWindow:
		c.expire(now)
	case l.spec.Algorithm == FixedWindow:
		c.used, c.at = c.fixedUsed(now), now
	case l.spec.Algorithm == TokenBucket:
		// A bucket that a cut has made full still differs from a fresh one: a raise would refill that.
		c.used = min(c.idleAt(), now+l.span)
		c.level, c.at = min(c.tokens(now), float64(l.size)), now
	case l.spec.Algorithm == LeakyBucket:
		c.level, c.at = max(0, c.level-float64(now-c.at)*old.rate), now
		c.extend().pace.lag = 0
	}
	c.limit = l
	if l.spec.WarmUp == 0 && c.extra != nil {
		c.extra.warmth = warmth{}
	}
}

// Restart puts c under l with only headroom left, as if the rest of l's size
// had been used at now. Holds, pins and warm-up stay.
func (c *Cell) Restart(l *Limit, now, headroom int64) {
	headroom = max(0, min(headroom, l.size))
	used := l.size - headroom
	c.limit, c.at, c.level, c.used = l, max(now, c.at), 0, 0
	if c.extra != nil {
		c.extra.older.count, c.extra.pace = 0, pace{}
	}
	switch l.spec.Algorithm {
	case SlidingWindow:
		c.level, c.used = float64(used), used
	case FixedWindow:
		c.used = used
	case TokenBucket:
		c.level = float64(headroom)
	case LeakyBucket:
		if used > 0 {
			c.extend().pace = pace{lastCall: c.at, spanStart: c.at, current: used}
		}
		if headroom == 0 && used > 0 {
			c.level = 1
		}
	}
}

// reset makes c a fresh cell under l. Holds and pins stay.
func (c *Cell) reset(l *Limit, now int64) {
	c.Restart(l, now, l.size)
	if c.extra != nil {
		c.extra.warmth = warmth{}
	}
}

// followKeyed is Follow for a cell that its table may drop. One that was idle at
// the edit starts afresh, so that no answer depends on whether it was dropped.
func (c *Cell) followKeyed(l *Limit) {
	if c.limit == l {
		return
	}
	if now := max(c.at, l.edition.Since); c.idleAt() <= now {
		c.reset(l, now)
		return
	}
	c.convert(l)
}
