package registry

import (
	"encoding/binary"
	"math/bits"
)

// names finds the routes of an exact name, in a third of a map's time. A name has
// one slot, chosen by its ends alone; those that find theirs taken go in a map.
// The zero value is empty.
type names struct {
	slots []*route
	rest  map[string]*route
}

func newNames(room int) names { return names{slots: make([]*route, 4<<bits.Len(uint(room)))} }

// find returns the first of a name's routes, or nil.
func (n *names) find(name string) *route {
	i := n.slotOf(name)
	if i >= uint64(len(n.slots)) {
		return nil
	}
	switch rt := n.slots[i]; {
	case rt == nil || rt.target.Name == name:
		return rt
	case rt.sharesSlot:
		return n.rest[name]
	}
	return nil
}

// add makes rt findable, as a sibling if its name has a route.
func (n *names) add(rt *route) {
	name := rt.target.Name
	switch first, slot := n.find(name), &n.slots[n.slotOf(name)]; {
	case first != nil:
		first.sibling, rt.sibling = rt, first.sibling
	case *slot == nil:
		*slot = rt
	default:
		if n.rest == nil {
			n.rest = map[string]*route{}
		}
		(*slot).sharesSlot, n.rest[name] = true, rt
	}
}

func (n *names) slotOf(name string) uint64 {
	var head, tail uint64
	if len(name) >= 8 {
		head, tail = binary.LittleEndian.Uint64([]byte(name[:8])), binary.LittleEndian.Uint64([]byte(name[len(name)-8:]))
	} else {
		for i := range len(name) {
			tail = tail<<8 | uint64(name[i])
		}
	}
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(head*golden+tail+uint64(len(name)), golden)
	// One multiplication is not enough for names that differ by a count.
	return (high ^ low) * golden >> 32 & uint64(len(n.slots)-1)
}
