package rules

import (
	"bytes"
	"slices"

	"github.com/tailscale/hujson"
)

// A flatReader is a short cut past hujson.Parse for the usual rule: objects and
// literals, with no comments or escapes. It gives the same members, but reuses one tree,
// and in it each literal that the rule before had in the same place.
type flatReader struct {
	rule  hujson.Value
	piece []byte
	at    int
}

// read returns the one rule of a piece "[{…}]", or false if hujson.Parse must
// read the piece. The value holds until the next call.
func (f *flatReader) read(piece []byte) (*hujson.Value, bool) {
	f.piece, f.at = piece, 0
	ok := f.skip('[') && f.skip('{') && f.members(&f.rule) && f.skip(']')
	f.skipSpaces()
	return &f.rule, ok && f.at == len(piece)
}

// members reads the rest of an object, after its opening brace, into value.
func (f *flatReader) members(value *hujson.Value) bool {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		object = new(hujson.Object)
	}
	value.StartOffset, value.Value, object.Members = f.at-1, object, object.Members[:0]
	for more := true; more; more = f.skip(',') {
		n := len(object.Members)
		if n == cap(object.Members) {
			object.Members = slices.Grow(object.Members, n+1) // append would copy a long list five times over
		}
		object.Members = object.Members[:n+1]
		m := &object.Members[n]
		if !f.literal(&m.Name) || f.piece[m.Name.StartOffset] != '"' || !f.skip(':') || !f.value(&m.Value) {
			return false
		}
	}
	return f.skip('}')
}

func (f *flatReader) value(value *hujson.Value) bool {
	if f.skip('{') {
		return f.members(value)
	}
	return f.literal(value)
}

// skip passes spaces, then c if it is next.
func (f *flatReader) skip(c byte) bool {
	f.skipSpaces()
	if f.at == len(f.piece) || f.piece[f.at] != c {
		return false
	}
	f.at++
	return true
}

func (f *flatReader) skipSpaces() {
	for f.at < len(f.piece) && isSpace(f.piece[f.at]) {
		f.at++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// literal reads a string, number, boolean or null into value.
func (f *flatReader) literal(value *hujson.Value) bool {
	f.skipSpaces()
	start, end := f.at, f.at
	isString := f.skip('"')
	if isString {
		for end++; end < len(f.piece) && f.piece[end] != '"'; end++ {
			if f.piece[end] == '\\' || f.piece[end] < ' ' {
				return false
			}
		}
		if end++; end > len(f.piece) {
			return false
		}
	} else {
		for end < len(f.piece) && !isSpace(f.piece[end]) && f.piece[end] != ',' && f.piece[end] != '}' {
			end++
		}
	}
	f.at, value.StartOffset = end, start
	literal := hujson.Literal(f.piece[start:end])
	if before, ok := value.Value.(hujson.Literal); ok && bytes.Equal(before, literal) {
		return true
	}
	if !isString && (literal.Kind() == 0 || !literal.IsValid()) {
		return false
	}
	value.Value = literal
	return true
}
