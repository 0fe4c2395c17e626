package rules

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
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
		first, previous      byte                         // characters outside spaces and comments
		path                 [maxDepth + 1]hujson.Literal // the name of the member that is open at each depth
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
			start := i
			if i = endOfString(text, i); i >= len(text) {
				break
			}
			literal, holders := hujson.Literal(text[start:i+1]), path[:depth+1]
			if previous != ':' {
				path[depth], holders = literal, path[:depth]
			}
			if len(literal) > maxNameBytes {
				if field, ok := overlongName(holders, literal); ok {
					found := pastLimit(start, nameTooLong, maxNameBytes)
					found.Rule, found.Field = max(1, rules), field
					return outline{}, found
				}
			}
		case '[', '{':
			if depth == 1 && first == '[' {
				rules++
			}
			depth++
			values++
		case ']', '}':
			path[depth] = nil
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

// nameFields hold the names that maxNameBytes limits.
var nameFields = []*field{
	resourceField, refResourceField, limitAppField, idField, keyField, paramKeyField, fieldNameField,
	overridesField, objectField, valStrField,
}

// overlongName reports whether a string inside the members named by holders is
// a name that is too long, and returns its field. The parser would find that
// too, but only after it has read every value before it.
func overlongName(holders []hujson.Literal, literal hujson.Literal) (name string, ok bool) {
	var path []string
	var innermost *field
	for _, holder := range holders {
		if holder == nil { // an array
			continue
		}
		if innermost = allFields.fieldNamed(holder); innermost == nil || slices.Contains(noteFields, innermost) {
			return "", false
		}
		path = append(path, literalText(holder))
	}
	return strings.Join(path, "."), slices.Contains(nameFields, innermost) && len(strings.TrimSpace(literalText(literal))) > maxNameBytes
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
