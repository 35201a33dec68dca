package ctl

import (
	"net/http"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/spelling"
)

// A listing is a table made of the objects at a path.
type listing struct {
	path    string
	columns []column
	// defaults, if set, are the columns to show unless the arguments choose others.
	defaults string
	// keep, if set, chooses the rows. It sees the fields shown and those in uses.
	keep func(*call, client.Object) bool
	uses string
}

type column struct {
	name, field string
	cell        func(any) render.Cell
}

// columns declares columns of one kind, each as "name" or "name=field of the API".
func columns(cell func(any) render.Cell, names string) (all []column) {
	for word := range strings.FieldsSeq(names) {
		name, field, renamed := strings.Cut(word, "=")
		if !renamed {
			field = name
		}
		all = append(all, column{name, field, cell})
	}
	return all
}

func (l listing) names() []string { return each(l.columns, func(c column) string { return c.name }) }

// choose returns the columns that the arguments name, with spaces or commas between them.
func (l listing) choose(args []string) ([]column, error) {
	if l.defaults == "" {
		return l.columns, nil
	}
	words := splitList(strings.Join(args, ","))
	if len(words) == 0 {
		words = strings.Fields(l.defaults)
	}
	var chosen []column
	names := l.names()
	for i, word := range words {
		at := slices.Index(names, word)
		if at < 0 {
			if nearest, ok := spelling.Nearest(word, names); ok {
				return nil, exit.Usage.Errorf("Info key(s) %s are not supported. Did you mean %s?", word, nearest)
			}
			return nil, exit.Usage.Errorf("Info key(s) %s are not supported. The columns are %s", word, strings.Join(names, ", "))
		}
		if !slices.Contains(words[:i], word) {
			chosen = append(chosen, l.columns[at])
		}
	}
	return chosen, nil
}

// splitList returns the items of a list with commas.
func splitList(text string) []string {
	items := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// query asks only for what is shown, which spares a broker with many queues most of its work.
func (l listing) query(shown []column) string {
	fields := append(each(shown, func(c column) string { return c.field }), strings.Fields(l.uses)...)
	return "?columns=" + strings.Join(slices.Compact(slices.Sorted(slices.Values(fields))), ",")
}

func (l listing) run(c *call) error {
	shown, err := l.choose(c.args)
	if err != nil {
		return err
	}
	var objects []client.Object
	err = c.get(l.path+l.query(shown), &objects)
	if l.defaults != "" && strings.Contains(l.path, "{vhost}") && client.Refused(err, http.StatusNotFound) {
		// RabbitMQ lists nothing in a virtual host that is not there, and succeeds.
		render.Linef(c.cmd.ErrOrStderr(), "Warning: virtual host '%s' does not exist", c.vhost)
	} else if err != nil {
		return err
	}
	return l.print(c, shown, objects)
}

func (l listing) print(c *call, shown []column, objects []client.Object) error {
	t := render.Table{Columns: each(shown, func(c column) string { return c.name })}
	for _, object := range objects {
		if l.keep != nil && !l.keep(c, object) {
			continue
		}
		row := make([]render.Cell, len(shown))
		for i, column := range shown {
			row[i] = column.cell(client.Field(object, column.field))
		}
		t.Rows = append(t.Rows, row)
	}
	return c.table(t)
}

// command completes a row with the listing's arguments and behaviour.
func (l listing) command(row command) command {
	if l.defaults != "" {
		row.usage, row.words, row.example = row.usage+" [<column>...]", l.names(), l.defaults
	}
	if row.run == nil {
		row.run = l.run
	}
	return row
}
