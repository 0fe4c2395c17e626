package registry

import (
	"sync"
	"sync/atomic"
	"time"
)

// A busy rule lends out a few calls, which need no reading of the clock: a plain
// rule by a lease, and a per-key rule during a tick.
const (
	leaseLife = 10 * time.Millisecond // a timer ends a tick, and a lease that calls have not
	farOff    = 25 * leaseLife        // a refusal that lasts longer outlives even a late timer
	busyCalls = 32                    // a rule is busy when it admits this many in one leaseLife
)

// A lease is calls that are admitted by a subtraction, and charged at the next
// reading of the clock. They are in left if it was offered to Allow, which takes
// no lock, and otherwise in the gate's lent.
type lease struct {
	_    [56]byte // keeps left off the cache lines that every call reads
	left atomic.Int64

	// Guarded by the gate's lock.
	size       int64
	remaining  int64         // the quota when lent was last filled,
	reset      time.Duration // and the time until it rose
	burstStart int64
	burstCalls int64
	_          [16]byte
}

func (l *lease) take() bool { return l.left.Add(-1) >= 0 }

// takeLent takes a call from g.lent, if that is rt's. The caller holds g's lock.
func (g *gate) takeLent(rt *route) bool {
	if g.lent == 0 || g.leased != rt {
		return false
	}
	g.lent--
	return true
}

// leases lists the gates that may have a lease out.
type leases struct {
	mu     sync.Mutex
	gates  []*gate
	done   []*gate // the previous list, for reuse; only the chore touches it
	recall chore
}

// offerLease lends out calls if the route's solo rule can spare them. The caller holds the gate's lock.
func (r *Registry) offerLease(rt *route, v verb, now int64) {
	cell, l, g := rt.solo.meter.cell, &rt.lease, rt.gate
	size := rt.solo.quota.Base().Lends()
	if size == 0 {
		return
	}
	if now-l.burstStart > int64(leaseLife) {
		l.burstStart, l.burstCalls = now, 0
	}
	if l.burstCalls++; l.burstCalls < busyCalls || r.closed.Load() || cell.Due(now, 0, 2*size) > now {
		return
	}
	l.size, g.leased = size, rt
	if v == allow {
		l.left.Store(size)
	} else {
		g.lent = int32(size)
		l.remaining, l.reset = remainingIn(cell, now)
	}
	r.recallSoon(g)
}

// offerTick begins a tick if m is busy. It is called for one in busyCalls of m's calls.
func (r *Registry) offerTick(m *meter, now int64) {
	if r.ticks.Running() || now-m.lastSample.Swap(now) > int64(leaseLife) {
		return
	}
	r.leases.mu.Lock()
	if !r.closed.Load() {
		r.ticks.Begin()
	}
	r.leases.mu.Unlock()
	r.leases.recall.schedule()
}

func (r *Registry) endTick() {
	r.leases.mu.Lock()
	r.ticks.End(r.now)
	r.leases.mu.Unlock()
}

// stillRefuses reports whether a refusal that is known stands, and counts it if so.
// A flood skips the clock while the refusal has long to run; the timer or the
// count of calls, whichever comes first, has it read again.
func (r *Registry) stillRefuses(rt *route) bool {
	until, refused := rt.refuseUntil.Load(), &rt.solo.meter.refused
	if rt.farFromDue.Load() {
		if refused.Add(1)%busyCalls == 0 && until-r.now() < int64(farOff) {
			rt.farFromDue.Store(false)
		}
		return true
	}
	now := r.now()
	if now >= until {
		rt.refuseUntil.CompareAndSwap(until, 0)
		return false
	}
	if refused.Add(1)%busyCalls == 0 && until-now > int64(farOff) {
		g := rt.gate
		g.mu.Lock()
		if !r.closed.Load() && g.shut == nil && until-r.now() > int64(farOff) {
			g.shut = rt
			rt.farFromDue.Store(true)
			r.recallSoon(g)
		}
		g.mu.Unlock()
	}
	return true
}

// recallSoon has the timer end what g has lent. The caller holds g's lock.
func (r *Registry) recallSoon(g *gate) {
	if !g.listed {
		g.listed = true
		r.leases.mu.Lock()
		r.leases.gates = append(r.leases.gates, g)
		r.leases.mu.Unlock()
		r.leases.recall.schedule()
	}
}

// settle charges what was taken of g's lease, and returns the time. The caller holds g's lock.
func (r *Registry) settle(g *gate) (now int64) {
	rt := g.leased
	if rt == nil {
		return r.now()
	}
	taken := rt.lease.size - max(0, rt.lease.left.Swap(0)) - int64(g.lent)
	g.leased, g.lent = nil, 0
	now = r.now() // after the swap, so no call is later than its charge
	if taken > 0 {
		rt.solo.meter.cell.Charge(now, taken)
		rt.solo.meter.admitted += uint64(taken)
	}
	return now
}

// endLease is settle for a caller who does not need the time.
func (r *Registry) endLease(g *gate) {
	if g.leased != nil {
		r.settle(g)
	}
}

// recall has every call on g read the clock again. The caller holds g's lock.
func (r *Registry) recall(g *gate) {
	r.endLease(g)
	if g.shut != nil {
		g.shut.farFromDue.Store(false)
		g.shut = nil
	}
}

func (r *Registry) recallLeases() (again bool) {
	r.endTick()
	l := &r.leases
	l.mu.Lock()
	l.gates, l.done = l.done[:0], l.gates
	l.mu.Unlock()
	for _, g := range l.done {
		g.mu.Lock()
		g.listed = false
		r.recall(g)
		g.mu.Unlock()
	}
	clear(l.done)
	return false
}
