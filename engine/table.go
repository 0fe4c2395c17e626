package engine

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	shardBits     = 4
	overflowCells = 1024 // per shard
	maxSpareCells = 64   // per shard
	reclaimChains = 4    // the chains that a new key searches for an idle cell, when the table is full
	sweepChains   = 256  // the chains swept under one hold of a lock

	// SweepGrace is how long a cell stays after it became idle, so that steady keys keep theirs.
	SweepGrace = 2 * time.Second
)

// A Table keeps one cell for each key, up to a cap. It knows a key only by a
// 64-bit id, which must be a seeded hash. It drops only cells that equal a
// fresh one; while it is full of others, new keys share overflow cells.
// The zero value is an empty table.
type Table struct {
	shards [1 << shardBits]Shard
	keys   atomic.Int64
	hand   atomic.Uint32 // the shard that is next asked for an idle cell
}

// A Shard is the part of a Table that one lock guards. Hold the lock to use it or its cells.
type Shard struct {
	sync.Mutex
	Admitted, Refused uint64 // for the table's user to count under the lock

	cells      chains
	hand       uint64 // the chain that is next searched for an idle cell
	spare      *Cell
	spares     int
	overflow   *[overflowCells]*Cell
	overflowed uint64
	_          [16]byte // to two cache lines
}

// Shard returns the shard of a key.
func (t *Table) Shard(id uint64) *Shard { return &t.shards[id>>(64-shardBits)] }

// Cell returns the cell of a key, following l, which is one of q's limits.
// The caller holds the lock of t.Shard(id).
func (t *Table) Cell(id uint64, q *Quota, l *Limit, now int64) *Cell {
	s := t.Shard(id)
	c := s.cells.find(id)
	if c == nil {
		c = t.add(s, id, q, l, now)
	}
	c.followKeyed(l)
	return c
}

func (t *Table) add(s *Shard, id uint64, q *Quota, l *Limit, now int64) *Cell {
	slot := (id >> 32) % overflowCells
	var shared *Cell
	if s.overflow != nil {
		shared = s.overflow[slot]
	}
	// A key with a raised limit must not pay for a flood of ordinary ones.
	inherits := shared != nil && (l.size <= q.base.size || shared.limit.override)
	// Holds and waiters cannot move to another cell, so their key stays where they are.
	if inherits && shared.busy() || !t.reserve(s, q, l, now) {
		s.overflowed++
		if shared == nil {
			if s.overflow == nil {
				s.overflow = new([overflowCells]*Cell)
			}
			shared = new(Cell)
			shared.reset(l, now)
			s.overflow[slot] = shared
		}
		return shared
	}
	c := s.newCell()
	if inherits && !shared.droppable(q, now) {
		c.copyUsage(shared)
	} else {
		c.reset(l, now)
	}
	c.id = id
	s.cells.insert(c)
	return c
}

// reserve claims room for one more key, dropping idle cells if it must.
func (t *Table) reserve(s *Shard, q *Quota, l *Limit, now int64) bool {
	room := q.maxKeys
	if l.override {
		room += int64(len(q.overrides))
	}
	if t.keys.Load() >= room && t.sweepChains(s, &s.hand, reclaimChains, q, now) == 0 {
		// In a small table the idle cells may all be in other shards.
		tries := 1
		if room < int64(len(t.shards))*reclaimChains {
			tries = len(t.shards)
		}
		for range tries {
			if other := &t.shards[t.hand.Add(1)%uint32(len(t.shards))]; other != s && other.TryLock() {
				t.sweepChains(other, &other.hand, reclaimChains, q, now)
				other.Unlock()
			}
		}
	}
	for keys := t.keys.Load(); keys < room; keys = t.keys.Load() {
		if t.keys.CompareAndSwap(keys, keys+1) {
			return true
		}
	}
	return false
}

// sweepChains drops the cells that were idle by the given time from the next n chains.
func (t *Table) sweepChains(s *Shard, hand *uint64, n uint64, q *Quota, idleBy int64) (dropped int64) {
	for range min(n, s.cells.width) {
		*hand = (*hand + 1) % s.cells.width
		for link := s.cells.chain(*hand); *link != nil; {
			if c := *link; c.droppable(q, idleBy) {
				s.cells.remove(link)
				s.recycle(c)
				dropped++
			} else {
				link = &c.next
			}
		}
	}
	if dropped > 0 {
		t.keys.Add(-dropped)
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
	idleBy := now - int64(SweepGrace)
	empty = true
	for i := range t.shards {
		s := &t.shards[i]
		for hand, swept, more := uint64(0), uint64(0), true; more; swept += sweepChains {
			s.Lock()
			t.sweepChains(s, &hand, sweepChains, q, idleBy)
			more = swept+sweepChains < s.cells.width
			s.Unlock()
		}
		for more := true; more; {
			s.Lock()
			more = s.cells.shrink(sweepChains)
			s.Unlock()
		}
		s.Lock()
		s.sweepOverflow(q, idleBy)
		s.spare, s.spares = nil, 0
		empty = empty && s.cells.count == 0 && s.overflow == nil
		s.Unlock()
	}
	return empty
}

func (s *Shard) sweepOverflow(q *Quota, idleBy int64) {
	if s.overflow == nil {
		return
	}
	for i, c := range s.overflow {
		if c != nil && c.droppable(q, idleBy) {
			s.overflow[i] = nil
		}
	}
	if *s.overflow == [overflowCells]*Cell{} {
		s.overflow = nil
	}
}

func (s *Shard) newCell() *Cell {
	c := s.spare
	if c == nil {
		return new(Cell)
	}
	s.spare, s.spares = c.next, s.spares-1
	return c
}

func (s *Shard) recycle(c *Cell) {
	if s.spares < maxSpareCells {
		*c = Cell{next: s.spare}
		s.spare, s.spares = c, s.spares+1
	}
}

func (c *Cell) copyUsage(from *Cell) {
	*c = *from
	if from.extra != nil {
		copied := *from.extra
		copied.older.ring = append([]run(nil), copied.older.ring...)
		c.extra = &copied
	}
}

// TableStats is a table's size and the sums of its shards' counters.
type TableStats struct {
	Keys              int64
	Overflowed        uint64 // lookups that got an overflow cell
	Admitted, Refused uint64
}

// Stats takes each shard's lock in turn.
func (t *Table) Stats() TableStats {
	stats := TableStats{Keys: t.keys.Load()}
	for i := range t.shards {
		s := &t.shards[i]
		s.Lock()
		stats.Overflowed += s.overflowed
		stats.Admitted += s.Admitted
		stats.Refused += s.Refused
		s.Unlock()
	}
	return stats
}
