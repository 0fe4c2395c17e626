package main

import (
	"bufio"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hotlimit/hotlimit/rules"
)

func (c *cli) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show the rules added, removed and changed",
		Long: `Show the rules added, removed and changed between two locations. Order,
comments and format are no change. A document that is not in its store counts
as no rules. The exit status is 0 whether or not the rules differ.`,
		Example: `  hotlimit diff old.json new.json
  hotlimit diff etcd://127.0.0.1:2379/hotlimit/rules rules.json`,
		Args: arguments(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error { return c.diff(cmd.Context(), args) },
	}
}

func (c *cli) diff(ctx context.Context, args []string) error {
	places, err := c.locations(args)
	if err != nil {
		return err
	}
	sets := make([]*rules.Set, len(places))
	for i, place := range places {
		documents, err := c.fetch(ctx, place)
		switch {
		case err != nil:
			return err
		case len(documents) == 0 && place.local:
			return place.absent()
		case len(documents) == 0:
			c.notef("%v, so it counts as no rules", place.absent())
		}
		if sets[i], err = c.load(place, documents); err != nil {
			return err
		}
	}
	return c.printDiff(sets[0], sets[1])
}

func (c *cli) printDiff(old, next *rules.Set) error {
	out := bufio.NewWriter(c.stdout)
	changes := rules.Diff(old, next)
	for _, change := range changes {
		if change.Old != nil && change.New != nil {
			fmt.Fprint(out, "changed ")
		}
		fmt.Fprintln(out, change)
	}
	if len(changes) == 0 {
		fmt.Fprintln(out, "no rule changes")
	}
	return out.Flush()
}
