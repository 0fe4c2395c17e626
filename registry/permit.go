package registry

import "github.com/hotlimit/hotlimit/engine"

// maxSpareTickets bounds what a gate keeps after a peak of calls in flight.
const maxSpareTickets = 1024

// A Permit is a call in flight. Copies are the same permit.
type Permit struct {
	gate       *gate
	ticket     *ticket // nil if the call has a seat
	generation uint64  // of the ticket, or the seat's number
}

// seats records permits of one slot in a bit each, so that most need no ticket.
// They are numbered in order, and those that are out are among the last 64.
type seats struct{ next, out uint64 }

// take fails while the seat from 64 permits ago is still out.
func (s *seats) take() (number uint64, ok bool) {
	bit := uint64(1) << (s.next % 64)
	if s.out&bit != 0 {
		return 0, false
	}
	s.out |= bit
	s.next++
	return s.next - 1, true
}

// vacate reports whether the seat was out.
func (s *seats) vacate(number uint64) bool {
	bit := uint64(1) << (number % 64)
	if s.next-number > 64 || s.out&bit == 0 {
		return false
	}
	s.out &^= bit
	return true
}

// A ticket records a permit's slots. It belongs to one gate, which reuses it;
// the generation tells its present permit from all earlier ones.
type ticket struct {
	generation uint64
	cost       int64
	others     []slot // those beyond its gate's count of calls in flight
	next       *ticket
}

type slot struct {
	gate  *gate
	shard *engine.Shard // nil unless the cell is in a table
	cell  *engine.Cell
}

// issue counts a call as in flight on g, whose lock the caller holds.
func (g *gate) issue(cost int64) Permit {
	if cost == 1 {
		if seat, ok := g.seats.take(); ok {
			g.flight.Hold(1)
			return Permit{gate: g, generation: seat}
		}
	}
	return g.issueTicket(cost)
}

// issueTicket is issue for a call that may hold other slots too.
func (g *gate) issueTicket(cost int64) Permit {
	t := g.spare
	if t == nil {
		t = new(ticket)
	} else {
		g.spare, g.spares = t.next, g.spares-1
	}
	t.cost = cost
	g.flight.Hold(cost)
	return Permit{g, t, t.generation}
}

// hold adds a slot, whose locks the caller holds.
func (t *ticket) hold(s slot) {
	s.cell.Hold(t.cost)
	t.others = append(t.others, s)
}

// Release ends the call and frees its slots. It does nothing on the zero Permit
// or a second time.
func (p Permit) Release() {
	g, t := p.gate, p.ticket
	if g == nil {
		return
	}
	g.mu.Lock()
	switch {
	case t == nil:
		if g.seats.vacate(p.generation) {
			g.unhold(&g.flight, 1)
		}
	case t.generation == p.generation:
		t.generation++
		g.unhold(&g.flight, t.cost)
		if len(t.others) > 0 {
			t.releaseOthers(g)
		}
		if g.spares < maxSpareTickets {
			t.next, g.spare, g.spares = g.spare, t, g.spares+1
		}
	}
	g.mu.Unlock()
}

// releaseOthers runs under the lock of the ticket's gate, which comes first in the order of locks.
func (t *ticket) releaseOthers(home *gate) {
	for _, s := range t.others {
		if s.gate != home {
			s.gate.mu.Lock()
		}
		if s.shard != nil {
			s.shard.Lock()
		}
		s.gate.unhold(s.cell, t.cost)
		if s.shard != nil {
			s.shard.Unlock()
		}
		if s.gate != home {
			s.gate.mu.Unlock()
		}
	}
	clear(t.others)
	t.others = t.others[:0]
}
