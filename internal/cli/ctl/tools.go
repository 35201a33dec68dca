// Package ctl is rabbitmqctl, rabbitmq-diagnostics, rabbitmq-queues and
// rabbitmq-plugins. Each command is a row of a table, which gives its
// arguments, its help and its banner. Scripts read these tools, so banners,
// columns and exit codes are RabbitMQ's.
package ctl

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/spelling"
	"github.com/warren/warren/internal/version"
)

// A command is one row of a tool's table.
type command struct {
	// usage is the name and the arguments: <needed>, [<optional>], and ... after one that repeats.
	usage   string
	help    string
	example string // its arguments
	options []option
	// banner is printed first. Like every template here, it may hold {1} for an
	// argument, {vhost}, {node} or {option-name}.
	banner string
	// timeoutSeconds, if not zero, is the default of --timeout.
	timeoutSeconds float64
	// needs is what the command acts on. When it is refused, the first that is missing is named as the cause.
	needs []need
	// words complete its arguments.
	words []string
	run   func(*call) error
}

// An option is a flag. It takes a value if its help names one in backquotes.
type option struct{ name, short, initial, help string }

type group struct {
	title    string // empty to keep its commands out of the help
	commands []command
}

// Control returns rabbitmqctl.
func Control(name string, getenv func(string) string) *cobra.Command {
	return build(name, getenv, "list_queues name messages_ready messages_unacknowledged",
		group{"Node", slices.Concat(reportCommands(), nodeCommands())},
		group{"Cluster", clusterCommands()},
		group{"Users and permissions", userCommands()},
		group{"Virtual hosts and limits", slices.Concat(vhostCommands(), limitCommands())},
		group{"Policies, parameters and definitions", policyCommands()},
		group{"Queues and connections", trafficCommands()},
		group{"Lists", listCommands()},
		group{"", slices.Concat(checkCommands(), switchCommands())},
	)
}

// Diagnostics returns rabbitmq-diagnostics.
func Diagnostics(name string, getenv func(string) string) *cobra.Command {
	return build(name, getenv, "-q check_running",
		group{"Health checks", slices.Concat(checkCommands(), replicaCommands())},
		group{"Node", reportCommands()},
		group{"Lists", listCommands()},
	)
}

// Queues returns rabbitmq-queues.
func Queues(name string, getenv func(string) string) *cobra.Command {
	return build(name, getenv, "check_if_node_is_quorum_critical", group{"Replicas", replicaCommands()})
}

// Plugins returns rabbitmq-plugins.
func Plugins(name string, getenv func(string) string) *cobra.Command {
	return build(name, getenv, "enable rabbitmq_mqtt", group{"Plugins", slices.Concat(switchCommands(), pluginCommands())})
}

func build(name string, getenv func(string) string, example string, groups ...group) *cobra.Command {
	root := &cobra.Command{
		Example: "  " + name + " " + example, Version: version.RabbitMQ,
		Args: cobra.ArbitraryArgs, RunE: unknownCommand,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}, // they are those of a command that is not here
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		if strings.Contains(c.Use, "password") { // the error would quote it
			return misuse(c, "unknown or incomplete flag; put -- before a password that starts with a dash")
		}
		return misuse(c, err.Error())
	})
	s := &settings{}
	s.target.Getenv = getenv
	s.addFlags(root)
	for _, g := range append(groups, group{"Help", []command{versionCommand()}}) {
		if g.title != "" {
			root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		}
		for _, row := range g.commands {
			c := row.cobra(name, s)
			c.GroupID, c.Hidden = g.title, g.title == ""
			root.AddCommand(c)
		}
	}
	root.SetHelpCommandGroupID("Help")
	root.SetCompletionCommandGroupID("Help")
	return root
}

func versionCommand() command {
	return command{usage: "version", help: "Print the RabbitMQ version that this tool answers as",
		run: func(c *call) error { return c.value(version.RabbitMQ) }}
}

func (row command) cobra(tool string, s *settings) *cobra.Command {
	c := &cobra.Command{Use: row.usage, Short: row.help, Args: row.checkCount}
	c.RunE = func(c *cobra.Command, args []string) error { return s.execute(c, row, args) }
	c.Example = strings.TrimRight(fmt.Sprintf("  %s %s %s", tool, c.Name(), row.example), " ")
	if len(row.words) > 0 {
		c.Long = row.help + ".\n\nOne or more of: " + strings.Join(row.words, ", ")
	}
	if !strings.Contains(row.usage, "file>") {
		c.ValidArgsFunction = cobra.FixedCompletions(row.words, cobra.ShellCompDirectiveNoFileComp)
	}
	for _, o := range row.options {
		o.declare(c.Flags())
	}
	return c
}

func (o option) declare(flags *pflag.FlagSet) {
	if strings.Contains(o.help, "`") {
		flags.StringP(o.name, o.short, o.initial, o.help)
	} else {
		flags.BoolP(o.name, o.short, false, o.help)
	}
}

func (row command) checkCount(c *cobra.Command, args []string) error {
	least, most := strings.Count(row.usage, " <"), strings.Count(row.usage, "<")
	if strings.Contains(row.usage, "...") {
		most = math.MaxInt
	}
	switch {
	case len(args) < least:
		return misuse(c, "not enough arguments")
	case len(args) > most:
		return misuse(c, "too many arguments")
	}
	return nil
}

func misuse(c *cobra.Command, problem string) error {
	return exit.Usage.Errorf("%s. Usage: %s", problem, c.UseLine())
}

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		root.PrintErrln(root.UsageString())
		return exit.Usage.Errorf("no command was given")
	}
	if why := whyAbsent(args[0]); why != "" {
		return exit.Unavailable.Errorf("%s is not supported: %s", args[0], why)
	}
	var names []string
	for _, c := range root.Commands() {
		names = append(names, c.Name())
	}
	if nearest, ok := spelling.Nearest(args[0], names); ok {
		return exit.Usage.Errorf("Command '%s' not found. Did you mean '%s'?", args[0], nearest)
	}
	return exit.Usage.Errorf("Command '%s' not found. `%s help` lists the commands.", args[0], root.CommandPath())
}
