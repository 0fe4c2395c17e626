package engine

import "sync/atomic"

// Reading the clock is the dearest part of a call. So a limit with plenty of room
// lends out a few calls, which are admitted at once and charged at a later
// reading. A late charge only ever admits less.
const (
	mostLent  = 256
	lentShare = 256 // what is lent is at most this fraction of the limit
)

// Lends returns how many calls may be admitted under l before they are charged.
func (l *Limit) Lends() int64 { return l.lends }

func lendable(spec Spec) int64 {
	if spec.WarmUp > 0 || spec.Algorithm == LeakyBucket || spec.Algorithm == Concurrency {
		return 0
	}
	return min(mostLent, spec.Size()/lentShare)
}

// Ticks divides time into short stretches and remembers when each ended. A table
// lends only during a tick, and charges the call at the tick's end, whenever it
// next looks at the key. Begin and End must not run at the same time.
type Ticks struct {
	state atomic.Uint32 // the tick's number, above a bit that is set while it runs
	// ends is a ring. A tick that has been overwritten gets a later end, which is safe.
	ends *[1 << 13]atomic.Int64
}

// Running reports whether a tick has begun and not ended.
func (t *Ticks) Running() bool { return t.state.Load()&1 == 1 }

// Begin starts a tick, unless one is running.
func (t *Ticks) Begin() {
	if t.ends == nil {
		t.ends = new([len(t.ends)]atomic.Int64)
	}
	t.state.Or(1)
}

// End ends the running tick, if any. It reads the clock once no call can join the tick.
func (t *Ticks) End(clock func() int64) {
	if state := t.state.And(^uint32(1)); state&1 == 1 {
		t.end(uint16(state >> 1)).Store(clock())
		t.state.Store(state + 1)
	}
}

func (t *Ticks) end(tick uint16) *atomic.Int64 { return &t.ends[int(tick)%len(t.ends)] }

// current returns the first tick whose end is not known.
func (t *Ticks) current() (tick uint16, running bool) {
	state := t.state.Load()
	return uint16(state >> 1), state&1 == 1
}

// Lend admits one call of a known key without the time, if a tick is running and
// l has plenty of room. The caller holds the lock of t.Shard(id).
func (t *Table) Lend(id uint64, l *Limit) bool {
	if l.lends == 0 || t.Ticks == nil {
		return false
	}
	tick, running := t.Ticks.current()
	if !running {
		return false
	}
	c := t.Shard(id).index.find(id, &t.cells)
	if c == nil || c.limit != l || c.busy() {
		return false
	}
	if c.lent > 0 && c.tick != tick {
		c.chargeLent(t.Ticks.end(c.tick).Load())
	}
	if int64(c.lent) >= min(l.lends, c.leastHeadroom()) {
		return false
	}
	c.lent, c.tick = c.lent+1, tick
	return true
}

// leastHeadroom returns what a window or a bucket has left, however little time has passed.
func (c *Cell) leastHeadroom() int64 {
	if c.limit.spec.Algorithm == TokenBucket {
		return int64(c.level)
	}
	return c.limit.size - c.used
}

// settle charges what c has lent if its tick has ended, and reports whether nothing is then owed.
func (t *Table) settle(c *Cell) (settled bool) {
	if c.lent > 0 {
		if tick, _ := t.Ticks.current(); c.tick == tick {
			return false
		}
		c.chargeLent(t.Ticks.end(c.tick).Load())
	}
	return true
}

func (c *Cell) chargeLent(at int64) {
	c.Charge(at, int64(c.lent))
	c.lent = 0
}
