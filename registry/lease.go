package registry

import (
	"sync"
	"sync/atomic"
	"time"
)

// Reading the clock is the dearest part of a call. So a busy rule with plenty of
// room lends out a few calls, which are admitted by one atomic subtraction and
// charged at the next reading. A late charge only ever admits less.
const (
	leaseLife     = 10 * time.Millisecond // a timer ends a lease that calls have not
	farOff        = 25 * leaseLife        // a refusal that lasts longer outlives even a late timer
	leaseMaxCalls = 256
	leaseShare    = 256 // a lease is at most this fraction of the limit
	busyCalls     = 32  // a rule is busy when it admits this many in one leaseLife
)

type lease struct {
	_    [56]byte // keeps left off the cache lines that every call reads
	left atomic.Int64

	// Guarded by the gate's lock.
	size       int64
	burstStart int64
	burstCalls int64
	_          [32]byte
}

func (l *lease) take() bool { return l.left.Add(-1) >= 0 }

// leases lists the gates that may have a lease out.
type leases struct {
	mu     sync.Mutex
	gates  []*gate
	done   []*gate // the previous list, for reuse; only the chore touches it
	recall chore
}

// offerLease lends out calls if the route's solo rule can spare them. The caller holds the gate's lock.
func (r *Registry) offerLease(rt *route, now int64) {
	only, l, g := rt.solo, &rt.lease, rt.gate
	size := min(leaseMaxCalls, only.quota.Base().Size()/leaseShare)
	if size == 0 || only.paces() || only.WarmUp > 0 {
		return
	}
	if now-l.burstStart > int64(leaseLife) {
		l.burstStart, l.burstCalls = now, 0
	}
	if l.burstCalls++; l.burstCalls < busyCalls || r.closed.Load() || only.meter.cell.Due(now, 0, 2*size) > now {
		return
	}
	l.size, g.leased = size, rt
	l.left.Store(size)
	r.recallSoon(g)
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
	taken := rt.lease.size - max(0, rt.lease.left.Swap(0))
	g.leased = nil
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
