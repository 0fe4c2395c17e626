package main

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/rules"
)

// The exit statuses.
const (
	exitOK      = 0
	exitRefused = 1 // an invalid document or a conflict
	exitTrouble = 2 // wrong use, or a store that cannot be reached
)

var errConflict = errors.New("someone else has changed the document, so nothing was written; look at it again, then push again")

// reported is the exit status of errors that have been printed.
type reported int

func (r reported) Error() string { return fmt.Sprintf("exit status %d", int(r)) }

// An invalidError is the problems of a named document.
type invalidError struct {
	name     string
	problems []rules.Problem
}

func (e *invalidError) Error() string { return e.name + " is not valid" }

// report prints err, if there is one, and returns the exit status for it.
func (c *cli) report(err error) int {
	if err == nil {
		return exitOK
	}
	if status, ok := errors.AsType[reported](err); ok {
		return int(status)
	}
	if invalid, ok := errors.AsType[*invalidError](err); ok {
		c.printProblems(invalid.name, "", invalid.problems)
		return exitRefused
	}
	c.notef("%v", err)
	if errors.Is(err, errConflict) {
		return exitRefused
	}
	return exitTrouble
}

// notef prints a message on standard error. It may hold a server's text, or a
// mistyped location with a password in it.
func (c *cli) notef(format string, args ...any) {
	message := regexp.MustCompile(`:/+\S*@`).ReplaceAllString(fmt.Sprintf(format, args...), "://…@")
	fmt.Fprintln(c.stderr, "hotlimit:", printable.Lines(message))
}

// printProblems prints problems as a compiler does, so that editors can jump to them.
func (c *cli) printProblems(name, label string, problems []rules.Problem) {
	for _, problem := range problems {
		place := name
		if problem.Line > 0 {
			place = fmt.Sprintf("%s:%d:%d", name, problem.Line, problem.Column)
			problem.Line = 0
		}
		fmt.Fprintf(c.stderr, "%s: %s%s\n", place, label, problem)
	}
}

func wrongUse(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s\nRun '%s --help' for examples", err, cmd.UseLine(), cmd.CommandPath())
}

// arguments adds the usage line to the error of a check on a verb's arguments.
func arguments(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return wrongUse(cmd, err)
		}
		return nil
	}
}
