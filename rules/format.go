package rules

import "slices"

// A format is one way of writing a rule.
type format struct {
	*vocabulary
	matches func(rule *object) bool
	// limit is the field that holds the count.
	limit *field
	// translate reads what the format says in its own way into a draft that
	// has its resource, and leaves the other fields of our own format unread.
	translate func(*draft)
}

// formats are tried in order; the last matches every rule.
var formats = []*format{javaParameter, javaGateway, goHotspot, goIsolation, goFlow, ownFormat}

func formatOf(rule *object) *format {
	return formats[slices.IndexFunc(formats, func(f *format) bool { return f.matches(rule) })]
}

// ruleFields returns our own fields, less those that a format replaces, with those it adds.
func ruleFields(replaced []*field, added ...*field) []*field {
	kept := slices.DeleteFunc(slices.Clone(ownFields), func(f *field) bool { return slices.Contains(replaced, f) })
	return append(kept, added...)
}

// hasAny returns a test for the fields that tell a format.
func hasAny(fields ...*field) func(*object) bool {
	return func(rule *object) bool { return rule.firstOf(fields...) != nil }
}
