package engine

import "math/bits"

// An index finds the cells of one shard by id. At four bytes a slot it stays in
// the processor's cache when the cells do not, so a lookup waits for memory once.
//
// Linear hashing picks a page, and linear probing a slot. The index grows and
// shrinks by one page, so it never stalls.
type index struct {
	pages []page
	mask  uint32 // the smallest 2ⁿ-1 that covers every page
	count int32
}

// pageKeys is the mean size of a page in a growing index.
const pageKeys = 256

type page struct {
	slots []slot // a power of two of them, of which some are always unused
	count int32  // slots with a cell
	spent int32  // those and the vacated ones
}

// A slot is a cell's number plus one, above a few bits of its id.
type slot uint32

const (
	tagBits      = 32 - numberBits
	tagMask      = 1<<tagBits - 1
	unused  slot = 0
	vacated slot = 1 // a probe goes on past it
)

func tagOf(id uint64) slot            { return slot(id >> 48 & tagMask) }
func slotOf(n number, id uint64) slot { return slot(n+1)<<tagBits | tagOf(id) }
func (s slot) hasCell() bool          { return s > tagMask }
func (s slot) number() number         { return number(s>>tagBits - 1) }

func (x *index) pageOf(id uint64) *page {
	i := uint32(id) & x.mask
	if int(i) >= len(x.pages) {
		i &= x.mask >> 1
	}
	return &x.pages[i]
}

// probe returns the slot that a search for id tries at the given step.
func (p *page) probe(id, step uint64) *slot { return &p.slots[(id>>16+step)&uint64(len(p.slots)-1)] }

func (x *index) find(id uint64, cells *slabs) *Cell {
	if x.count == 0 {
		return nil
	}
	p, tag := x.pageOf(id), tagOf(id)
	for step := uint64(0); ; step++ {
		s := *p.probe(id, step)
		if s&tagMask == tag && s.hasCell() {
			if c := cells.cell(s.number()); c.id == id {
				return c
			}
		}
		if s == unused {
			return nil
		}
	}
}

// insert adds a cell whose id is not in the index.
func (x *index) insert(n number, cells *slabs) {
	if x.count++; int(x.count) > pageKeys*len(x.pages) {
		x.split(cells)
	}
	id := cells.cell(n).id
	p := x.pageOf(id)
	if 5*int(p.spent) >= 4*len(p.slots)-4 {
		x.refill(p.reset(p.count+1), cells)
	}
	p.put(n, id)
}

func (x *index) remove(p *page, s *slot) {
	*s = vacated
	p.count--
	x.count--
}

func (p *page) put(n number, id uint64) {
	s := p.probe(id, 0)
	for step := uint64(1); s.hasCell(); step++ {
		s = p.probe(id, step)
	}
	if *s == unused {
		p.spent++
	}
	*s = slotOf(n, id)
	p.count++
}

// reset empties p, makes room in it for count cells, and returns its old slots.
func (p *page) reset(count int32) (old []slot) {
	old = p.slots
	*p = page{slots: make([]slot, slotsFor(count))}
	return old
}

func slotsFor(count int32) int { return 1 << bits.Len(uint(count+count/2+2)) }

// refill puts the cells of detached slots where they now belong.
func (x *index) refill(slots []slot, cells *slabs) {
	for _, s := range slots {
		if s.hasCell() {
			id := cells.cell(s.number()).id
			x.pageOf(id).put(s.number(), id)
		}
	}
}

func (x *index) setPages(pages []page) {
	x.pages, x.mask = pages, 1<<bits.Len(uint(len(pages)-1))-1
}

// buddy returns the page whose ids the last page shares.
func (x *index) buddy() *page { return &x.pages[uint32(len(x.pages)-1)&(x.mask>>1)] }

// split adds a page, which takes about half of its buddy's cells.
func (x *index) split(cells *slabs) {
	x.setPages(append(x.pages, page{}))
	last, buddy := &x.pages[len(x.pages)-1], x.buddy()
	var moving int32
	for _, s := range buddy.slots {
		if s.hasCell() && x.pageOf(cells.cell(s.number()).id) == last {
			moving++
		}
	}
	last.reset(moving)
	x.refill(buddy.reset(buddy.count-moving), cells)
}

// shrink gives back one spare page, and reports whether it did.
func (x *index) shrink(cells *slabs) bool {
	if x.count == 0 {
		*x = index{}
	}
	end := len(x.pages) - 1
	if end < 1 || 4*int(x.count) > pageKeys*len(x.pages) {
		return false
	}
	last, buddy := x.pages[end], x.buddy()
	x.pages[end] = page{}
	x.setPages(x.pages[:end])
	x.refill(buddy.reset(buddy.count+last.count), cells)
	x.refill(last.slots, cells)
	return true
}

// fit gives back the room of a page that has lost most of its cells.
func (x *index) fit(p *page, cells *slabs) {
	if len(p.slots) > 2*slotsFor(p.count) {
		x.refill(p.reset(p.count), cells)
	}
}
