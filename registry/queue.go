package registry

import "github.com/hotlimit/hotlimit/engine"

// A queue is the callers who wait for one cell, in order of arrival. Only its
// head watches the clock. It exists while it has callers, under its gate's lock.
type queue struct {
	meter *meter
	shard *engine.Shard // nil unless the cell is in a table
	cell  *engine.Cell

	head, tail *attempt
	callers    int64
	cost       int64
	due        int64 // when the head last expected its turn
}

// joinQueue moves the call to the queue of a claim's cell.
func (a *attempt) joinQueue(c *claim, now int64) {
	g := c.rule.meter.gate
	q := g.queueOf(c.cell)
	if q != nil && q == a.queue {
		return
	}
	a.leaveQueue()
	if q == nil {
		q = &queue{meter: c.rule.meter, shard: c.shard, cell: c.cell}
		if g.queues == nil {
			g.queues = map[*engine.Cell]*queue{}
		}
		g.queues[c.cell] = q
		c.cell.Pin()
	}
	if a.arrival == 0 {
		a.arrival, a.arrived = a.registry.arrivals.Add(1), now
	}
	a.queue, a.queued, a.counted = q, now, c.rule.meter
	q.insert(a)
}

// insert keeps the order of arrival, also for a caller who comes from another queue.
func (q *queue) insert(a *attempt) {
	a.ahead, a.behind = q.tail, nil
	if q.head != nil && a.arrival < q.head.arrival {
		a.ahead, a.behind = nil, q.head
	}
	for a.ahead != nil && a.ahead.arrival > a.arrival {
		a.ahead, a.behind = a.ahead.ahead, a.ahead
	}
	q.link(a.ahead, a)
	q.link(a, a.behind)
	q.callers++
	q.cost += a.cost
	a.counted.waiters++
}

// link makes two callers neighbours. Nil stands for an end of the queue.
func (q *queue) link(front, back *attempt) {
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

// leaveQueue takes the call out of its queue, if it is in one, and passes on its turn.
func (a *attempt) leaveQueue() {
	q := a.queue
	if q == nil {
		return
	}
	if q.head == a {
		a.behind.signal()
	}
	q.link(a.ahead, a.behind)
	q.callers--
	q.cost -= a.cost
	a.counted.waiters--
	a.queue, a.ahead, a.behind, a.counted = nil, nil, nil, nil
}

// dropIfEmpty needs the gate's lock, and no shard's. A nil queue is fine.
func (q *queue) dropIfEmpty() {
	if q == nil || q.head != nil {
		return
	}
	g := q.meter.gate
	if delete(g.queues, q.cell); len(g.queues) == 0 && q.shard != nil {
		g.queues = nil // a map never shrinks, and this one may have held many keys
	}
	if q.shard != nil {
		q.shard.Lock()
		defer q.shard.Unlock()
	}
	q.cell.Unpin()
}
