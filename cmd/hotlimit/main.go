// Command hotlimit checks, reads, compares and publishes rule documents.
// Run "hotlimit help", or see docs/command.md.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

func main() {
	c := &cli{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	os.Exit(c.run(context.Background(), os.Args[1:]))
}

// A cli is one run of the command.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(name string) string

	flags accessFlags
}

// run carries out args and returns the exit status.
func (c *cli) run(ctx context.Context, args []string) int {
	root := c.rootCommand()
	root.AddCommand(
		c.checkCommand(),
		c.getCommand(),
		c.diffCommand(),
		c.pushCommand(),
		c.statusCommand(),
	)
	root.SetArgs(args)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	if len(args) == 0 {
		root.SetArgs([]string{"help"})
		root.SetOut(c.stderr)
		return max(exitTrouble, c.report(root.ExecuteContext(ctx)))
	}
	return c.report(root.ExecuteContext(ctx))
}

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hotlimit",
		Short: "Check, read, compare and publish rule documents",
		Long: `Check, read, compare and publish hotlimit's rule documents.

A location is one of:
  rules.json                                    a file
  -                                             standard input
  etcd://host:2379/hotlimit/rules               the key /hotlimit/rules; a final / makes it a prefix
  nacos://host:8848/GROUP/dataId?namespace=ID   a Nacos document
  apollo://host:8080/APP/CLUSTER/rules.json     an Apollo namespace, for reading only

Each login or TLS flag can come from the environment instead. --password, for
one, is HOTLIMIT_PASSWORD, or HOTLIMIT_ETCD_PASSWORD for etcd alone.

The exit status is 0 for success, 1 for an invalid document or a conflict, and
2 for wrong use or a store that cannot be reached.`,
		Example: `  hotlimit check rules.json
  hotlimit diff etcd://127.0.0.1:2379/hotlimit/rules rules.json
  hotlimit push rules.json etcd://127.0.0.1:2379/hotlimit/rules`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	c.flags.register(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// What follows a mistyped flag may be a password.
		message, _, _ := strings.Cut(err.Error(), " in -")
		message, _, _ = strings.Cut(message, "=")
		return wrongUse(cmd, errors.New(message))
	})
	return root
}
