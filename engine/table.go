package engine

import (
	"sync"
	"sync/atomic"
)

const (
	shardBits     = 6
	overflowCells = 256 // per shard
)

// A Table keeps one cell for each key, up to a cap. It knows a key only by a
// 64-bit id, which must be a seeded hash. It drops only cells that equal a
// fresh one; while it is full of others, new keys share overflow cells.
// The zero value is an empty table.
type Table struct {
	shards [1 << shardBits]Shard
	cells  slabs
	Ticks  *Ticks        // for [Table.Lend]; may be nil
	_      [56]byte      // keeps what new keys write off the line that every call reads
	used   atomic.Bool   // a sweep may find something
	hand   atomic.Uint32 // the shard that is next asked for an idle cell
}

// A Shard is the part of a Table that one lock guards. Hold the lock to use it or
// its cells. Once it is unlocked, a cell with no hold and no pin may move or go.
type Shard struct {
	sync.Mutex
	Admitted, Refused uint64 // for the table's user to count under the lock

	index index
	full  *fullShard // nil until the table has been full; with it, a shard fills one cache line
}

// fullShard is what a shard needs only in a table that is full.
type fullShard struct {
	handPage, handStep int // where the next search for an idle cell starts
	overflow           *[overflowCells]*Cell
	overflowed         uint64
}

func (s *Shard) whenFull() *fullShard {
	if s.full == nil {
		s.full = new(fullShard)
	}
	return s.full
}

// Shard returns the shard of a key.
func (t *Table) Shard(id uint64) *Shard { return &t.shards[id>>(64-shardBits)] }

// Cell returns the cell of a key, following l, which is one of q's limits.
// The caller holds the lock of t.Shard(id), and if t lends, has read the time under it.
func (t *Table) Cell(id uint64, q *Quota, l *Limit, now int64) *Cell {
	s := t.Shard(id)
	c := s.index.find(id, &t.cells)
	if c == nil {
		c = t.add(s, id, q, l, now)
	} else if !t.settle(c) {
		c.chargeLent(now)
	}
	c.followKeyed(l)
	return c
}

func (t *Table) add(s *Shard, id uint64, q *Quota, l *Limit, now int64) *Cell {
	if !t.used.Load() {
		t.used.Store(true)
	}
	slot := (id >> 32) % overflowCells
	var shared *Cell
	if s.full != nil && s.full.overflow != nil {
		shared = s.full.overflow[slot]
	}
	// A key with a raised limit must not pay for a flood of ordinary ones.
	inherits := shared != nil && (l.size <= q.base.size || shared.limit.override)
	// Holds and waiters cannot move to another cell, so their key stays where they are.
	var n number
	ok := !inherits || !shared.busy()
	if ok {
		n, ok = t.reserve(s, q, l, now)
	}
	if !ok {
		full := s.whenFull()
		full.overflowed++
		if shared == nil {
			if full.overflow == nil {
				full.overflow = new([overflowCells]*Cell)
			}
			shared = new(Cell)
			shared.reset(l, now)
			full.overflow[slot] = shared
		}
		return shared
	}
	c := t.cells.cell(n)
	if inherits && !shared.droppable(q, now) {
		c.copyUsage(shared)
	} else {
		c.reset(l, now)
	}
	c.id = id
	s.index.insert(n, &t.cells)
	return c
}

// reserve takes a cell for one more key, dropping idle ones if it must.
func (t *Table) reserve(s *Shard, q *Quota, l *Limit, now int64) (n number, ok bool) {
	room := q.maxKeys
	if l.override {
		room += int64(len(q.overrides))
	}
	if t.cells.count.Load() >= room && !t.reclaim(s, q, now) {
		// In a small table the idle cells may all be in other shards.
		tries := 1
		if room < int64(len(t.shards))*4 {
			tries = len(t.shards)
		}
		for range tries {
			if other := &t.shards[t.hand.Add(1)%uint32(len(t.shards))]; other != s && other.TryLock() {
				t.reclaim(other, q, now)
				other.Unlock()
			}
		}
	}
	return t.cells.take(room)
}

func (c *Cell) copyUsage(from *Cell) {
	*c = *from
	if from.extra != nil {
		copied := *from.extra
		copied.older = from.extra.older.clone()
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
	stats := TableStats{Keys: t.cells.count.Load()}
	for i := range t.shards {
		s := &t.shards[i]
		s.Lock()
		if s.full != nil {
			stats.Overflowed += s.full.overflowed
		}
		stats.Admitted += s.Admitted
		stats.Refused += s.Refused
		s.Unlock()
	}
	return stats
}
