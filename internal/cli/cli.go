// Package cli is the command line: it turns arguments into calls, and results
// into text and exit codes.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/version"
)

// Process is what a command has of its surroundings.
type Process struct {
	Args           []string // with the program's name first
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs a command until it is done or ctx ends, and returns its exit code.
func Run(ctx context.Context, p Process) int {
	root := serveCommand(p)
	root.Use, root.Version = "warren", version.Warren()
	root.Short = "Warren is a message broker that takes RabbitMQ's place."
	root.Long = root.Short + "\nWithout a command it runs the broker, as `warren serve` does."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.AddCommand(serveCommand(p))
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	root.SetArgs(p.Args[1:])
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintln(p.Stderr, "warren:", err)
		return 1
	}
	return 0
}
