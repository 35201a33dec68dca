package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

const (
	defaultTimeoutSeconds = 60
	// noTimeout is for work that grows with its input.
	noTimeout = -1
	// maxTimeoutSeconds is a year: any longer is for ever.
	maxTimeoutSeconds = 365 * 24 * 3600
)

// formats are the values of --formatter.
var formats = map[string]render.Format{
	"table": render.Tabs, "pretty_table": render.Boxes, "csv": render.CSV, "json": render.JSONRows,
}

// settings are the flags that every command takes.
type settings struct {
	target                  client.Target
	node, vhost, formatter  string
	timeoutSeconds          float64
	quiet, silent, headless bool
	offline, online         bool
}

func (s *settings) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	s.target.AddFlags(flags)
	flags.StringVarP(&s.node, "node", "n", "", "act only if the broker has this node `name`")
	flags.StringVarP(&s.vhost, "vhost", "p", "/", "virtual host `name`")
	flags.StringVar(&s.formatter, "formatter", "table", "output `format`: table, pretty_table, csv or json")
	flags.Float64VarP(&s.timeoutSeconds, "timeout", "t", 0, "`seconds` to wait, or infinity (default 60 for most commands)")
	flags.BoolVarP(&s.quiet, "quiet", "q", false, "leave out the banner")
	flags.BoolVarP(&s.silent, "silent", "s", false, "leave out the banner and the table's header")
	flags.BoolVar(&s.headless, "no-table-headers", false, "leave out the table's header")
	flags.BoolVar(&s.offline, "offline", false, "plugins: only edit the file; list_queues: only queues that are down")
	flags.BoolVar(&s.online, "online", false, "plugins: fail unless the broker is running")
	// These have no bearing on a broker that is not reached through Erlang, or ask for the default.
	for _, o := range []option{{name: "longnames", short: "l"}, {name: "erlang-cookie", help: "`cookie`"}, {name: "table-headers"}, {name: "local"}} {
		o.declare(flags)
		_ = flags.MarkHidden(o.name)
	}
	_ = root.RegisterFlagCompletionFunc("formatter",
		cobra.FixedCompletions(slices.Sorted(maps.Keys(formats)), cobra.ShellCompDirectiveNoFileComp))
}

// A call is one run of a command.
type call struct {
	*settings
	ctx    context.Context
	cmd    *cobra.Command
	args   []string
	broker *client.Client

	nodeName string // once it is known
}

func (s *settings) execute(cmd *cobra.Command, row command, args []string) (err error) {
	if formats[s.formatter] == nil {
		return misuse(cmd, "there is no formatter '"+s.formatter+"'; use table, pretty_table, csv or json")
	}
	c := &call{settings: s, ctx: cmd.Context(), cmd: cmd, args: args}
	s.timeoutSeconds = cmp.Or(s.timeoutSeconds, row.timeoutSeconds, defaultTimeoutSeconds)
	if s.timeoutSeconds > 0 && s.timeoutSeconds < maxTimeoutSeconds {
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeout(c.ctx, time.Duration(s.timeoutSeconds*float64(time.Second)))
		defer cancel()
	}
	if c.broker, err = s.target.Open(); err != nil {
		return err
	}
	defer c.broker.Close()
	if err = c.checkNode(); err == nil {
		c.banner(row.banner)
		err = c.blame(row.run(c), row.needs)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(c.ctx.Err(), context.DeadlineExceeded):
		return exit.Timeout.Errorf("%s timed out after %v seconds: %w", cmd.Name(), s.timeoutSeconds, err)
	case client.Refused(err, http.StatusUnauthorized, http.StatusForbidden):
		return exit.Denied.Errorf("%w", err)
	}
	return exit.Of(err, exit.Unavailable).Errorf("%w", err)
}

// checkNode keeps a command that is meant for another node from acting on this one.
// If no broker runs, it is for the command to say so, to wait, or to do without.
func (c *call) checkNode() error {
	if c.node == "" {
		return nil
	}
	if err := c.identify(); client.IsUnreachable(err) && isLocal(c.node) {
		return nil
	} else if err != nil {
		return err
	}
	if !sameNode(c.node, c.nodeName) {
		return exit.Unavailable.Errorf("the broker here is node '%s', not '%s'; reach another with --data or --url", c.nodeName, c.node)
	}
	return nil
}

