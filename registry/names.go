package registry

import (
	"math/bits"

	"github.com/hotlimit/hotlimit/internal/resource"
)

// names finds the routes of an exact name, faster than a map, by hashing only its
// length and its ends. The zero value is empty.
type names struct {
	slots []nameSlot        // probed in a row; at most half are used
	alike map[string]*route // the names whose hash an earlier one has
}

type nameSlot struct {
	hash  uint64
	route *route
}

func newNames(room int) names {
	// While that costs little, most slots are left free, so that most searches end at the first.
	slots := max(2*room, min(16*room, 4000))
	return names{slots: make([]nameSlot, 1<<bits.Len(uint(slots)))}
}

// find returns the first of a name's routes, or nil.
func (n *names) find(name string) *route {
	if n.slots == nil {
		return nil
	}
	if rt := n.slotOf(resource.HashOfEnds(name)).route; rt == nil || rt.target.Name == name {
		return rt
	}
	return n.alike[name]
}

// add makes rt findable, as a sibling if its name has a route.
func (n *names) add(rt *route) {
	name := rt.target.Name
	hash := resource.HashOfEnds(name)
	switch first, slot := n.find(name), n.slotOf(hash); {
	case first != nil:
		first.sibling, rt.sibling = rt, first.sibling
	case slot.route == nil:
		*slot = nameSlot{hash, rt}
	case n.alike == nil:
		n.alike = map[string]*route{name: rt}
	default:
		n.alike[name] = rt
	}
}

// slotOf returns the slot that has hash, or the free one that would.
func (n *names) slotOf(hash uint64) *nameSlot {
	for i := hash >> 32; ; i++ {
		if slot := &n.slots[i&uint64(len(n.slots)-1)]; slot.route == nil || slot.hash == hash {
			return slot
		}
	}
}
