package repair

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

type wording struct{ use, help, example, past string }

var wordings = map[admin.Action]wording{
	admin.Replay: {"replay QUEUE", "Send dead letters back to where they died, and parked or delayed messages on", "replay orders.dead --reason rejected", "Replayed"},
	admin.Move:   {"move QUEUE DESTINATION", "Move messages to the end of another queue", "move orders orders.held --routing-key eu.refund", "Moved"},
	admin.Delete: {"delete QUEUE", "Delete messages; the queue stays", "delete orders --status parked", "Deleted"},
}

func (t *tool) repair(action admin.Action) *cobra.Command {
	var r admin.RepairRequest
	w := wordings[action]
	cmd := t.command(w.use, w.help, w.example, func(c *call) error { return c.repair(action, r) })
	t.addSelector(cmd, &r.Filter)
	flags := cmd.Flags()
	flags.BoolVar(&r.All, "all", false, "every message")
	flags.IntVar(&r.Limit, "limit", 0, "only the first `number` of those that match")
	flags.BoolVar(&r.DryRun, "dry-run", false, "only count the messages that match")
	if action == admin.Delete {
		t.addYesFlag(cmd)
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case r.IsZero() != r.All:
			return exit.Usage.Errorf("say which messages to %s: either --all, or any of --id, --status, --header, --routing-key, --message-id, --body and --reason", action)
		case flags.Changed("limit") && r.Limit < 1:
			return exit.Usage.Errorf("--limit must be 1 or more")
		}
		return nil
	}
	return cmd
}

func (c *call) repair(action admin.Action, r admin.RepairRequest) error {
	if action == admin.Move {
		r.Target = c.args[1]
	}
	if r.DryRun || action == admin.Delete && c.mayAsk() {
		trial := r
		trial.DryRun = true
		found, err := c.follow(action, trial)
		if err != nil {
			return err
		}
		if r.DryRun || found.Matched == 0 {
			render.Linef(c.out, "%s to %s, and %d more held by consumers. Nothing was changed.", messages(found.Matched), action, found.Held)
			return nil
		}
		if err := c.ask(fmt.Sprintf("Delete %s from %s '%s' in vhost '%s'?", messages(found.Matched), c.kind(), c.args[0], c.vhost)); err != nil {
			return err
		}
		r.Limit = found.Matched // no more than was agreed to, whatever has arrived since
	}
	result, err := c.follow(action, r)
	if err == nil {
		render.Linef(c.out, "%s %s.", wordings[action].past, messages(result.Done))
	}
	return cmp.Or(err, leftOver(result, len(r.IDs) > 0))
}

// follow runs a repair, and returns the last that it heard of it.
func (c *call) follow(action admin.Action, r admin.RepairRequest) (admin.RepairResult, error) {
	request := c.request(string(action), r)
	request.Header = http.Header{"Accept": {"application/jsonl"}}
	response, err := c.broker.Stream(c.ctx, request)
	if err != nil && c.ctx.Err() != nil {
		return admin.RepairResult{}, stoppedEarly(0, err)
	} else if err != nil {
		return admin.RepairResult{}, err
	}
	defer response.Body.Close()
	bar := c.progress(string(action))
	defer func() { _ = bar.Clear() }()
	var last admin.RepairProgress
	for lines := json.NewDecoder(response.Body); ; {
		switch err := lines.Decode(&last); {
		case err != nil:
			return last.RepairResult, stoppedEarly(last.Done, err)
		case last.Error != "":
			return last.RepairResult, stoppedEarly(last.Done, errors.New(last.Error))
		case last.Finished:
			return last.RepairResult, nil
		}
		bar.ChangeMax(max(last.Total, last.Scanned+1))
		_ = bar.Set(last.Scanned)
	}
}

func stoppedEarly(done int, cause error) error {
	return fmt.Errorf("stopped early, after %s or more; what is done stays done: %w", messages(done), cause)
}

// leftOver is an error if any chosen message is still there, or one that was named is not.
func leftOver(r admin.RepairResult, named bool) error {
	var parts []string
	note := func(n int, why string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", messages(n), why))
		}
	}
	note(r.Held, "held by a consumer (see `warren queue release`)")
	note(r.NoTarget, "with no queue to go back to (see `warren queue move`)")
	note(r.Refused, "for which the destination is full")
	if named {
		note(r.Gone, "not found")
	}
	if len(parts) == 0 {
		return nil
	}
	return errors.New("passed over " + strings.Join(parts, "; "))
}

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", n)
}

func (t *tool) release() *cobra.Command {
	var h admin.Holder
	cmd := t.command("release QUEUE", "Requeue what stuck consumers hold, and cancel them", "release orders --consumer worker-3", func(c *call) error {
		if h.All == (h.Tag != "" || h.Connection != "") {
			return exit.Usage.Errorf("say whose messages to release: either --all, or --consumer or --connection, as `warren ctl list_consumers` shows them")
		}
		var answer struct{ Released int }
		err := c.post("release", h, &answer)
		if err == nil {
			render.Linef(c.out, "Released %s.", messages(answer.Released))
		}
		return err
	})
	flags := cmd.Flags()
	flags.StringVar(&h.Tag, "consumer", "", "only consumers with this `tag`")
	flags.StringVar(&h.Connection, "connection", "", "only those of the connection with this `name`")
	flags.Uint16Var(&h.Channel, "channel", 0, "only those of its channel with this `number`")
	flags.BoolVar(&h.All, "all", false, "every consumer that holds messages")
	return cmd
}
