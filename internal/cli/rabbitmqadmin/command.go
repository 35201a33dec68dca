// Package rabbitmqadmin is RabbitMQ's tool of that name, in both its syntaxes:
// v1's `declare queue name=jobs` and v2's `queues declare --name jobs`. One
// table of operations serves both.
package rabbitmqadmin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/spelling"
	"github.com/warren/warren/internal/version"
)

// An operation is one thing that the tool does, however it is spelled.
type operation struct {
	// spellings are its commands, with commas between them; v1's comes first.
	spellings string
	help      string
	// params are its parameters, in the notation of parseParams.
	params  string
	example string
	// method and path make its request. Parameters go into the path by name, and into the body.
	method, path string
	// done is what v1 prints after a success.
	done string
	// columns are a list's default ones: v1's, and after a slash any that v2 adds.
	columns string
	// run, if set, takes the place of sending the request.
	run func(*call) error
}

// A call is one run of an operation.
type call struct {
	*settings
	operation
	ctx    context.Context
	cmd    *cobra.Command
	broker *client.Client
	fields client.Object // the parameters, by their names in the API
	words  []string      // arguments that are not parameters
	v2     bool
}

// Command returns rabbitmqadmin.
func Command(name string, getenv func(string) string) *cobra.Command {
	root := &cobra.Command{
		Example: fmt.Sprintf("  %s declare queue name=jobs\n  %[1]s queues declare --name jobs --type quorum", name),
		Version: version.RabbitMQ,
		// `--password` is the login's before a command, and may be a new user's after it.
		TraverseChildren: true,
	}
	root.SetGlobalNormalizationFunc(normalize)
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return exit.Failure.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	s := &settings{}
	s.target.Getenv = getenv
	s.addFlags(root.PersistentFlags())
	makeGroup(root, root)
	for _, op := range operations() {
		for i, spelling := range strings.Split(op.spellings, ", ") {
			parent := root
			if group, _, nested := strings.Cut(spelling, " "); nested {
				parent = groupNamed(root, group)
			}
			c := op.command(root, s, name, spelling, i > 0)
			parent.AddCommand(c)
			if parent != root && parent.Example == "" { // a mere group, which its commands describe
				parent.Short = strings.TrimPrefix(parent.Short+", "+c.Name(), ", ")
			}
		}
	}
	return root
}

// normalize gives a flag one name, whichever version's it is.
func normalize(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	name = strings.ReplaceAll(name, "_", "-")
	switch name {
	case "hostname":
		name = "host"
	case "use-tls", "tls":
		name = "ssl"
	case "ssl-insecure":
		name = "insecure"
	case "timeout":
		name = "request-timeout"
	case "ssl-ca-cert-file", "ssl-cert-file", "ssl-key-file":
		name = "tls" + strings.TrimPrefix(name, "ssl")
	}
	return pflag.NormalizedName(name)
}

// groupNamed returns the command of a first word. `publish` and `get` are both operations and groups.
func groupNamed(root *cobra.Command, name string) *cobra.Command {
	if i := slices.IndexFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == name }); i >= 0 {
		return root.Commands()[i]
	}
	group := &cobra.Command{Use: name}
	root.AddCommand(group)
	makeGroup(root, group)
	return group
}

func makeGroup(root, group *cobra.Command) {
	group.Flags().AddFlagSet(root.PersistentFlags()) // cobra must know which take a value to find the next word
	group.Args = cobra.ArbitraryArgs
	group.FParseErrWhitelist.UnknownFlags = group != root
	group.RunE = func(c *cobra.Command, args []string) error {
		var names []string
		for _, sub := range c.Commands() {
			names = append(names, sub.Name())
		}
		if len(args) == 0 {
			return fmt.Errorf("`%s` needs one of: %s", c.CommandPath(), strings.Join(names, ", "))
		}
		if nearest, ok := spelling.Nearest(args[0], names); ok {
			return fmt.Errorf("there is no command '%s'; did you mean '%s'?", args[0], nearest)
		}
		return fmt.Errorf("there is no `%s %s` in Warren; it has: %s", c.CommandPath(), args[0], strings.Join(names, ", "))
	}
}

func (op operation) command(root *cobra.Command, s *settings, tool, spelling string, onlyV2 bool) *cobra.Command {
	params := parseParams(op.params)
	c := &cobra.Command{Use: spelling[strings.LastIndex(spelling, " ")+1:], Short: op.help, Args: cobra.ArbitraryArgs}
	c.Example = strings.TrimRight(fmt.Sprintf("  %s %s %s", tool, spelling, op.example), " ")
	if len(params) > 0 {
		c.Long = op.help + ".\nA parameter is written `--name value` or `name=value`."
	}
	for _, p := range params {
		p.declare(c.Flags(), root.PersistentFlags())
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		run := &call{settings: s, operation: op, cmd: c}
		run.v2 = onlyV2 || slices.ContainsFunc(params, func(p param) bool { return c.Flags().Changed(p.name) })
		err := run.execute(params, args)
		switch {
		case err == nil:
			return nil
		case run.v2:
			return exit.Of(err, exit.Data).Errorf("%w", err)
		}
		return exit.Failure.Errorf("%w", err)
	}
	return c
}

func (c *call) execute(params []param, args []string) (err error) {
	if err := c.readParams(params, args); err != nil {
		return exit.Usage.Errorf("%w; see `%s --help`", err, c.cmd.CommandPath())
	}
	if c.broker, err = c.connect(c.cmd.Context(), c.cmd.Root().PersistentFlags()); err != nil {
		return err
	}
	defer c.broker.Close()
	if err := c.checkFormat(); err != nil {
		return err
	}
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(c.cmd.Context(), time.Duration(c.timeoutSeconds)*time.Second)
	defer cancel()
	if c.run != nil {
		err = c.run(c)
	} else {
		err = c.send(nil)
	}
	if err == nil && c.done != "" && !c.v2 {
		c.say("%s", c.done)
	}
	return err
}

func (c *call) say(format string, args ...any) {
	if !c.quiet {
		render.Linef(c.cmd.OutOrStdout(), format, args...)
	}
}
