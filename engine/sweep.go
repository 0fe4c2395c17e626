package engine

import "time"

const (
	// SweepGrace is how long a cell stays after it became idle, so that steady keys keep theirs.
	SweepGrace = 2 * time.Second

	// A new key in a full table looks at this many cells for an idle one, in at most so many slots.
	reclaimCells, reclaimSlots = 2, 64
	// reclaimStride is odd, so it meets every slot of a page. Going one by one would crowd those ahead.
	reclaimStride = 0x9e37
)

// reclaim drops those of the shard's next few cells that are idle, and reports whether any was.
func (t *Table) reclaim(s *Shard, q *Quota, now int64) (dropped bool) {
	x, f := &s.index, s.whenFull()
	for slots, cells := 0, 0; slots < reclaimSlots && cells < min(reclaimCells, int(x.count)); slots++ {
		if f.handPage >= len(x.pages) || f.handStep >= len(x.pages[f.handPage].slots) {
			f.handPage, f.handStep = (f.handPage+1)%len(x.pages), 0
		}
		p := &x.pages[f.handPage]
		if slot := &p.slots[f.handStep*reclaimStride&(len(p.slots)-1)]; slot.hasCell() {
			cells++
			dropped = t.dropIfIdle(x, p, slot, q, now) || dropped
		}
		f.handStep++
	}
	return dropped
}

func (t *Table) dropIfIdle(x *index, p *page, s *slot, q *Quota, idleBy int64) (dropped bool) {
	c := t.cells.cell(s.number())
	if dropped = t.settle(c) && c.droppable(q, idleBy); dropped {
		t.cells.free(s.number())
		x.remove(p, s)
	}
	return dropped
}

func (c *Cell) droppable(q *Quota, idleBy int64) bool {
	if c.limit.edition.Number < q.base.edition.Number {
		c.followKeyed(q.successor(c.limit))
	}
	return !c.busy() && c.idleAt() <= idleBy
}

// Sweep drops the cells that have been idle for [SweepGrace], gives their memory
// back, and reports whether the table is then empty. It takes each lock briefly.
func (t *Table) Sweep(q *Quota, now int64) (empty bool) {
	if !t.used.Swap(false) {
		return true
	}
	idleBy := now - int64(SweepGrace)
	t.eachPage(func(x *index, p *page) {
		for i := range p.slots {
			if s := &p.slots[i]; s.hasCell() {
				t.dropIfIdle(x, p, s, q, idleBy)
			}
		}
		x.fit(p, &t.cells)
	})
	empty = true
	for i := range t.shards {
		s := &t.shards[i]
		for more := true; more; {
			s.Lock()
			more = s.index.shrink(&t.cells)
			s.Unlock()
		}
		s.Lock()
		empty = s.full.sweepOverflow(q, idleBy) && s.index.count == 0 && empty
		s.Unlock()
	}
	if !empty {
		t.used.Store(true)
	}
	if sparse := t.cells.trim(); sparse {
		t.eachPage(t.gather)
		t.cells.trim()
	}
	return empty
}

// eachPage visits the pages one at a time, each under its shard's lock.
func (t *Table) eachPage(visit func(*index, *page)) {
	for i := range t.shards {
		s := &t.shards[i]
		for next, more := 0, true; more; next++ {
			s.Lock()
			if more = next < len(s.index.pages); more {
				visit(&s.index, &s.index.pages[next])
			}
			s.Unlock()
		}
	}
}

// gather moves a page's cells to the lowest slabs, so that a few keys do not keep many.
func (t *Table) gather(_ *index, p *page) {
	for i, s := range p.slots {
		if !s.hasCell() {
			continue
		}
		if c := t.cells.cell(s.number()); !c.busy() {
			id := c.id
			p.slots[i] = slotOf(t.cells.lower(s.number()), id)
		}
	}
}

// sweepOverflow reports whether no overflow cell is left. f may be nil.
func (f *fullShard) sweepOverflow(q *Quota, idleBy int64) (empty bool) {
	if f == nil || f.overflow == nil {
		return true
	}
	for i, c := range f.overflow {
		if c != nil && c.droppable(q, idleBy) {
			f.overflow[i] = nil
		}
	}
	if *f.overflow == [overflowCells]*Cell{} {
		f.overflow = nil
	}
	return f.overflow == nil
}
