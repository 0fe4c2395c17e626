package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hotlimit/hotlimit/internal/bom"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

// noVersion stands for the version of a document that does not exist.
const noVersion = "none"

type pushOptions struct {
	dryRun, force bool
	ifVersion     string
}

func (c *cli) pushCommand() *cobra.Command {
	var options pushOptions
	cmd := &cobra.Command{
		Use:   "push FILE LOCATION",
		Short: "Validate a document, show what it changes, and store it",
		Long: `Validate a document, show what it changes, and store its text as UTF-8,
comments included. FILE may be - for standard input.

The write happens only if the stored document is still the one that the changes
were shown against. With --if-version it must also be the one that you saw
earlier, with get --show-version or push --dry-run.`,
		Example: `  hotlimit push --dry-run rules.json etcd://127.0.0.1:2379/hotlimit/rules
  hotlimit push --if-version 7 rules.json etcd://127.0.0.1:2379/hotlimit/rules
  echo '[]' | hotlimit push --force - nacos://127.0.0.1:8848/DEFAULT_GROUP/rules.json`,
		Args: arguments(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("if-version") && options.ifVersion == "" {
				return errors.New("--if-version is empty") // an unset variable must not lift the guard
			}
			return c.push(cmd.Context(), args, options)
		},
	}
	cmd.Flags().BoolVar(&options.dryRun, "dry-run", false, "do everything but write")
	cmd.Flags().BoolVar(&options.force, "force", false, "allow a document that removes every rule")
	cmd.Flags().StringVar(&options.ifVersion, "if-version", "", "write only over this `version`, or with \"none\" only where there is no document")
	return cmd
}

func (c *cli) push(ctx context.Context, args []string, options pushOptions) error {
	places, err := c.locations(args)
	if err != nil {
		return err
	}
	from, to := places[0], places[1]
	switch {
	case !from.local: // swapped arguments must not overwrite the operator's file
		return fmt.Errorf("the file comes first: push FILE LOCATION; to copy from %s, use get", from.name)
	case to.swap == nil:
		return fmt.Errorf("%s is for reading only; push writes to etcd, Nacos or a file", to.name)
	case to.many:
		return fmt.Errorf("%s stands for several documents; name the one to write", to.name)
	}
	text, set, err := c.readForPush(ctx, from)
	if err != nil {
		return err
	}
	stored, err := c.fetch(ctx, to)
	if err != nil {
		return err
	}
	var old *watcher.Document
	version := noVersion
	if len(stored) > 0 {
		old, version = &stored[0], stored[0].Version
	}
	if options.ifVersion != "" && options.ifVersion != version {
		return fmt.Errorf("%s is at version %s, not %s: %w", to.name, version, options.ifVersion, errConflict)
	}
	if err := c.review(to, old, set, options.force); err != nil {
		return err
	}
	switch {
	case old != nil && bytes.Equal(old.Data, text):
		_, err = fmt.Fprintf(c.stdout, "%s already holds this text; nothing written\n", to.name)
	case options.dryRun:
		_, err = fmt.Fprintf(c.stdout, "dry run: nothing written; to make exactly these changes, push with --if-version %s\n", version)
	default:
		if err = c.write(ctx, to, old, text); err == nil {
			_, err = fmt.Fprintf(c.stdout, "wrote %s to %s\n", countRules(set.Len()), to.name)
		}
	}
	return err
}

// readForPush returns a valid document as UTF-8, with its rules.
func (c *cli) readForPush(ctx context.Context, from *location) ([]byte, *rules.Set, error) {
	document, err := c.fetchOne(ctx, from)
	if err != nil {
		return nil, nil, err
	}
	set, err := c.parse(from.name, document.Data)
	if err != nil {
		return nil, nil, err
	}
	text, err := bom.Decode(document.Data)
	if len(text) > rules.MaxDocumentSize { // UTF-8 can be longer than UTF-16
		_, err = c.parse(from.name+" as UTF-8", text)
	}
	return text, set, err
}

// review shows what replacing old with set would change, and stops it from removing every rule unasked.
func (c *cli) review(to *location, old *watcher.Document, set *rules.Set, force bool) error {
	var before *rules.Set // nil if services may be holding rules that are not known here
	if old != nil {
		var err error
		if before, err = rules.Parse(old.Data); err != nil {
			c.notef("the document at %s is not valid, so every rule shows as added; services may still hold older rules", to.name)
		}
	}
	if err := c.printDiff(before, set); err != nil {
		return err
	}
	if set.Len() == 0 && !force && (before == nil || before.Len() > 0) {
		return fmt.Errorf("this would remove every rule at %s; add --force to do that", to.name)
	}
	return nil
}

func (c *cli) write(ctx context.Context, to *location, old *watcher.Document, text []byte) error {
	err := c.inTime(ctx, func(ctx context.Context) error { return to.swap(ctx, old, text) })
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errConflict):
		return fmt.Errorf("%s: %w", to.name, err)
	case to.local:
		return fmt.Errorf("cannot write %s: %w", to.name, err)
	}
	return fmt.Errorf("cannot write %s: %w\nIf the store's answer was lost, the write may have been made: see with hotlimit diff", to.name, err)
}
