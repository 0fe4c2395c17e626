package rules

import (
	"bytes"
	"fmt"
)

// An outline is what one pass over a document shows, without recursion and
// whether or not the document is well formed.
type outline struct {
	blank bool  // nothing but spaces and comments
	cuts  []int // the offsets of the commas that follow the rules of an array
}

// outlineOf refuses a document that would cost too much to parse, and finds
// where it can be cut so that only one rule's syntax tree is held at a time.
func outlineOf(text []byte) (outline, *finding) {
	var (
		cuts                 []int
		depth, rules, values int
		first, previous      byte // characters outside spaces and comments
	)
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch c {
		case ' ', '\t', '\r', '\n':
			continue
		case '/':
			if end, ok := endOfComment(text, i); ok {
				i = end
				continue
			}
		case '"':
			i = endOfString(text, i)
		case '[', '{':
			if depth == 1 && first == '[' {
				rules++
			}
			depth++
			values++
		case ']', '}':
			depth--
		case ',':
			values++
			if depth == 1 && first == '[' && previous == '}' {
				cuts, values = append(cuts, i), 0
			}
		}
		switch {
		case depth > maxDepth:
			return outline{}, pastLimit(i, "nested more than %v deep", maxDepth)
		case rules > maxRules:
			return outline{}, pastLimit(i, tooManyRules, maxRules)
		case values > maxValuesInRule:
			return outline{}, pastLimit(i, "more than %v values in one rule", maxValuesInRule)
		case first == 0:
			first = c
		}
		previous = c
		if depth <= 0 {
			return outline{cuts: cuts}, nil // whatever follows is a comment or a syntax error
		}
	}
	return outline{blank: first == 0, cuts: cuts}, nil
}

func pastLimit(offset int, format string, limit grouped) *finding {
	return &finding{offset, Problem{Message: fmt.Sprintf(format, limit)}}
}

// endOfString returns the offset of the quote that closes the one at start.
func endOfString(text []byte, start int) int {
	i := start + 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

// endOfComment returns the offset of the last byte of the comment at start, if one starts there.
func endOfComment(text []byte, start int) (end int, ok bool) {
	var closing string
	switch string(text[start:min(start+2, len(text))]) {
	case "//":
		closing = "\n"
	case "/*":
		closing = "*/"
	default:
		return 0, false
	}
	length := bytes.Index(text[start+2:], []byte(closing))
	if length < 0 {
		return len(text), true
	}
	return start + 1 + length + len(closing), true
}
