package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/cluster"
)

const clusterTimeLimit = time.Minute

func clusterCommand(p Process) *cobra.Command {
	root := &cobra.Command{
		Use: "cluster", Short: "Show a cluster, change its nodes or its leader, or recover it",
		Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	var asJSON bool
	status := online(p, &cobra.Command{
		Use: "status", Short: "Show the nodes, the leader and the lag", Args: cobra.NoArgs,
		Long: "Shows the cluster as its leader sees it, or without one as this node does.\nThe exit code is 69 if this node cannot serve clients.",
	}, func(ctx context.Context, broker *client.Client, _ string) error {
		return showCluster(ctx, broker, p.Stdout, asJSON)
	})
	status.Flags().BoolVar(&asJSON, "json", false, "print a JSON object")
	member := func(method, done string) func(context.Context, *client.Client, string) error {
		return func(ctx context.Context, broker *client.Client, node string) error {
			path, err := client.Path("/warren/cluster/nodes/{node}", func(string) string { return node })
			if err == nil {
				_, err = broker.Do(ctx, client.Request{Method: method, Path: path}, nil)
			}
			if err == nil {
				render.Linef(p.Stdout, done, node)
			}
			return err
		}
	}
	root.AddCommand(status, recoverCommand(p),
		online(p, &cobra.Command{
			Use: "add ADDRESS", Short: "Let a new node join, by its cluster.address", Example: "  warren cluster add warren-4:25672", Args: cobra.ExactArgs(1),
		}, member(http.MethodPut, "%s may join. If it is new, start it with the cluster's peers and secret, and an empty data directory.")),
		online(p, &cobra.Command{
			Use: "remove NODE", Short: "Take a node out for good, by its name or address", Example: "  warren cluster remove rabbit@warren-3", Args: cobra.ExactArgs(1),
		}, member(http.MethodDelete, "%s is removed. Take it out of cluster.peers on the other nodes.")),
		online(p, &cobra.Command{
			Use: "transfer [NODE]", Short: "Make a node the leader, or the fittest other one", Example: "  warren cluster transfer rabbit@warren-2", Args: cobra.MaximumNArgs(1),
		}, func(ctx context.Context, broker *client.Client, node string) error {
			if _, err := broker.Do(ctx, client.Request{Method: http.MethodPut, Path: "/warren/cluster/leader", Body: client.Object{"node": node}}, nil); err != nil {
				return err
			}
			render.Linef(p.Stdout, "The leadership is handed over.")
			return nil
		}),
	)
	return root
}

// online completes a command that asks any running node. It has one argument or none.
func online(p Process, c *cobra.Command, run func(ctx context.Context, broker *client.Client, arg string) error) *cobra.Command {
	target := client.Target{Getenv: p.Getenv}
	target.AddFlags(c.Flags())
	c.RunE = func(c *cobra.Command, args []string) error {
		broker, err := target.Open()
		if err != nil {
			return err
		}
		defer broker.Close()
		ctx, cancel := context.WithTimeout(c.Context(), clusterTimeLimit)
		defer cancel()
		if err := run(ctx, broker, strings.Join(args, "")); err != nil {
			return exit.Of(err, exit.Unavailable).Errorf("%w", err)
		}
		return nil
	}
	return c
}

func showCluster(ctx context.Context, broker *client.Client, out io.Writer, asJSON bool) error {
	var v admin.ClusterView
	err := broker.Get(ctx, "/warren/cluster", &v)
	switch {
	case err != nil:
	case asJSON:
		err = render.JSON(out, v, "  ")
	case v.Self == "":
		render.Linef(out, "This is a single broker. To make it the first node of a cluster, set cluster.address and a secret.")
	default:
		err = printCluster(out, &v)
	}
	if err == nil && v.Problem != "" {
		return fmt.Errorf("this node serves no clients: %s", v.Problem)
	}
	return err
}

func printCluster(out io.Writer, v *admin.ClusterView) error {
	t := render.Table{Columns: []string{"NODE", "ADDRESS", "ROLE", "STATE", "LAG", "CONNECTIONS", "VERSION"}}
	for _, m := range v.Nodes {
		lag, connections := "-", "-"
		if v.Leader != "" && m.Role != cluster.Invited { // only a leader knows these
			lag, connections = fmt.Sprint(m.LagEntries), fmt.Sprint(m.Connections)
		}
		var row []render.Cell
		for _, text := range []string{m.Name, m.Address, string(m.Role), stateOf(&m), lag, connections, m.ProductVersion} {
			row = append(row, render.Plain(text))
		}
		t.Rows = append(t.Rows, row)
	}
	if err := t.Print(out, render.Aligned); err != nil || v.Problem != "" {
		return err
	}
	fmt.Fprintln(out)
	render.Linef(out, "%s is in term %d, has committed entry %d, and can lose %s.", v.Name, v.Term, v.Commit, count(max(v.SpareVoters, 0), "more node"))
	return nil
}

func stateOf(m *admin.Member) string {
	switch {
	case m.Role == cluster.Invited:
		return "awaited"
	case !m.Reachable:
		return "down"
	case m.SnapshotBytes > 0:
		return fmt.Sprintf("snapshot %d%%", 100*m.SnapshotSent/m.SnapshotBytes)
	case len(m.Alarms) > 0:
		return strings.Join(m.Alarms, " and ") + " alarm"
	}
	return "up"
}
