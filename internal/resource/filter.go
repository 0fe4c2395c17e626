package resource

import "math/bits"

// A Filter tells most names that are not in a set from those that are, faster
// than a map can. The zero value is empty.
type Filter struct{ bits []uint64 }

// NewFilter returns an empty filter with room for n names.
func NewFilter(n int) Filter { return Filter{make([]uint64, 1<<bits.Len(uint(n/4)))} }

// Add puts name in the set.
func (f Filter) Add(name string) {
	word, bit := f.place(name)
	f.bits[word] |= bit
}

// MayHave reports true for every name that was added, and for a few others.
func (f Filter) MayHave(name string) bool {
	word, bit := f.place(name)
	return word < uint64(len(f.bits)) && f.bits[word]&bit != 0
}

// place hashes a name's length and its end, where names differ most.
func (f Filter) place(name string) (word, bit uint64) {
	hash := uint64(len(name))
	if len(name) >= 8 {
		hash += wordOf(name[len(name)-8:])
	}
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(hash, golden)
	hash = (high ^ low) * golden // once is not enough for names that differ by a count
	return hash >> 32 & uint64(len(f.bits)-1), 1 << (hash >> 58)
}
