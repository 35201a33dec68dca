package bench

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/load"
)

const (
	defaultShape    = "durable-1KB"
	defaultDuration = 10 * time.Second
	defaultWarmUp   = time.Second
)

// shapeFlags choose named shapes, and change them.
type shapeFlags struct {
	names []string
	given *pflag.FlagSet
}

// fields returns the flags of a shape's fields, with its values for their defaults.
func fields(s *load.Shape) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	number := func(field *int, name, help string) { flags.IntVar(field, name, *field, help) }
	span := func(field *time.Duration, name, help string) { flags.DurationVar(field, name, *field, help) }
	number(&s.Publishers, "publishers", "publishers, each with its own connection")
	number(&s.Consumers, "consumers", "consumers, each with its own connection; every queue gets at least one")
	number(&s.Queues, "queues", "queues")
	number(&s.Size, "size", "`bytes` in a body, from 16")
	number(&s.Headers, "headers", "headers on each message")
	flags.BoolVar(&s.Persistent, "persistent", s.Persistent, "send persistent messages; --persistent=false sends transient ones")
	number(&s.Rate, "rate", "messages a second from all publishers together; 0 is as many as the broker takes")
	number(&s.Confirms, "confirms", "most unconfirmed messages of a publisher; 0 turns confirms off")
	number(&s.Prefetch, "prefetch", "most unacknowledged messages of a consumer; 0 turns acknowledgements off")
	span(&s.Work, "work", "time that a consumer spends on each message, until publishing ends")
	number(&s.InFlight, "in-flight", "deliveries that may be owed before publishers wait (default 20000, or 32 MiB)")
	flags.StringVar(&s.Exchange, "exchange", s.Exchange, "`type` of exchange to publish through: fanout or topic")
	number(&s.Bindings, "bindings", "bindings of a topic exchange")
	flags.StringVar(&s.QueueType, "queue-type", s.QueueType, "`type` of the queues: classic or quorum")
	flags.BoolVar(&s.Backlog, "backlog", s.Backlog, "start the consumers only when publishing has ended")
	span(&s.Duration, "duration", "how long to measure")
	span(&s.WarmUp, "warm-up", "how long to run before that")
	number(&s.Messages, "messages", "send so many and measure them all, in place of a duration")
	return flags
}

func (f *shapeFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.names, "shape", []string{defaultShape}, "`names` of the shapes to run, or all; the flags below change them")
	f.given = fields(&load.Shape{Duration: defaultDuration, WarmUp: defaultWarmUp})
	flags.AddFlagSet(f.given)
}

func (f *shapeFlags) chosen() (shapes []load.Named, err error) {
	if f.given.Changed("duration") && f.given.Changed("messages") {
		return nil, errors.New("give --duration or --messages, not both")
	}
	standard := load.Standard()
	for _, name := range f.names {
		name = strings.TrimSpace(name)
		if at := slices.IndexFunc(standard, func(s load.Named) bool { return strings.EqualFold(s.Name, name) }); at >= 0 {
			shapes = append(shapes, standard[at])
		} else if name == "all" {
			shapes = append(shapes, standard...)
		} else {
			return nil, fmt.Errorf("there is no shape called %q; --list shows them", name)
		}
	}
	if len(shapes) == 0 {
		return nil, errors.New("--shape needs a name; --list shows them")
	}
	for i := range shapes {
		if err := f.change(&shapes[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", shapes[i].Name, err)
		}
	}
	return shapes, nil
}

// change applies the flags that were given. A shape that differs in more than its length no longer has the bare name.
func (f *shapeFlags) change(s *load.Named) (err error) {
	if s.Duration, s.WarmUp = defaultDuration, defaultWarmUp; f.given.Changed("duration") {
		s.Messages = 0
	}
	own, changed := fields(&s.Shape), false
	f.given.VisitAll(func(flag *pflag.Flag) {
		if value := flag.Value.String(); flag.Changed && err == nil {
			changed = changed || value != own.Lookup(flag.Name).DefValue && !slices.Contains([]string{"duration", "warm-up", "messages"}, flag.Name)
			err = own.Set(flag.Name, value)
		}
	})
	if changed {
		s.Name += " (changed)"
	}
	if err != nil {
		return err
	}
	return s.Validate()
}

func listShapes(out io.Writer) error {
	table := render.Table{Headless: true, Columns: []string{"name", "about"}}
	for _, s := range load.Standard() {
		table.Rows = append(table.Rows, []render.Cell{render.Plain(s.Name), render.Plain(s.About)})
	}
	return table.Print(out, render.Aligned)
}
