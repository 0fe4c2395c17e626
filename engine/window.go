package engine

import "math/bits"

// lightSlices is how many slices one run covers for a key that uses little of its limit.
const lightSlices = 20

// A run is calls that expire together, one span after the last of them.
type run struct{ last, calls int64 }

// runs is a queue in a ring whose length is a power of two.
type runs struct {
	ring        []run
	head, count int32
}

func (r *runs) at(i int32) *run { return &r.ring[int(r.head+i)&(len(r.ring)-1)] }

func (r *runs) push(newest run) {
	if int(r.count) == len(r.ring) {
		*r = r.copyTo(max(4, 2*len(r.ring)))
	}
	*r.at(r.count) = newest
	r.count++
}

// clone leaves out the room that the ring needed only at its fullest.
func (r *runs) clone() runs {
	if r.count == 0 {
		return runs{}
	}
	return r.copyTo(1 << bits.Len32(uint32(r.count-1)))
}

func (r *runs) copyTo(room int) runs {
	copied := runs{ring: make([]run, room), count: r.count}
	for i := range r.count {
		copied.ring[i] = *r.at(i)
	}
	return copied
}

func (r *runs) pop() {
	r.head = (r.head + 1) & int32(len(r.ring)-1)
	r.count--
}

// expire drops the runs that have left a sliding window.
func (c *Cell) expire(now int64) {
	edge := now - c.limit.span
	if c.at <= edge {
		c.used, c.level = 0, 0
		if c.extra != nil {
			c.extra.older.count = 0
		}
		return
	}
	if c.extra == nil {
		return
	}
	for older := &c.extra.older; older.count > 0 && older.at(0).last <= edge; older.pop() {
		c.used -= older.at(0).calls
	}
}

func (c *Cell) slidingDue(now, ahead, cost int64) int64 {
	size := max(c.warmSize(), cost)
	need := ahead + cost
	if c.used+need <= size {
		return now // without touching the ring
	}
	if c.expire(now); c.used+need <= size {
		return now
	}
	// Each whole window of waiters puts the call one span later.
	windows := (need - 1) / size
	due := now
	if excess := c.used + need - windows*size - size; excess > 0 {
		due = c.lastOf(excess) + c.limit.span
	}
	return due + nanos(float64(windows)*float64(c.limit.span))
}

// lastOf returns the time of the run that holds the nth oldest call.
func (c *Cell) lastOf(n int64) int64 {
	if c.extra != nil {
		older := &c.extra.older
		for i := range older.count {
			if n -= older.at(i).calls; n <= 0 {
				return older.at(i).last
			}
		}
	}
	return c.at
}

func (c *Cell) slidingCharge(now, cost int64) {
	if !c.joinsRun(now, cost) {
		if c.expire(now); c.level > 0 {
			c.extend().older.push(run{last: c.at, calls: int64(c.level)})
			c.level = 0
		}
	}
	c.at = now
	c.level += float64(cost)
	c.used += cost
}

// joinsRun reports whether a call is recorded in the newest run.
func (c *Cell) joinsRun(now, cost int64) bool {
	l := c.limit
	switch {
	case now == c.at:
		return true
	case l.size <= exactUpTo:
		// A small window merges only when charged past its size, which keeps its ring bounded.
		c.expire(now)
		return c.used >= l.size && c.chargedIn(now, l.slice)
	case c.id != 0 && (int64(c.level)+cost)*exactUpTo <= l.size:
		// Most keys use little of a large limit. Holding so few calls a little longer saves most of the ring.
		return c.chargedIn(now, l.slice*lightSlices)
	default:
		return c.chargedIn(now, l.slice)
	}
}

// chargedIn reports whether the last charge was in the same slice of time as now.
func (c *Cell) chargedIn(now, slice int64) bool { return now-c.at <= now%slice }

// windowStart returns the start of the fixed window that holds t.
func (l *Limit) windowStart(t int64) int64 {
	offset := (t + l.edition.UnixEpoch) % l.span
	if offset < 0 {
		offset += l.span
	}
	return t - offset
}

func (c *Cell) fixedUsed(now int64) int64 {
	if c.at < c.limit.windowStart(now) {
		return 0
	}
	return c.used
}

func (c *Cell) fixedDue(now, ahead, cost int64) int64 {
	size := max(c.warmSize(), cost)
	total := min(c.fixedUsed(now), size) + ahead + cost
	if total <= size {
		return now
	}
	windows := (total - 1) / size
	return c.limit.windowStart(now) + nanos(float64(windows-1)*float64(c.limit.span)) + c.limit.span
}
