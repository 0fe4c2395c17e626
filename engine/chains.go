package engine

import "math/bits"

const (
	segmentBits = 10
	segmentSize = 1 << segmentBits
)

// chains is a linear hash table of cells, linked through the cells themselves.
// Unlike a map it costs one pointer per key, gives memory back, and can be swept
// a few chains at a time. It grows and shrinks by one chain, so it never stalls.
type chains struct {
	segments [][]*Cell
	width    uint64 // chains in use
	mask     uint64 // the smallest 2ⁿ-1 that covers every chain
	count    uint64
}

func (h *chains) chain(i uint64) **Cell { return &h.segments[i>>segmentBits][i&(segmentSize-1)] }

func (h *chains) chainOf(id uint64) **Cell {
	i := id & h.mask
	if i >= h.width {
		i &= h.mask >> 1
	}
	return h.chain(i)
}

func (h *chains) find(id uint64) *Cell {
	if h.width == 0 {
		return nil
	}
	c := *h.chainOf(id)
	for c != nil && c.id != id {
		c = c.next
	}
	return c
}

func (h *chains) insert(c *Cell) {
	// Two chains per key: most lookups then touch one cell.
	for h.count++; h.width < 2*h.count; {
		h.grow()
	}
	h.link(c)
}

func (h *chains) link(c *Cell) {
	head := h.chainOf(c.id)
	c.next, *head = *head, c
}

func (h *chains) remove(link **Cell) {
	*link = (*link).next
	h.count--
}

// relink moves the cells of a detached chain to where they now belong.
func (h *chains) relink(c *Cell) {
	for c != nil {
		next := c.next
		h.link(c)
		c = next
	}
}

func (h *chains) setWidth(width uint64) {
	h.width, h.mask = width, 1<<bits.Len64(width-1)-1
}

func (h *chains) grow() {
	added := h.width
	if added%segmentSize == 0 {
		h.segments = append(h.segments, nil)
	}
	last := &h.segments[len(h.segments)-1]
	*last = append(*last, nil)
	h.setWidth(added + 1)
	split := h.chain(added & (h.mask >> 1))
	cells := *split
	*split = nil
	h.relink(cells)
}

// shrink drops up to n spare chains, and reports whether there are more.
func (h *chains) shrink(n int) (more bool) {
	if h.count == 0 {
		*h = chains{}
	}
	for ; n > 0 && h.width > 4*h.count; n-- {
		dropped := h.chain(h.width - 1)
		cells := *dropped
		*dropped = nil
		last := len(h.segments) - 1
		h.segments[last] = h.segments[last][:len(h.segments[last])-1]
		if len(h.segments[last]) == 0 {
			h.segments[last] = nil
			h.segments = h.segments[:last]
		}
		h.setWidth(h.width - 1)
		h.relink(cells)
	}
	return h.width > 4*h.count
}
