package resource

import "math/bits"

// HashOfEnds hashes a name's length and its first and last eight bytes. It takes
// the same short time for any name, and is no defence against chosen ones.
func HashOfEnds(name string) uint64 {
	const golden = 0x9e3779b97f4a7c15
	var ends uint64
	if len(name) < 8 {
		ends = shortWord(name)
	} else {
		ends = wordOf(name)*golden + wordOf(name[len(name)-8:])
	}
	high, low := bits.Mul64(ends+uint64(len(name)), golden)
	return (high ^ low) * golden // once is not enough for names that differ by a count
}

// wordOf returns the first eight bytes of s, the first lowest. It compiles to one
// load, where encoding/binary would add a conversion with a branch.
func wordOf(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// shortWord is wordOf for at most eight bytes.
func shortWord(s string) (word uint64) {
	for i := len(s) - 1; i >= 0; i-- {
		word = word<<8 | uint64(s[i])
	}
	return word
}
