package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

// fetch returns the documents at a location, which may be none.
func (c *cli) fetch(ctx context.Context, place *location) (documents []watcher.Document, err error) {
	err = c.inTime(ctx, func(ctx context.Context) error {
		documents, err = place.read(ctx)
		return err
	})
	return documents, err
}

// fetchOne returns the document at a location that must hold exactly one.
func (c *cli) fetchOne(ctx context.Context, place *location) (*watcher.Document, error) {
	documents, err := c.fetch(ctx, place)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, place.absent()
	case place.many:
		return nil, fmt.Errorf("%s stands for several documents; name one, such as %s", place.name, documents[0].Name)
	}
	return &documents[0], nil
}

func (l *location) absent() error {
	if l.local {
		return fmt.Errorf("%s: no such file", l.name)
	}
	return fmt.Errorf("%s: %w", l.name, errAbsent)
}

// load returns the rules of all the documents at a location, as a service
// would merge them. It prints the problems and warnings of each.
func (c *cli) load(place *location, documents []watcher.Document) (*rules.Set, error) {
	var sets []*rules.Set
	status := exitOK
	for _, document := range documents {
		name := place.name
		if place.many {
			name = printable.Text(document.Name)
		}
		set, err := c.parse(name, document.Data)
		sets, status = append(sets, set), max(status, c.report(err))
	}
	if status != exitOK {
		return nil, reported(status)
	}
	set, err := rules.Merge(sets...)
	return set, invalid(place.name, err)
}

// parse prints the warnings of a valid document.
func (c *cli) parse(name string, data []byte) (*rules.Set, error) {
	set, err := rules.Parse(data)
	c.printProblems(name, "warning: ", set.Warnings())
	return set, invalid(name, err)
}

// invalid gives the error of a document its name.
func invalid(name string, err error) error {
	if refused, ok := errors.AsType[*rules.Error](err); ok {
		return &invalidError{name, refused.Problems}
	}
	return err
}

func countRules(n int) string {
	if n == 1 {
		return "1 rule"
	}
	return fmt.Sprintf("%d rules", n)
}
