package repair

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

type editBody struct {
	Set   map[string]json.RawMessage `json:"set"`
	Unset []string                   `json:"unset"`
}

func (t *tool) edit() *cobra.Command {
	e, dryRun := editBody{Set: map[string]json.RawMessage{}}, false
	cmd := t.command("edit QUEUE", "Change a queue's arguments and keep its messages", "edit orders --set x-max-length=100000 --unset x-message-ttl --dry-run",
		func(c *call) error { return c.edit(e, dryRun) })
	flags := cmd.Flags()
	flags.Func("set", "set an argument, as `name=value`; a value that is not JSON is a string", func(pair string) (err error) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return errors.New("the form is name=value")
		}
		if e.Set[name] = json.RawMessage(value); !json.Valid(e.Set[name]) {
			e.Set[name], err = json.Marshal(value)
		}
		return err
	})
	flags.StringArrayVar(&e.Unset, "unset", nil, "remove the argument of this `name`")
	flags.BoolVar(&dryRun, "dry-run", false, "only say what would change, and how many messages would go")
	t.addYesFlag(cmd)
	return cmd
}

func (c *call) edit(e editBody, dryRun bool) error {
	if len(e.Set) == 0 && len(e.Unset) == 0 {
		return exit.Usage.Errorf("say what to change with --set or --unset; `warren queue settings` shows what holds now")
	}
	var p admin.Preview
	if _, err := c.broker.Do(c.ctx, client.Request{Method: http.MethodPost, Path: "/warren/dry-run" + c.path + "/edit", Body: e}, &p); err != nil {
		return err
	}
	if dryRun {
		PrintDryRun(c.out, p)
		return nil
	}
	printPreview(c.out, p)
	if c.mayAsk() && slices.ContainsFunc(p.Queues, loses) {
		if err := c.ask("Go ahead?"); err != nil {
			return err
		}
	}
	err := c.post("edit", e, nil)
	if err == nil {
		render.Linef(c.out, "Edited queue '%s'.", c.args[0])
	}
	return err
}

// PrintDryRun says what a change that was not made would do.
func PrintDryRun(w io.Writer, p admin.Preview) {
	printPreview(w, p)
	lost := 0
	for _, q := range p.Queues {
		lost += q.Loss.Messages
	}
	render.Linef(w, "Dry run: %d of the queues would change, and %s would go. Nothing was changed.", len(p.Queues), messages(lost))
}

// PrintLosses says what a change does to the queues that it takes messages from.
func PrintLosses(w io.Writer, p admin.Preview) {
	printPreview(w, admin.Preview{Queues: slices.DeleteFunc(slices.Clone(p.Queues), func(q admin.QueueChange) bool { return !loses(q) })})
}

func loses(q admin.QueueChange) bool { return q.Loss.Messages > 0 || q.MayExpire }

func printPreview(w io.Writer, p admin.Preview) {
	for _, q := range p.Queues {
		render.Linef(w, "Queue '%s':", q.Name)
		for _, s := range q.Settings {
			render.Linef(w, "  %s: %s -> %s (%s)", s.After.Name, value(s.Before), value(s.After), source(s.After))
		}
		if l := q.Loss; l.Messages > 0 {
			render.Linef(w, "  loses %d of its %d ready messages: %s; %s", l.Messages, q.Ready,
				tally([]int{l.ByTTL, l.ByLength, l.ByBytes}, "by TTL", "by length", "by bytes"),
				tally([]int{l.Dropped, l.DeadLettered, l.Parked}, "dropped", "dead-lettered", "parked"))
		}
		if q.MayExpire {
			render.Linef(w, "  has no consumer, so x-expires deletes it with all its messages unless it is used in time")
		}
	}
	for _, warning := range p.Warnings {
		render.Linef(w, "Warning: %s", warning)
	}
}

func tally(counts []int, names ...string) string {
	var parts []string
	for i, n := range counts {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", names[i]))
		}
	}
	return strings.Join(parts, ", ")
}

func value(s admin.EffectiveSetting) string {
	if string(s.Value) == "null" {
		return "none"
	}
	return render.Compact(s.Value)
}

func source(s admin.EffectiveSetting) string {
	if s.Policy == "" {
		return string(s.Source)
	}
	return fmt.Sprintf("%s '%s'", strings.ReplaceAll(string(s.Source), "_", " "), s.Policy)
}

func (t *tool) settings() *cobra.Command {
	return t.command("settings QUEUE", "Show the settings in effect, and where each comes from", "settings orders", func(c *call) error {
		var settings []admin.EffectiveSetting
		err := c.broker.Get(c.ctx, "/warren"+c.path+"/settings", &settings)
		if client.Refused(err, http.StatusNotFound) {
			return exit.Data.Errorf("no queue '%s' in vhost '%s'", c.args[0], c.vhost)
		} else if err != nil {
			return err
		}
		table := render.Table{Columns: []string{"setting", "value", "source"}}
		for _, s := range settings {
			table.Rows = append(table.Rows, row(s.Name, value(s), source(s)))
		}
		return table.Print(c.out, render.Aligned)
	})
}
