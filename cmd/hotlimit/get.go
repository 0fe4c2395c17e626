package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/rules"
)

func (c *cli) getCommand() *cobra.Command {
	var showVersion bool
	cmd := &cobra.Command{
		Use:   "get LOCATION",
		Short: "Print the stored document",
		Long: `Print the stored document byte for byte, whether or not it is valid. On a
terminal, control characters are shown as escapes.`,
		Example: `  hotlimit get etcd://127.0.0.1:2379/hotlimit/rules > rules.json
  hotlimit get --show-version 'nacos://127.0.0.1:8848/DEFAULT_GROUP/rules.json?namespace=prod'`,
		Args: arguments(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error { return c.get(cmd.Context(), args[0], showVersion) },
	}
	cmd.Flags().BoolVar(&showVersion, "show-version", false, "print the document's version on standard error, for push --if-version")
	return cmd
}

func (c *cli) get(ctx context.Context, arg string, showVersion bool) error {
	place, err := c.location(arg)
	if err != nil {
		return err
	}
	document, err := c.fetchOne(ctx, place)
	if err != nil {
		return err
	}
	text := document.Data
	if place.local && len(text) > rules.MaxDocumentSize {
		_, err := c.parse(place.name, text) // only its start was read
		return err
	}
	if showVersion {
		fmt.Fprintln(c.stderr, "version", printable.Text(document.Version))
	}
	if isTerminal(c.stdout) {
		text = []byte(printable.Lines(string(text)))
		if len(text) > 0 && text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
	}
	_, err = c.stdout.Write(text)
	return err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
