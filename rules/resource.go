package rules

import (
	"errors"
	"fmt"
	"regexp/syntax"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/internal/resource"
)

func (d *draft) readResource() {
	d.Regex = d.boolean(regexField, false)
	name, ok := d.requiredName(resourceField, "")
	if !ok {
		return
	}
	d.Resource, d.canonical = name, name
	if printable.Text(name) != name {
		d.warn(resourceField, "has an invisible character, which calls must have too")
	}
	if d.Regex {
		d.noteRegex()
	} else {
		d.canonical = d.canonicalResource(resourceField, name)
	}
}

// canonicalResource returns the one spelling that all spellings of name share.
func (o *object) canonicalResource(f *field, name string) string {
	pattern, err := resource.Parse(name)
	if err != nil {
		o.fail(f, "%v", err)
	}
	return pattern.String()
}

// noteRegex keeps the rule's pattern for checkRegexes. A pattern can be slow to
// check, so none is until the document is known not to have too many.
func (d *draft) noteRegex() {
	p := d.parser
	if _, seen := p.regexes[d.Resource]; seen {
		return
	}
	var place findings
	d.noteField(&place, resourceField, "")
	if p.regexes[d.Resource] = place[0]; len(p.regexes) > maxRegexRules {
		d.fail(resourceField, tooManyRegexes, grouped(maxRegexRules))
	}
}

func (p *parser) checkRegexes() {
	for pattern, place := range p.regexes {
		if err := checkRegex(pattern); err != nil {
			place.Message = err.Error()
			p.errors = append(p.errors, place)
		}
	}
}

// checkRegex refuses what regexp.Compile would, alone or anchored, without the cost of compiling.
func checkRegex(pattern string) error {
	for _, form := range [...]string{pattern, "^(?:" + pattern + ")$"} {
		tree, err := syntax.Parse(form, syntax.Perl)
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			return fmt.Errorf("not a regular expression in Go's syntax: %s: %s", bad.Code, quoted(bad.Expr))
		} else if err != nil {
			return err
		}
		if regexSteps(tree) > maxRegexSteps {
			return fmt.Errorf("with its repeats written out, the regular expression has more than %v steps", grouped(maxRegexSteps))
		}
	}
	return nil
}

// regexSteps estimates the size of the compiled program.
func regexSteps(tree *syntax.Regexp) int {
	steps := 0
	if tree.Op == syntax.OpLiteral {
		return len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		steps += regexSteps(sub)
	}
	if tree.Op == syntax.OpRepeat {
		steps *= max(tree.Min, tree.Max, 1)
	}
	return steps + 1
}
