// Package migrate is `warren migrate`, which copies a running RabbitMQ's
// definitions and then moves its messages. A message is acknowledged there only
// after Warren has stored it, so whenever the command ends, each is in at least one place.
package migrate

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

// The values of --only.
const (
	onlyDefinitions = "definitions"
	onlyMessages    = "messages"
)

type options struct {
	target                client.Target
	from                  origin
	vhosts                []string
	queues, only          string
	dryRun, withConsumers bool
}

// Command returns the command.
func Command(getenv func(string) string) *cobra.Command {
	o := options{target: client.Target{Getenv: getenv}, from: origin{Target: client.Target{Getenv: getenv}}}
	c := &cobra.Command{
		Use:   "migrate --from URL",
		Short: "Copy a running RabbitMQ's definitions and move its messages here",
		Long: "Copies users, vhosts, policies, exchanges, queues and bindings, then moves the messages in order.\n" +
			"Each leaves RabbitMQ only once it is stored here, so the command can be interrupted and run again.\n" +
			"The exit code is 0 only if no message was left behind.",
		Example: "  warren migrate --from http://admin@rabbit:15672 --from-password-file secret.txt --dry-run\n" +
			"  WARREN_FROM=https://admin:secret@rabbit:15671 warren migrate",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // not quoted, since it is likely to be a URL with a password
				return exit.Usage.Errorf("migrate takes no argument; give the URL after --from")
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error {
			if err := o.run(c.Context(), c.InOrStdin(), c.OutOrStdout(), c.ErrOrStderr()); err != nil {
				return exit.Of(err, exit.Unavailable).Errorf("%w", err)
			}
			return nil
		},
	}
	flags := c.Flags()
	o.target.AddFlags(flags)
	o.from.addFlags(flags)
	flags.BoolVar(&o.dryRun, "dry-run", false, "say what would be copied and what Warren does not support, and change nothing")
	flags.StringArrayVar(&o.vhosts, "vhost", nil, "take only the vhost of this `name`; may be repeated")
	flags.StringVar(&o.queues, "queues", "", "move the messages only of queues that match this regular `expression`")
	flags.StringVar(&o.only, "only", "", "do one `step`: definitions or messages")
	flags.BoolVar(&o.withConsumers, "with-consumers", false, "also take from queues that have consumers there, in competition with them")
	return c
}

func (o *options) run(ctx context.Context, stdin io.Reader, out, progress io.Writer) error {
	if o.only != "" && o.only != onlyDefinitions && o.only != onlyMessages {
		return exit.Usage.Errorf("--only takes %s or %s", onlyDefinitions, onlyMessages)
	}
	wanted, err := regexp.Compile(o.queues)
	if err != nil {
		return exit.Usage.Errorf("--queues: %w", err)
	}
	from, err := o.from.open(stdin)
	if err != nil {
		return err
	}
	defer from.close()
	to, err := o.target.Open()
	if err != nil {
		return err
	}
	defer to.Close()

	p, err := makePlan(ctx, from, to, o.vhosts)
	if err != nil {
		return err
	}
	p.print(out)
	if o.only != onlyMessages {
		if err := o.copyDefinitions(ctx, to, p, out); err != nil {
			return err
		}
	}
	if o.only == onlyDefinitions {
		return nil
	}
	m := migration{options: o, from: from, to: to, out: out, progress: progress}
	return m.run(ctx, p.queuesMatching(wanted))
}

func (o *options) copyDefinitions(ctx context.Context, to *client.Client, p *plan, out io.Writer) error {
	if o.dryRun {
		render.Linef(out, "Would copy %s.", p.summary())
		return nil
	}
	if _, err := to.Do(ctx, client.Request{Method: http.MethodPost, Path: "/definitions", Body: p.definitions}, nil); err != nil {
		return fmt.Errorf("cannot import the definitions into Warren: %w", err)
	}
	render.Linef(out, "Copied %s.", p.summary())
	return nil
}
