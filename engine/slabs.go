package engine

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	slabBits   = 10
	slabCells  = 1 << slabBits
	numberBits = 27
	// mostCells leaves out the numbers that the first, smaller slabs do not use.
	mostCells = 1<<numberBits - slabBits*slabCells
)

// A number names a cell of a table, in less room than a pointer takes.
type number uint32

func (n number) slab() int   { return int(n >> slabBits) }
func (n number) offset() int { return int(n % slabCells) }

// slabs holds the cells of one table. It hands out the lowest free number, so
// that the higher slabs empty when there are fewer keys. It is safe for concurrent use.
type slabs struct {
	cells atomic.Pointer[[][]Cell] // by slab; nil where one is not in use
	_     [56]byte                 // keeps what new keys write off the line that every call reads

	count  atomic.Int64 // cells taken; written under mu
	mu     sync.Mutex
	taken  []occupancy // by slab
	lowest int         // the slabs below it are full
	_      [16]byte    // to two cache lines
}

type occupancy struct {
	count int
	bits  [slabCells / 64]uint64
}

// slabSize starts small, since most tables have few keys.
func slabSize(slab int) int { return min(slabCells, 4<<min(slab, slabBits)) }

func (s *slabs) cell(n number) *Cell { return &(*s.cells.Load())[n.slab()][n.offset()] }

// take returns a zero cell, unless that would make more than room.
func (s *slabs) take(room int64) (n number, ok bool) {
	room = min(room, mostCells)
	if s.count.Load() >= room {
		return 0, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count.Load() >= room {
		return 0, false
	}
	s.count.Add(1)
	return s.takeFrom(s.firstWithRoom()), true
}

func (s *slabs) firstWithRoom() int {
	for s.lowest < len(s.taken) && s.taken[s.lowest].count == slabSize(s.lowest) {
		s.lowest++
	}
	return s.lowest
}

func (s *slabs) takeFrom(slab int) number {
	if slab == len(s.taken) {
		var cells [][]Cell
		if slab > 0 {
			cells = *s.cells.Load()
		}
		s.cells.Store(new(append(cells, nil)))
		s.taken = append(s.taken, occupancy{})
	}
	if cells := *s.cells.Load(); cells[slab] == nil {
		cells[slab] = make([]Cell, slabSize(slab))
	}
	taken, word := &s.taken[slab], 0
	for ^taken.bits[word] == 0 {
		word++
	}
	bit := bits.TrailingZeros64(^taken.bits[word])
	taken.bits[word] |= 1 << bit
	taken.count++
	return number(slab<<slabBits + word*64 + bit)
}

// free ends the use of a cell.
func (s *slabs) free(n number) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count.Add(-1)
	s.vacate(n)
}

func (s *slabs) vacate(n number) {
	*s.cell(n) = Cell{}
	taken := &s.taken[n.slab()]
	taken.bits[n.offset()/64] &^= 1 << (n.offset() % 64)
	taken.count--
	s.lowest = min(s.lowest, n.slab())
}

// lower moves a cell to a lower slab if one has room, and returns its number.
// Nothing may point to the cell.
func (s *slabs) lower(n number) number {
	s.mu.Lock()
	defer s.mu.Unlock()
	slab := s.firstWithRoom()
	if slab >= n.slab() {
		return n
	}
	cell := *s.cell(n)
	s.vacate(n)
	n = s.takeFrom(slab)
	*s.cell(n) = cell
	return n
}

// trim gives back the empty slabs, and reports whether the rest are mostly empty too.
func (s *slabs) trim() (sparse bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count.Load() == 0 {
		s.cells.Store(nil)
		s.taken, s.lowest = nil, 0
		return false
	}
	cells, size := *s.cells.Load(), 0
	for slab := range s.taken {
		if s.taken[slab].count == 0 {
			cells[slab] = nil
		}
		size += len(cells[slab])
	}
	return int64(size) > 2*s.count.Load()+slabCells
}
