// Package bench is `warren bench`, which loads AMQP 0-9-1 brokers and compares
// them. No password reaches its output.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/load"
)

const (
	urlsVariable   = "WARREN_BENCH_URLS"
	comparedRounds = 3
)

type options struct {
	shapes   shapeFlags
	tls      client.Target
	rounds   int
	patience time.Duration
	json     bool
	list     bool
}

// Command returns the command.
func Command(getenv func(string) string) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "bench [NAME=]URL...",
		Short: "Measure the throughput and latency of AMQP 0-9-1 brokers",
		Long: "Publishes and consumes through queues of its own, checks every message, and removes the queues.\n" +
			"Several URLs take turns and are shown side by side. Without any, it takes those in $" + urlsVariable + ".\n" +
			"The exit code is 1 if a message was lost, doubled, reordered, damaged or refused.",
		Example: "  warren bench amqp://localhost\n" +
			"  warren bench --rate 5000 --size 256 --consumers 4 --duration 1m amqps://app:secret@broker/vhost\n" +
			"  warren bench --shape quorum-1KB,latency-10k warren=amqp://localhost rabbitmq=amqp://localhost:5673",
		RunE: func(c *cobra.Command, urls []string) error {
			if o.list {
				return listShapes(c.OutOrStdout())
			}
			if len(urls) == 0 {
				urls = strings.Fields(getenv(urlsVariable))
			}
			return o.run(c.Context(), urls, c.OutOrStdout(), c.ErrOrStderr())
		},
	}
	c.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return exit.Usage.Errorf("%w; see `%s --help`", withoutLogins(err), c.CommandPath())
	})
	flags := c.Flags()
	flags.SortFlags = false
	flags.BoolVar(&o.list, "list", false, "list the named shapes")
	o.shapes.add(flags)
	flags.IntVar(&o.rounds, "rounds", 0, fmt.Sprintf("runs for each broker, of which the median rate is shown (default 1, or %d for several URLs)", comparedRounds))
	flags.DurationVar(&o.patience, "timeout", load.DefaultPatience, "how long a broker may stand still, after which what it owes is lost")
	flags.BoolVar(&o.json, "json", false, "print the results as JSON")
	flags.StringVar(&o.tls.CAFile, "tls-ca-cert-file", "", "PEM `file` of the authorities to trust for amqps (default the system's)")
	flags.StringVar(&o.tls.CertFile, "tls-cert-file", "", "PEM `file` of a client certificate")
	flags.StringVar(&o.tls.KeyFile, "tls-key-file", "", "PEM `file` of that certificate's key")
	return c
}

var login = regexp.MustCompile(`(?s)://.*@`)

// withoutLogins is for errors that quote a URL which was typed where a flag's value belongs.
func withoutLogins(err error) error {
	return errors.New(login.ReplaceAllString(err.Error(), "://...@"))
}

func (o *options) run(ctx context.Context, urls []string, out, progress io.Writer) error {
	shapes, err := o.shapes.chosen()
	if err != nil {
		return exit.Usage.Errorf("%w", withoutLogins(err))
	}
	if o.rounds < 0 || o.patience <= 0 {
		return exit.Usage.Errorf("--rounds and --timeout must be above 0")
	}
	targets, err := o.targets(urls)
	if err != nil {
		return exit.Usage.Errorf("%w", err)
	}
	if o.rounds == 0 {
		if o.rounds = 1; len(targets) > 1 {
			o.rounds = comparedRounds
		}
	}
	for i := range targets {
		if err := targets[i].greet(ctx); err != nil {
			return exit.Unavailable.Errorf("%s: %w", targets[i].name, err)
		}
	}

	all := report{Shapes: []comparison{}}
	for _, shape := range shapes {
		var c comparison
		if c, err = o.compare(ctx, shape, targets, progress); err != nil {
			break
		}
		if all.Shapes = append(all.Shapes, c); !o.json {
			if err := c.print(out, len(all.Shapes) > 1); err != nil {
				return err
			}
		}
	}
	err = errors.Join(all.verdict(), err)
	if all.Passed = err == nil; o.json {
		err = errors.Join(err, render.JSON(out, all, "  "))
	}
	return err
}

// compare gives each broker a turn in every round, so that none gets all of a quiet moment.
func (o *options) compare(ctx context.Context, shape load.Named, targets []target, progress io.Writer) (comparison, error) {
	results := make([][]load.Result, len(targets))
	for round := range o.rounds {
		for i, t := range targets {
			title := shape.Name + " on " + t.name
			bar := newProgress(progress, fmt.Sprintf("%d/%d %s", round+1, o.rounds, title), shape.Shape)
			result, err := load.Run(ctx, t.Broker, shape.Shape, bar.show)
			if bar.clear(); err != nil {
				return comparison{}, exit.Unavailable.Errorf("%s: %w", title, err)
			}
			results[i] = append(results[i], result)
		}
	}
	c := comparison{Name: shape.Name, Shape: describe(shape.Shape)}
	for i, t := range targets {
		c.Brokers = append(c.Brokers, summarise(t, results[i]))
	}
	return c, nil
}
