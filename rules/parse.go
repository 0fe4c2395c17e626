package rules

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/go-playground/validator/v10"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/hotlimit/hotlimit/internal/bom"
	"github.com/hotlimit/hotlimit/internal/printable"
)

const howToClear = "to remove every rule, write []"

// rangeValidator holds no state but its cache of tags, and costs as much to make as 20 rules do to read.
var rangeValidator = sync.OnceValue(func() *validator.Validate { return validator.New() })

// Parse reads a document: an array of rules, or one rule. It returns every
// rule or an [*Error], and neither changes nor keeps data.
func Parse(data []byte) (*Set, error) {
	if len(data) > MaxDocumentSize {
		return nil, refusal("the document is larger than %d MiB", MaxDocumentSize>>20)
	}
	text, err := bom.Decode(data)
	if err != nil {
		return nil, refusal("the document is not text: %v", err)
	}
	p := parser{
		dictionary: allFields, text: text, ranges: rangeValidator(),
		inRange: make(map[rangeCheck]bool), regexes: make(map[string]finding),
	}
	p.readDocument()
	if len(p.regexes) <= maxRegexRules {
		p.checkRegexes()
	}
	if len(p.errors) > 0 {
		return nil, &Error{p.errors.locate(text, "problems")}
	}
	return newSet(p.entries, p.warnings.locate(text, "warnings"))
}

// A parser reads one document.
type parser struct {
	*dictionary
	text   []byte
	ranges *validator.Validate

	entries          []entry
	errors, warnings findings

	base     int    // the offset in text of the piece being read
	position int    // of the rule being read, from 1
	rule     object // its fields; the memory is reused
	draft    draft
	flat     flatReader

	inRange map[rangeCheck]bool // most rules repeat a few numbers
	regexes map[string]finding  // where each pattern first appears
	nearest map[typo]nearName   // a misspelling is often in every rule
}

func (p *parser) readDocument() {
	if !utf8.Valid(p.text) {
		_, valid, _ := transform.Bytes(encoding.UTF8Validator, p.text)
		p.failAt(valid, "this is not UTF-8; save the document as UTF-8")
		return
	}
	outline, pastLimit := outlineOf(p.text)
	if pastLimit != nil {
		p.errors = append(p.errors, *pastLimit)
		return
	}
	if outline.blank {
		p.failAt(0, "the document is blank; "+howToClear)
		return
	}
	p.entries = make([]entry, 0, len(outline.cuts)+1)
	// Each comma between two rules closes one array, then opens the next.
	for _, cut := range outline.cuts {
		p.text[cut] = ']'
		if !p.readPiece(p.text[p.base:cut+1]) || p.errors.full() || len(p.regexes) > maxRegexRules || len(p.nearest) > maxUnknownNames {
			return
		}
		p.text[cut], p.base = '[', cut
	}
	p.readPiece(append(p.text[p.base:], '\n')) // hujson wants a last comment to end its line
}

// readPiece reads the rules in one JSON value, and reports whether it is well formed.
func (p *parser) readPiece(piece []byte) bool {
	if rule, ok := p.flat.read(piece); ok {
		p.readRule(rule)
		return true
	}
	value, err := hujson.Parse(piece)
	if err != nil {
		p.failSyntax(piece, err)
		return false
	}
	switch parsed := value.Value.(type) {
	case *hujson.Array:
		for i := range parsed.Elements {
			p.readRule(&parsed.Elements[i])
		}
	case *hujson.Object:
		p.readRule(&value)
	default:
		p.failAt(value.StartOffset, fmt.Sprintf("expected an array of rules or one rule, got %s; %s", show(&value), howToClear))
	}
	return true
}

func (p *parser) failAt(offset int, message string) {
	p.errors = append(p.errors, finding{offset, Problem{Message: message}})
}

// failSyntax reports hujson's error, which has its place in piece only as text.
func (p *parser) failSyntax(piece []byte, err error) {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		p.failAt(len(bytes.TrimRight(p.text, " \t\r\n")), "the document ends too soon: it is cut off, or a quote, bracket or comment is not closed")
		return
	}
	line, column, offset := 1, 1, 0
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column); scanErr == nil {
		err = errors.Unwrap(err)
	}
	for range line - 1 {
		offset += bytes.IndexByte(piece[offset:], '\n') + 1
	}
	offset += column - 1
	p.failAt(p.base+offset, printable.Excerpt(err.Error())+syntaxHint(piece[offset:]))
}

// syntaxHint names the usual cause of a syntax error at the start of rest.
func syntaxHint(rest []byte) string {
	switch char, _ := utf8.DecodeRune(rest); {
	case char == '#':
		return "; a comment starts with //"
	case char == '`':
		return "; remove the Markdown fence around the document"
	case unicode.IsLetter(char):
		return "; text goes in double quotes, and a number in digits"
	case strings.ContainsRune("'‘’“”", char):
		return `; JSON quotes text with a plain "`
	case strings.ContainsRune("，：｛｝［］\u00a0\u3000", char):
		return "; JSON takes only ASCII punctuation and spaces"
	}
	return ""
}

// readRule adds one rule to the entries, or its problems to the errors.
func (p *parser) readRule(value *hujson.Value) {
	p.position++
	if p.errors.full() {
		return
	}
	rule := &p.rule
	*rule = object{parser: p, start: value.StartOffset, members: rule.members[:0]}
	members, ok := value.Value.(*hujson.Object)
	if !ok {
		rule.fail(nil, "expected a rule in braces, got %s", show(value))
		return
	}
	rule.add(members)
	unwrapDashboard(rule)
	if refuseOtherKind(rule) {
		return
	}
	format := formatOf(rule)
	p.draft = draft{object: rule, format: format}
	p.draft.read()
	rule.refuseUnread(format.vocabulary)
	if len(p.errors) == 0 {
		p.entries = append(p.entries, p.draft.entry)
	}
}
