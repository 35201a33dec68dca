// Package cli is the command line: it turns arguments into calls, and results
// into text and exit codes.
package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/cli/bench"
	"github.com/warren/warren/internal/cli/ctl"
	"github.com/warren/warren/internal/cli/doctor"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/migrate"
	"github.com/warren/warren/internal/cli/rabbitmqadmin"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/cli/repair"
	"github.com/warren/warren/internal/version"
)

// Process is what a command has of its surroundings.
type Process struct {
	Args           []string // with the program's name first
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A tool stands in for one of RabbitMQ's, as `warren WORD` or through a link.
// Each is a program of its own, built only when it is the one to run.
type tool struct {
	word, link, help string
	// build is told the name that the tool was called by.
	build func(name string, getenv func(string) string) *cobra.Command
}

var tools = []tool{
	{"ctl", "rabbitmqctl", "Manage users, vhosts, policies, queues and the node", ctl.Control},
	{"plugins", "rabbitmq-plugins", "Switch the management, MQTT and Prometheus listeners", ctl.Plugins},
	{"diagnostics", "rabbitmq-diagnostics", "Run health checks and inspect the node", ctl.Diagnostics},
	{"queues", "rabbitmq-queues", "Run the checks of replicated queues", ctl.Queues},
	{"admin", "rabbitmqadmin", "Declare, list, publish and get through the HTTP API", rabbitmqadmin.Command},
}

// Run runs a command until it is done or ctx ends, and returns its exit code.
func Run(ctx context.Context, p Process) int {
	root, args := choose(p)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	render.Linef(p.Stderr, "%s %s", root.ErrPrefix(), strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
	return int(exit.Of(err, exit.Failure))
}

// choose returns the program that the process was started as, and its arguments.
func choose(p Process) (*cobra.Command, []string) {
	name, args := strings.TrimSuffix(filepath.Base(p.Args[0]), ".exe"), p.Args[1:]
	if name == "rabbitmq-server" {
		return serverCommand(p), args
	}
	for _, t := range tools {
		if name == t.link {
			return t.command(name, p), args
		}
	}
	word := 0 // where a tool's word would be
	switch {
	case len(args) > 1 && args[0] == "help", len(args) > 2 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd):
		word = 1
	case len(args) > 0 && args[0] == "enable": // as guides have it
		args = slices.Concat([]string{"plugins"}, args)
	}
	for _, t := range tools {
		if len(args) > word && args[word] == t.word {
			return t.command("warren "+t.word, p), slices.Concat(args[:word], args[word+1:])
		}
	}
	return warrenCommand(p), args
}

func (t tool) command(name string, p Process) *cobra.Command {
	c := t.build(name, p.Getenv)
	c.Use, c.Short = t.link, t.help
	c.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
	return c
}

func warrenCommand(p Process) *cobra.Command {
	root := serveCommand(p)
	root.Use, root.Version = "warren", version.Warren()
	root.Short = "Warren is a message broker that takes RabbitMQ's place."
	root.Long = root.Short + "\nWithout a command it runs the broker, as `warren serve` does."
	root.Args = nil // so that a mistyped command gets a suggestion
	root.SetErrPrefix("warren:")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	root.AddCommand(serveCommand(p), checkCommand(p), backupCommand(p), clusterCommand(p))
	root.AddCommand(doctor.Command(p.Getenv), migrate.Command(p.Getenv), repair.Command(p.Getenv, newProgress))
	root.AddCommand(bench.Command(p.Getenv))
	for _, t := range tools {
		root.AddCommand(&cobra.Command{
			Use: t.word, Short: t.help + " (" + t.link + ")", DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error {
				return exit.Usage.Errorf("options go after the tool's name, as in `warren %s --data DIRECTORY ...`", t.word)
			},
		})
	}
	return root
}

// serverCommand is `warren serve` under the name rabbitmq-server.
func serverCommand(p Process) *cobra.Command {
	c := serveCommand(p)
	c.Use = "rabbitmq-server"
	c.SetErrPrefix("warren:")
	c.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if slices.Contains(p.Args, "-detached") {
			return exit.Usage.Errorf("Warren does not detach itself; use its service, or `rabbitmq-server & rabbitmqctl await_startup`")
		}
		return exit.Usage.Errorf("%w; see `rabbitmq-server --help`", err)
	})
	return c
}
