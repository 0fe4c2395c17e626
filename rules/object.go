package rules

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// An object is a JSON object whose fields are being read. Reading a field
// checks it; what is never read is refused at the end.
type object struct {
	parser  *parser
	start   int
	path    string // of a nested object, ending in "."
	members []member
	unknown []*hujson.ObjectMember
}

// A member is a known field with its value.
type member struct {
	*hujson.ObjectMember
	field *field
	null  bool // counts as absent
	read  bool
}

// add takes in the members of a JSON object.
func (o *object) add(parsed *hujson.Object) {
	for i := range parsed.Members {
		written := &parsed.Members[i]
		null := written.Value.Value.Kind() == 'n'
		switch f := o.parser.fieldOf(written); {
		case f == nil:
			if name := nameOf(written); !null && !strings.HasPrefix(name, "_") && !strings.HasPrefix(name, "$") {
				o.unknown = append(o.unknown, written)
			}
		case o.written(f) != nil:
			o.failName(written, "given twice")
		default:
			o.members = append(o.members, member{ObjectMember: written, field: f, null: null})
		}
	}
}

func nameOf(written *hujson.ObjectMember) string {
	return literalText(written.Name.Value.(hujson.Literal))
}

// literalText returns a string's content, and any other literal as written.
func literalText(literal hujson.Literal) string {
	if literal.Kind() == '"' && bytes.IndexByte(literal, '\\') < 0 {
		return string(literal[1 : len(literal)-1])
	}
	return literal.String()
}

// written returns the member for f, even if it is null.
func (o *object) written(f *field) *member {
	for i := range o.members {
		if o.members[i].field == f {
			return &o.members[i]
		}
	}
	return nil
}

// find returns the member for f, or nil if f is absent.
func (o *object) find(f *field) *member {
	if m := o.written(f); m != nil && !m.null {
		return m
	}
	return nil
}

func (o *object) has(f *field) bool { return o.find(f) != nil }

// firstOf returns the first of fields that the object has, or nil.
func (o *object) firstOf(fields ...*field) *field {
	for _, f := range fields {
		if o.has(f) {
			return f
		}
	}
	return nil
}

// take is find, and marks the field as read.
func (o *object) take(f *field) *hujson.ObjectMember {
	m := o.find(f)
	if m == nil {
		return nil
	}
	m.read = true
	return m.ObjectMember
}

// ignore makes fields inert, whatever they hold.
func (o *object) ignore(fields ...*field) {
	for _, f := range fields {
		o.take(f)
	}
}

// require reports whether the object has f, which is an error if not.
func (o *object) require(f *field, hint string) bool {
	if !o.has(f) {
		o.fail(f, "missing%s", hint)
	}
	return o.has(f)
}

// nested opens the value of a member as an object, or returns nil after an error.
func (o *object) nested(holder *hujson.ObjectMember, value *hujson.Value) *object {
	parsed, ok := value.Value.(*hujson.Object)
	if !ok {
		o.note(&o.parser.errors, value.StartOffset, nameOf(holder), "expected an object, got %s", show(value))
		return nil
	}
	inner := &object{parser: o.parser, start: value.StartOffset, path: o.path + nameOf(holder) + "."}
	inner.add(parsed)
	return inner
}

// fail reports an error at the value of f, or at the object if f is absent or nil.
func (o *object) fail(f *field, format string, args ...any) {
	o.noteField(&o.parser.errors, f, format, args...)
}

// warn is like fail, but leaves the document valid.
func (o *object) warn(f *field, format string, args ...any) {
	o.noteField(&o.parser.warnings, f, format, args...)
}

func (o *object) failName(m *hujson.ObjectMember, format string, args ...any) {
	o.note(&o.parser.errors, m.Name.StartOffset, nameOf(m), format, args...)
}

func (o *object) failValue(m *hujson.ObjectMember, expected string) {
	o.note(&o.parser.errors, m.Value.StartOffset, nameOf(m), "expected %s, got %s", expected, show(&m.Value))
}

func (o *object) noteField(list *findings, f *field, format string, args ...any) {
	offset, name := o.start, ""
	if m := o.take(f); m != nil {
		offset, name = m.Value.StartOffset, nameOf(m)
	} else if f != nil {
		name = f.name
	}
	o.note(list, offset, name, format, args...)
}

func (o *object) note(list *findings, offset int, name, format string, args ...any) {
	if list.full() {
		return
	}
	p := o.parser
	problem := Problem{Rule: p.position, Field: o.path + name, Message: fmt.Sprintf(format, args...)}
	if m := p.rule.find(resourceField); m != nil {
		problem.Resource, _ = scalarText(&m.Value)
	}
	*list = append(*list, finding{p.base + offset, problem})
}
