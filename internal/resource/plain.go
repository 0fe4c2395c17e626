package resource

import (
	"strings"
	"unicode/utf8"
)

// IsPlain reports, quickly, that Split would return called unchanged. It may
// say false of a name that is plain.
func IsPlain(called string) bool {
	if called == "" {
		return true
	}
	first, last := called[0], called[len(called)-1]
	switch {
	case first <= ' ' || last <= ' ' || first|last >= utf8.RuneSelf:
		return false
	case first != '/':
		slash := strings.IndexByte(called, '/')
		return slash < 0 || called[slash-1] != ':' && called[slash-1] != ' '
	case last == '/' || last == '?' || last == '%':
		return false
	}
	// Every call that meets no rule comes here, so it looks at eight pairs of bytes at a time.
	if len(called) <= 8 {
		word := shortWord(called)
		return arePlain(word, word>>8)
	}
	for rest := called; len(rest) > 9; rest = rest[8:] {
		if !arePlain(wordOf(rest), wordOf(rest[1:])) {
			return false
		}
	}
	tail := called[len(called)-9:]
	return arePlain(wordOf(tail), wordOf(tail[1:]))
}

// arePlain reports that no byte is "?" or "%", or a slash whose byte in next is a slash or a dot.
func arePlain(bytes, next uint64) bool {
	const each = 0x0101010101010101
	query, escape := bytes^each*'?', bytes^each*'%'
	unclean := (bytes ^ each*'/') | ((next | each) ^ each*'/') // '.' and '/' differ only in the lowest bit
	// Subtracting 1 sets the top bit of a byte that was zero.
	return ((query-each)&^query|(escape-each)&^escape|(unclean-each)&^unclean)&(each*0x80) == 0
}
