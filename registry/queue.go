package registry

import "github.com/hotlimit/hotlimit/engine"

// A queue is the callers who wait for one cell, in order of arrival. Only its
// head watches the clock. It exists while it has callers, under its gate's lock.
type queue struct {
	gate  *gate
	shard *engine.Shard // nil unless the cell is in a table
	cell  *engine.Cell

	head, tail *place
	callers    int64
	cost       int64
	due        int64 // when the head last expected its turn
}

// A place is a waiter's position in a queue. The zero place is in none.
type place struct {
	waiter        *attempt
	queue         *queue
	ahead, behind *place
}

// signal wakes the waiter in p, if there is a p.
func (p *place) signal() {
	if p != nil {
		p.waiter.signal()
	}
}

// join puts a in the queue of a claim's cell. A waiter who comes from another queue keeps its order of arrival.
func (p *place) join(a *attempt, c *claim) {
	g := c.rule.meter.gate
	q := g.queueOf(c.cell)
	if q == nil {
		if q, g.unused = g.unused, nil; q == nil {
			q = new(queue)
		}
		*q = queue{gate: g, shard: c.shard, cell: c.cell}
		if g.queues == nil {
			g.queues = map[*engine.Cell]*queue{}
		}
		g.queues[c.cell] = q
		c.cell.Pin()
	}
	*p = place{waiter: a, queue: q, ahead: q.tail}
	if q.head != nil && a.arrival < q.head.waiter.arrival {
		p.ahead, p.behind = nil, q.head
	}
	for p.ahead != nil && p.ahead.waiter.arrival > a.arrival {
		p.ahead, p.behind = p.ahead.ahead, p.ahead
	}
	q.link(p.ahead, p)
	q.link(p, p.behind)
	q.callers++
	q.cost += a.cost
}

// leave gives up the place, and passes on its turn. The caller drops a queue that this empties.
func (p *place) leave() {
	q := p.queue
	if q == nil {
		return
	}
	if q.head == p {
		p.behind.signal()
	}
	q.link(p.ahead, p.behind)
	q.callers--
	q.cost -= p.waiter.cost
	*p = place{}
}

// link makes two places neighbours. Nil stands for an end of the queue.
func (q *queue) link(front, back *place) {
	if front == nil {
		q.head = back
	} else {
		front.behind = back
	}
	if back == nil {
		q.tail = front
	} else {
		back.ahead = front
	}
}

// hasBefore reports whether anyone in q, which may be nil, arrived before a.
func (q *queue) hasBefore(a *attempt) bool {
	return q != nil && (a.arrival == 0 || q.head.waiter.arrival < a.arrival)
}

// costBefore returns the cost of those who arrived before a. It walks in from both ends.
func (q *queue) costBefore(a *attempt) int64 {
	if a.arrival == 0 {
		return q.cost
	}
	var before, notBefore int64
	for front, back := q.head, q.tail; ; front, back = front.behind, back.ahead {
		if front.waiter.arrival >= a.arrival {
			return before
		}
		if back.waiter.arrival < a.arrival {
			return q.cost - notBefore
		}
		before += front.waiter.cost
		notBefore += back.waiter.cost
	}
}

// dropIfEmpty needs the gate's lock, and no shard's. A nil queue is fine.
func (q *queue) dropIfEmpty() {
	if q == nil || q.head != nil {
		return
	}
	g := q.gate
	if delete(g.queues, q.cell); len(g.queues) == 0 && q.shard != nil {
		g.queues = nil // a map never shrinks, and this one may have held many keys
	}
	if q.shard != nil {
		q.shard.Lock()
		defer q.shard.Unlock()
	}
	q.cell.Unpin()
	q.shard, q.cell, g.unused = nil, nil, q
}
