package rules

import (
	"bytes"
	"slices"

	"github.com/tailscale/hujson"
)

// A flatReader is a short cut past hujson.Parse for the usual rule: an object
// of literals, with no comments or escapes. It gives the same members, but reuses one tree,
// and in it each literal that the rule before had in the same place.
type flatReader struct {
	object hujson.Object
	piece  []byte
	at     int
}

// read returns the one rule of a piece "[{…}]", or false if hujson.Parse must
// read the piece. The value holds until the next call.
func (f *flatReader) read(piece []byte) (hujson.Value, bool) {
	f.piece, f.at = piece, 0
	if !f.skip('[') || !f.skip('{') {
		return hujson.Value{}, false
	}
	rule := hujson.Value{StartOffset: f.at - 1, Value: &f.object}
	f.object.Members = f.object.Members[:0]
	for more := true; more; more = f.skip(',') {
		n := len(f.object.Members)
		f.object.Members = slices.Grow(f.object.Members, 1)[:n+1]
		m := &f.object.Members[n]
		if !f.literal(&m.Name) || piece[m.Name.StartOffset] != '"' || !f.skip(':') || !f.literal(&m.Value) {
			return hujson.Value{}, false
		}
	}
	return rule, f.skip('}') && f.skip(']') && f.at == len(piece)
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
