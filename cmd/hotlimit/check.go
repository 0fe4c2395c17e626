package main

import (
	"bufio"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/rules"
)

func (c *cli) checkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check LOCATION...",
		Short: "Validate documents and print their rules in plain words",
		Long: `Validate documents and print their rules in plain words. Problems and warnings
go to standard error.

With --json, print the rules of all the documents as one array in hotlimit's
own format. That converts any of Sentinel's formats.`,
		Example: `  hotlimit check rules.json
  hotlimit check nacos://127.0.0.1:8848/DEFAULT_GROUP/rules.json
  hotlimit check --json flow.json param-flow.json > rules.json`,
		Args: arguments(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error { return c.check(cmd.Context(), args, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON array in place of plain words")
	return cmd
}

func (c *cli) check(ctx context.Context, args []string, asJSON bool) error {
	places, err := c.locations(args)
	if err != nil {
		return err
	}
	var sets []*rules.Set
	status := exitOK
	for _, place := range places {
		set, err := c.checkOne(ctx, place)
		switch {
		case err != nil:
		case asJSON:
			sets = append(sets, set)
		default:
			err = c.printWords(place, set)
		}
		status = max(status, c.report(err))
	}
	if status != exitOK || !asJSON {
		return reported(status)
	}
	all, err := rules.Merge(sets...)
	if err != nil {
		return invalid("the documents together", err)
	}
	return c.printJSON(all)
}

func (c *cli) checkOne(ctx context.Context, place *location) (*rules.Set, error) {
	documents, err := c.fetch(ctx, place)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, place.absent()
	}
	return c.load(place, documents)
}

func (c *cli) printWords(place *location, set *rules.Set) error {
	out := bufio.NewWriter(c.stdout)
	fmt.Fprintf(out, "%s: %s\n", place.name, countRules(set.Len()))
	for rule := range set.All() {
		fmt.Fprintf(out, "  %s\n", rule)
	}
	return out.Flush()
}

// printJSON gives each rule a line, which suits both editing and version control.
func (c *cli) printJSON(set *rules.Set) error {
	out := bufio.NewWriter(c.stdout)
	fmt.Fprint(out, "[")
	for i := range set.Len() {
		text, err := set.At(i).MarshalJSON()
		if err != nil {
			return err
		}
		end := ","
		if i == set.Len()-1 {
			end = "\n"
		}
		fmt.Fprintf(out, "\n  %s%s", printable.Lines(string(text)), end)
	}
	fmt.Fprintln(out, "]")
	return out.Flush()
}
