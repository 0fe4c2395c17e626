package registry

import (
	"sync"

	"github.com/hotlimit/hotlimit/engine"
)

// A gate guards the state of one target for as long as any rule is about it.
// A call locks its gates by order, then the table shards of its keys.
type gate struct {
	// What Acquire and Release write shares one cache line, up to the holds of flight.
	mu     sync.Mutex
	seats  seats
	spare  *ticket
	spares int32
	lent   int32 // what is left of a lease that is taken under mu
	tally  uint64
	flight engine.Cell // its holds are the calls in flight, whatever the rules are

	tallied *meter // its count of admitted calls is short by tally
	queues  map[*engine.Cell]*queue
	unused  *queue // kept for the next queue, since a busy pool's comes and goes with each call
	leased  *route // the route whose lease is out
	shut    *route // the route that is farFromDue
	listed  bool   // the gate is in the registry's list of leases
	order   uint64
	_       [24]byte // to whole cache lines
}

// countAdmitted counts a call for m, without touching m's cache line if the last call was m's too.
func (g *gate) countAdmitted(m *meter) {
	if g.tallied != m {
		g.flushTally()
		g.tallied = m
	}
	g.tally++
}

func (g *gate) flushTally() {
	if g.tally > 0 {
		g.tallied.admitted += g.tally
	}
	g.tallied, g.tally = nil, 0
}

// queueOf returns the queue of a cell, or nil if nobody waits for it.
func (g *gate) queueOf(cell *engine.Cell) *queue {
	if len(g.queues) == 0 {
		return nil
	}
	return g.queues[cell]
}

// unhold ends a hold, and tells the first caller who waits for the cell.
func (g *gate) unhold(cell *engine.Cell, n int64) {
	cell.Hold(-n)
	if q := g.queueOf(cell); q != nil {
		q.head.signal()
	}
}
