package engine

// Follow makes c obey l, and carries its usage over so that the edit mints no
// quota. A window keeps what was used, a bucket what is available, and a pace
// the calls it owes. A new algorithm starts from the smaller of the old
// headroom and the new size.
func (c *Cell) Follow(l *Limit) {
	if c.limit != l {
		c.convert(l, max(c.at, l.edition.Since))
	}
}

func (c *Cell) convert(l *Limit, now int64) {
	old := c.limit
	if old == nil {
		c.reset(l, now)
		return
	}
	switch {
	case l.spec.Algorithm == Concurrency:
		c.limit = l
		return
	case l.size == 0:
		// A kill switch keeps the usage as it is, whatever its own interval and algorithm.
		if old.size > 0 {
			c.extend().frozen = old
		}
		c.limit = l
		return
	case c.extra != nil && c.extra.frozen != nil:
		old, c.limit, c.extra.frozen = c.extra.frozen, c.extra.frozen, nil
	case old.size == 0 && old.spec.Algorithm != l.spec.Algorithm:
		c.reset(l, now)
		return
	}
	if old.spec == l.spec {
		c.limit = l
		return
	}
	if old.spec.WarmUp > 0 {
		c.warm(now)
	}
	switch {
	case old.spec.Algorithm != l.spec.Algorithm:
		c.switchAlgorithm(l, now)
	case l.spec.Algorithm == SlidingWindow:
		c.expire(now)
	case l.spec.Algorithm == FixedWindow:
		c.used, c.at = c.fixedUsed(now), now
	case l.spec.Algorithm == TokenBucket:
		// A bucket that a cut has made full still differs from a fresh one: a raise would refill that.
		tokens := c.tokens(now)
		c.used = max(c.used, min(c.idleAt(), now+l.timeFor(float64(old.size)-tokens)))
		c.level, c.at = min(tokens, float64(l.size)), now
	case l.spec.Algorithm == LeakyBucket:
		c.level, c.at = max(0, c.level-float64(now-c.at)*old.rate), now
		c.extend().pace.lag = 0
	}
	c.limit = l
	if l.spec.WarmUp == 0 && c.extra != nil {
		c.extra.warmth = warmth{}
	}
}

// switchAlgorithm starts l from the old headroom. A larger window must count
// calls that were never made to do that, and they last no longer than the old
// span: otherwise 100 a second changed to a million a day would stop all calls for a day.
func (c *Cell) switchAlgorithm(l *Limit, now int64) {
	old, headroom := c.limit, c.headroom(now)
	used := c.warmSize() - headroom
	c.Restart(l, now, headroom)
	if l.span <= old.span || c.used <= used {
		return
	}
	if l.spec.Algorithm == FixedWindow {
		c.used = used // it has one count, which cannot expire in parts
		return
	}
	c.extend().older.push(run{last: now + old.span - l.span, calls: c.used - used})
	c.level = float64(used)
}

// Restart puts c under l with only headroom left, as if the rest of l's size
// had been used at now. Holds, pins and warm-up stay.
func (c *Cell) Restart(l *Limit, now, headroom int64) {
	c.limit, c.at, c.level, c.used = l, max(now, c.at), 0, 0
	if c.extra != nil {
		c.extra.older.count, c.extra.pace, c.extra.frozen = 0, pace{}, nil
	}
	headroom = max(0, min(headroom, c.warmSize()))
	used := c.warmSize() - headroom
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
	if c.extra != nil {
		c.extra.warmth = warmth{}
	}
	c.Restart(l, now, l.size)
}

// maxReplayed bounds the missed edits that a key goes through one by one.
const maxReplayed = 8

// followKeyed is Follow for a cell of a table, which learns of edits only when
// it is next used or swept.
func (c *Cell) followKeyed(l *Limit) {
	if c.limit != l {
		c.catchUp(l)
	}
}

func (c *Cell) catchUp(l *Limit) {
	for replayed := 0; c.limit != l; replayed++ {
		step, since := l, l.edition.Since
		if missed := c.limit.replacement(); missed != nil && missed.edition.Number < l.edition.Number {
			// Past the bound, l counts as in force from the first edit that is skipped.
			if since = missed.edition.Since; replayed < maxReplayed {
				step = missed
			}
		}
		now := max(c.at, since)
		if c.idleAt() <= now {
			// It starts afresh, so that no answer depends on whether it had been dropped.
			c.reset(l, now)
			return
		}
		c.convert(step, now)
	}
}

// replacement returns the limit that took over from l, or nil.
func (l *Limit) replacement() *Limit {
	if l.quota != nil {
		if next := l.quota.next.Load(); next != nil {
			return next.successor(l)
		}
	}
	return nil
}
