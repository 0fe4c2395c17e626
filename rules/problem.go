package rules

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hotlimit/hotlimit/internal/printable"
)

// A Problem is one error or warning about a document.
type Problem struct {
	Line, Column int    // from 1, in characters; zero if the problem has no one place
	Rule         int    // the rule's position in the document, from 1; zero if it is not about one rule
	Resource     string // that rule's resource, if it has one
	Field        string // as the document spells it; empty if the problem is not about one field
	Message      string
}

// String returns the problem as one line that is safe to log.
func (p Problem) String() string {
	var line strings.Builder
	if p.Line > 0 {
		fmt.Fprintf(&line, "line %d, column %d: ", p.Line, p.Column)
	}
	if p.Rule > 0 {
		fmt.Fprintf(&line, "rule %d", p.Rule)
		if p.Resource != "" {
			fmt.Fprintf(&line, " (%s)", printable.Excerpt(p.Resource))
		}
		line.WriteString(": ")
	}
	if p.Field != "" {
		line.WriteString(printable.Excerpt(p.Field) + ": ")
	}
	return line.String() + p.Message
}

// An Error says why a document was refused. Every error from [Parse] and [Merge] is an *Error.
type Error struct {
	// Problems holds the first 20 problems in document order. If there were
	// others, one more entry says so.
	Problems []Problem
}

// Error returns the problems, one to a line.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// refusal is the error for a problem that has no one place.
func refusal(format string, args ...any) *Error {
	return &Error{[]Problem{{Message: fmt.Sprintf(format, args...)}}}
}

// grouped prints a limit below a million, as in "100,000".
type grouped int

func (n grouped) String() string {
	if n < 1000 {
		return fmt.Sprint(int(n))
	}
	return fmt.Sprintf("%d,%03d", int(n/1000), int(n%1000))
}

// A finding is a Problem whose line and column are not yet worked out.
type finding struct {
	offset int
	Problem
}

// findings keeps the problems that will be shown, and one more to tell that there are others.
type findings []finding

func (f findings) full() bool { return len(f) > maxProblemsShown }

// locate returns the findings in document order, with their places in text.
func (f findings) locate(text []byte, what string) []Problem {
	slices.SortStableFunc(f, func(a, b finding) int { return cmp.Compare(a.offset, b.offset) })
	var problems []Problem
	for _, found := range f[:min(len(f), maxProblemsShown)] {
		before := text[:min(found.offset, len(text))]
		found.Line = 1 + bytes.Count(before, []byte("\n"))
		found.Column = 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		problems = append(problems, found.Problem)
	}
	if f.full() {
		problems = append(problems, Problem{Message: fmt.Sprintf("only the first %d %s are shown", maxProblemsShown, what)})
	}
	return problems
}
