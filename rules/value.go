package rules

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/hotlimit/hotlimit/internal/printable"
)

// The methods here read a field's value. After an error they return the
// default, so that one mistake is reported once.

func (o *object) number(f *field, initial float64) float64 {
	return o.numberIn(f, f.span, initial)
}

// numberIn reads a field whose range depends on the rest of the rule.
func (o *object) numberIn(f *field, within span, initial float64) float64 {
	if m := o.take(f); m != nil {
		if n, ok := o.checkNumber(m, within); ok {
			return n
		}
	}
	return initial
}

func (o *object) checkNumber(m *hujson.ObjectMember, within span) (float64, bool) {
	n, ok := scalarNumber(&m.Value)
	if !ok || within.whole && n != math.Trunc(n) || !o.parser.isInRange(rangeCheck{n, within.tag}) {
		o.failValue(m, within.expected)
		return 0, false
	}
	return n, true
}

// A rangeCheck is a number and the tag of its span.
type rangeCheck struct {
	number float64
	tag    string
}

func (p *parser) isInRange(check rangeCheck) bool {
	const remembered = 256
	ok, known := p.inRange[check]
	if !known {
		if ok = p.ranges.Var(check.number, check.tag) == nil; len(p.inRange) < remembered {
			p.inRange[check] = ok
		}
	}
	return ok
}

// code reads an enumeration whose default is 0.
func (o *object) code(f *field) int { return int(o.number(f, 0)) }

// duration reads a number of units. It rounds to a microsecond, which a number of seconds in JSON holds exactly.
func (o *object) duration(f *field, initial float64, unit time.Duration) time.Duration {
	return time.Duration(math.Round(o.number(f, initial)*float64(unit/time.Microsecond))) * time.Microsecond
}

func (o *object) boolean(f *field, initial bool) bool {
	m := o.take(f)
	if m == nil {
		return initial
	}
	switch text, _ := scalarText(&m.Value); strings.ToLower(strings.TrimSpace(text)) {
	case "true":
		return true
	case "false":
		return false
	}
	o.failValue(m, "true or false")
	return initial
}

// name reads a string, without the spaces around it. It reports false after an error.
func (o *object) name(f *field) (string, bool) {
	m := o.take(f)
	if m == nil {
		return "", true
	}
	if m.Value.Value.Kind() != '"' {
		o.failValue(m, "text in quotes")
		return "", false
	}
	text, _ := scalarText(&m.Value)
	if text = strings.TrimSpace(text); len(text) > maxNameBytes {
		o.fail(f, nameTooLong, grouped(maxNameBytes))
		return "", false
	}
	return text, true
}

const nameTooLong = "longer than %v bytes"

// requiredName is like name, and refuses an absent or blank one.
func (o *object) requiredName(f *field, hint string) (string, bool) {
	if !o.require(f, hint) {
		return "", false
	}
	text, ok := o.name(f)
	if ok && text == "" {
		o.fail(f, "blank%s", hint)
	}
	return text, text != ""
}

// label reads a name that may be written as a number.
func (o *object) label(f *field) string {
	if m := o.find(f); m != nil && m.Value.Value.Kind() == '0' {
		if digits, _ := scalarText(&m.Value); len(digits) <= maxNameBytes {
			m.read = true
			return strings.TrimSuffix(digits, ".0")
		}
	}
	text, _ := o.name(f)
	return text
}

// scalarText returns the text of a string, number or boolean.
func scalarText(value *hujson.Value) (string, bool) {
	literal, ok := value.Value.(hujson.Literal)
	if !ok {
		return "", false
	}
	return literalText(literal), true
}

// scalarNumber returns a JSON number, which may be in quotes.
func scalarNumber(value *hujson.Value) (float64, bool) {
	literal, _ := value.Value.(hujson.Literal)
	if literal.Kind() == '"' {
		if literal = hujson.Literal(strings.TrimSpace(literalText(literal))); !json.Valid(literal) {
			return 0, false
		}
	}
	if n, err := strconv.Atoi(string(literal)); err == nil { // the usual case, and quicker
		return float64(n), true
	}
	n, err := strconv.ParseFloat(string(literal), 64)
	if n == 0 { // but not by underflow, and without a sign
		mantissa, _, _ := strings.Cut(strings.ToLower(string(literal)), "e")
		return 0, err == nil && !strings.ContainsAny(mantissa, "123456789")
	}
	return n, err == nil
}

// show returns a value for a message.
func show(value *hujson.Value) string {
	switch parsed := value.Value.(type) {
	case hujson.Literal:
		return printable.Excerpt(string(parsed))
	case *hujson.Array:
		return "an array"
	}
	return "an object"
}

// formatNumber writes n in full, without an exponent.
func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// quoted returns a user's text for a message.
func quoted(text string) string { return printable.Excerpt(fmt.Sprintf("%q", text)) }