// sameNode lets "rabbit", RabbitMQ's default, stand for this machine's node whatever its name.
func sameNode(asked, actual string) bool {
	name, _, _ := strings.Cut(asked, "@")
	return asked == actual || isLocal(asked) && (name == "rabbit" || strings.HasPrefix(actual, name+"@"))
}

func isLocal(node string) bool {
	_, host, _ := strings.Cut(node, "@")
	machine, _ := os.Hostname()
	short, _, _ := strings.Cut(machine, ".")
	return slices.Contains([]string{"", "localhost", "127.0.0.1", machine, short}, host)
}

// identify asks the broker for its node name, which also shows that it is running.
func (c *call) identify() error {
	if c.nodeName != "" {
		return nil
	}
	_, err := c.presence()
	return err
}

// presence asks the node itself, so that the answer does not wait for a cluster's leader.
func (c *call) presence() (p admin.Presence, err error) {
	if err = c.broker.Get(c.ctx, "/warren/node", &p); client.Refused(err, http.StatusNotFound) { // an older release
		err = c.broker.Get(c.ctx, "/overview?columns=node", &p)
	}
	c.nodeName = p.Node
	return p, err
}

func outOfService(p admin.Presence) error {
	return fmt.Errorf("node %s serves no clients: %s; `warren cluster status` shows the nodes", p.Node, p.Problem)
}

// lookup gives a template its values.
func (c *call) lookup(key string) string {
	if position, err := strconv.Atoi(key); err == nil {
		return c.arg(position)
	}
	if key == "node" {
		_ = c.identify() // the command will meet the same error
		return cmp.Or(c.nodeName, c.node, "(not running)")
	}
	return c.cmd.Flags().Lookup(key).Value.String()
}

// arg returns an argument, counting from 1, or "" if it was left out.
func (c *call) arg(position int) string {
	if position > len(c.args) {
		return ""
	}
	return c.args[position-1]
}

func (c *call) isOn(flag string) bool { return c.lookup(flag) == "true" }

func (c *call) expand(template string) string { return client.Expand(template, c.lookup) }

// do makes a request whose path is a template.
func (c *call) do(r client.Request, result any) (_ http.Header, err error) {
	if r.Path, err = client.Path(r.Path, c.lookup); err != nil {
		return nil, err
	}
	return c.broker.Do(c.ctx, r, result)
}

func (c *call) get(path string, result any) error {
	_, err := c.do(client.Request{Method: http.MethodGet, Path: path}, result)
	return err
}

func (c *call) send(method, path string, body any) error {
	_, err := c.do(client.Request{Method: method, Path: path, Body: body}, nil)
	return err
}

func (c *call) put(path string, body client.Object) error { return c.send(http.MethodPut, path, body) }

// create is put for a name that must be new, and reports whether it was taken.
func (c *call) create(path string, body client.Object) (taken bool, err error) {
	_, err = c.do(client.Request{Method: http.MethodPut, Path: path, Body: body, Header: http.Header{"If-None-Match": {"*"}}}, nil)
	if client.Refused(err, http.StatusPreconditionFailed) {
		return true, nil
	}
	return false, err
}

// remove returns a command that deletes what is at a path.
func remove(path string) func(*call) error {
	return func(c *call) error { return c.send(http.MethodDelete, path, nil) }
}

// clear deletes what is at a path if it is there. What it belongs to must exist.
func (c *call) clear(path string, owners ...need) error {
	if err := c.send(http.MethodDelete, path, nil); !client.Refused(err, http.StatusNotFound) {
		return err
	}
	return c.firstMissing(owners)
}

// A need is an object that a command cannot do without.
type need struct {
	path, missing string // templates
	code          exit.Code
}

func needVHost(name string, code exit.Code) need {
	return need{"/vhosts/" + name, "Virtual host '" + name + "' does not exist", code}
}

func needUser(name string) need {
	return need{"/users/" + name, `User "` + name + `" does not exist`, exit.NoUser}
}

// blame replaces a refusal with its cause, if that is a missing object.
func (c *call) blame(err error, needs []need) error {
	if client.Refused(err, http.StatusBadRequest, http.StatusNotFound) {
		return cmp.Or(c.firstMissing(needs), err)
	}
	return err
}

func (c *call) firstMissing(needs []need) error {
	for _, n := range needs {
		if client.Refused(c.get(n.path, nil), http.StatusNotFound) {
			return n.code.Errorf("%s", c.expand(n.missing))
		}
	}
	return nil
}
