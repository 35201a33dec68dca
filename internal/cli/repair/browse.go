package repair

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

const shownBodyBytes = 60

func (t *tool) browse() *cobra.Command {
	var r admin.BrowseRequest
	var asJSON bool
	cmd := t.command("browse QUEUE", "List or search messages, with no effect on them", "browse orders.dead --header tenant=acme",
		func(c *call) error { return c.browse(r, asJSON) })
	t.addSelector(cmd, &r.Filter)
	flags := cmd.Flags()
	flags.IntVar(&r.Limit, "limit", 20, "show at most this `number` of messages")
	flags.IntVar(&r.Offset, "offset", 0, "pass over this `number` first")
	flags.StringVar(&r.Cursor, "cursor", "", "go on from this `cursor`, which the page before gave")
	flags.BoolVar(&asJSON, "json", false, "print whole messages as JSON Lines")
	return cmd
}

func (c *call) browse(r admin.BrowseRequest, asJSON bool) error {
	if r.Limit < 1 {
		return exit.Usage.Errorf("--limit must be 1 or more; `warren queue export` gives every message")
	}
	if !asJSON {
		r.TruncateBytes = shownBodyBytes
	}
	table := render.Table{Columns: []string{"id", "status", "arrived", "routing_key", "history", "bytes", "body"}}
	var page admin.MessagePage
	bar := c.progress("searching")
	for wanted := r.Limit; wanted > 0; wanted -= len(page.Messages) {
		page, r.Limit = admin.MessagePage{}, min(wanted, admin.MaxPageSize)
		err := c.post("browse", r, &page)
		if _ = bar.Clear(); err != nil {
			return err
		}
		for _, m := range page.Messages {
			if !asJSON {
				table.Rows = append(table.Rows, messageRow(&m))
			} else if err := render.JSON(c.out, m, ""); err != nil {
				return err
			}
		}
		if r.Cursor, r.Offset = page.Next, 0; page.Next == "" {
			break
		}
		_ = bar.Add(page.Scanned)
	}
	_ = bar.Clear()
	if len(table.Rows) > 0 {
		if err := table.Print(c.out, render.Aligned); err != nil {
			return err
		}
	}
	n := page.Counts
	render.Linef(c.errOut, "The %s has %d ready, %d unacknowledged, %d delayed and %d parked.", c.kind(), n.Ready, n.Unacknowledged, n.Delayed, n.Parked)
	if page.Next != "" {
		render.Linef(c.errOut, "For more, use --cursor %s", page.Next)
	}
	return nil
}

func messageRow(m *admin.StoredMessage) []render.Cell {
	body := string(m.Body)
	if !utf8.Valid(m.Body) {
		body = fmt.Sprintf("0x%.*x", shownBodyBytes/2, m.Body)
	}
	if m.Truncated || !utf8.Valid(m.Body) && len(m.Body) > shownBodyBytes/2 {
		body += "..."
	}
	return row(m.ID, m.Status, moment(m.ArrivedMillis), string(m.RoutingKey), history(m), fmt.Sprint(m.BodyBytes), body)
}

func row(texts ...string) (cells []render.Cell) {
	for _, text := range texts {
		cells = append(cells, render.Plain(text))
	}
	return cells
}

func moment(millis int64) string { return time.UnixMilli(millis).Format(time.RFC3339) }

func history(m *admin.StoredMessage) string {
	switch {
	case m.ParkedReason != "":
		return m.ParkedReason
	case m.DueMillis != 0:
		return "due " + moment(m.DueMillis)
	case len(m.Deaths) > 0:
		return fmt.Sprintf("%s in %s (%d)", m.Deaths[0].Reason, m.Deaths[0].Queue, m.Deaths[0].Count)
	case m.DeliveryCount > 0:
		return fmt.Sprintf("requeued (%d)", m.DeliveryCount)
	}
	return "-"
}
