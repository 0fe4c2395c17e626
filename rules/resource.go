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
	if !d.Regex {
		d.canonical = d.canonicalResource(resourceField, name)
	} else if err := d.parser.checkRegexOnce(name); err != nil {
		d.fail(resourceField, "%v", err)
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

func (p *parser) checkRegexOnce(pattern string) error {
	err, seen := p.regexes[pattern]
	if seen {
		return err
	}
	if p.regexes == nil {
		p.regexes = make(map[string]error)
	}
	if len(p.regexes) < maxRegexRules {
		err = checkRegex(pattern)
	} else {
		err = fmt.Errorf(tooManyRegexes, maxRegexRules)
	}
	p.regexes[pattern] = err
	return err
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
			return fmt.Errorf("with its repeats written out, the regular expression has more than %d steps", maxRegexSteps)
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
