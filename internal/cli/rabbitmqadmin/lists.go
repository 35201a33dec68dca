package rabbitmqadmin

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

// everything stands for all the columns that the rows have.
const everything = "*"

var formats = map[string]render.Format{
	"table": render.Boxes, "tsv": render.Tabs, "csv": render.CSV, "long": render.Records, "kvp": render.Pairs, "bash": render.Names,
}

var jsonIndents = map[string]string{"raw_json": "", "pretty_json": "  "}

func lists() (all []operation) {
	const (
		queueColumns      = "name messages / vhost type durable auto_delete consumers policy"
		connectionColumns = "name user channels / vhost protocol state"
		policyColumns     = "vhost name apply-to definition pattern priority"
	)
	otherNames := map[string]string{"permissions": ", users permissions", "user_limits": ", users limits", "parameters": ", parameters list_all"}
	for _, l := range []struct{ noun, path, columns string }{
		{"queues", "/queues/{vhost}", queueColumns},
		{"exchanges", "/exchanges/{vhost}", "name type / vhost durable auto_delete"},
		{"bindings", "/bindings/{vhost}", "source destination routing_key / vhost destination_type arguments"},
		{"consumers", "/consumers/{vhost}", everything},
		{"connections", "/connections", connectionColumns},
		{"channels", "/channels", "name user / vhost consumer_count messages_unacknowledged"},
		{"vhosts", "/vhosts", "name messages / default_queue_type description tags"},
		{"users", "/users", everything},
		{"permissions", "/permissions", everything},
		{"nodes", "/nodes", "name type mem_used / uptime"},
		{"policies", "/policies", policyColumns},
		{"operator_policies", "/operator-policies", policyColumns},
		{"parameters", "/parameters", "vhost name component value"},
		{"global_parameters", "/global-parameters", "name value"},
		{"vhost_limits", "/vhost-limits", "vhost value"},
		{"user_limits", "/user-limits", "user value"},
		{"feature_flags", "/feature-flags", "name state stability"},
		{"deprecated_features", "/deprecated-features", "name deprecation_phase"},
	} {
		all = append(all, operation{spellings: "list " + l.noun + ", " + l.noun + " list" + otherNames[l.noun],
			help: "List the " + strings.ReplaceAll(l.noun, "_", " "), path: l.path, columns: l.columns, run: list})
	}
	all = append(all, []operation{
		{spellings: "list user_connections, connections list_of_user, users connections", help: "List a user's connections",
			params: "username!", path: "/connections/username/{username}", columns: connectionColumns, run: list},
		{spellings: "policies list_in", help: "List one virtual host's policies", path: "/policies/{vhost}", columns: policyColumns, run: listInVHost},
		{spellings: "operator_policies list_in", help: "List one virtual host's operator policies",
			path: "/operator-policies/{vhost}", columns: policyColumns, run: listInVHost},
		{spellings: "list deprecated_features_in_use, deprecated_features list_used", help: "List the deprecated features in use",
			path: "/deprecated-features/used", columns: "name deprecation_phase", run: list},
		{spellings: "queues show", help: "Show a queue", params: "name!", path: "/queues/{vhost}/{name}", columns: queueColumns, run: show},
		{spellings: "show overview", help: "Show the broker's version and totals", path: "/overview",
			columns: "rabbitmq_version cluster_name queue_totals.messages object_totals.queues", run: show},
		{spellings: "show churn", help: "Show how much has been opened and closed", path: "/overview", run: show,
			columns: "churn_rates.connection_created churn_rates.connection_closed churn_rates.channel_created churn_rates.channel_closed " +
				"churn_rates.queue_declared churn_rates.queue_created churn_rates.queue_deleted"},
	}...)
	for i := range all {
		all[i].method, all[i].example, all[i].params = http.MethodGet, "[COLUMN...]", all[i].params+" columns"
	}
	return all
}

func show(c *call) error {
	var object client.Object
	columns := c.chooseColumns()
	if err := c.send(&object); err != nil {
		return err
	}
	return c.print([]client.Object{object}, columns)
}

func listInVHost(c *call) error {
	c.v2 = true
	return list(c)
}

func (c *call) checkFormat() error {
	if _, isJSON := jsonIndents[c.format]; !isJSON && formats[c.format] == nil {
		return exit.Usage.Errorf("there is no format '%s'; use %s, raw_json or pretty_json", c.format, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	}
	return nil
}

// chooseColumns returns the columns to show, or nil for all, and asks the broker for just those.
func (c *call) chooseColumns() []string {
	columns := slices.Concat(c.words, strings.Fields(strings.ReplaceAll(c.take("columns"), ",", " ")))
	if _, isJSON := jsonIndents[c.format]; len(columns) == 0 && !isJSON && c.depth == 1 && c.columns != everything {
		v1, added, _ := strings.Cut(c.columns, "/")
		if columns = strings.Fields(v1); c.v2 {
			columns = append(columns, strings.Fields(added)...)
		}
	}
	query := url.Values{}
	if len(columns) > 0 {
		query.Set("columns", strings.Join(columns, ","))
	}
	if c.sort != "" {
		query.Set("sort", c.sort)
	}
	if c.reverse {
		query.Set("sort_reverse", "true")
	}
	if len(query) > 0 {
		c.path += "?" + query.Encode()
	}
	return columns
}

func list(c *call) error {
	if c.vhost == "" && !c.v2 {
		c.path = strings.TrimSuffix(c.path, "/{vhost}")
	}
	columns := c.chooseColumns()
	var objects []client.Object
	if err := c.send(&objects); err != nil {
		return err
	}
	return c.print(objects, columns)
}

func (c *call) print(objects []client.Object, columns []string) error {
	if indent, isJSON := jsonIndents[c.format]; isJSON {
		return render.JSON(c.cmd.OutOrStdout(), objects, indent)
	}
	if len(objects) == 0 {
		if !c.v2 {
			c.say("No items")
		}
		return nil
	}
	if len(columns) == 0 {
		columns = allColumns(objects, c.depth)
	}
	t, format := render.Table{Columns: columns, Headless: c.quiet && c.format == "tsv"}, formats[c.format]
	if c.plain && c.format == "table" {
		t.Headless, format = true, render.Aligned
	}
	for _, object := range objects {
		row := make([]render.Cell, len(columns))
		for i, name := range columns {
			row[i] = c.cell(client.Field(object, name))
		}
		t.Rows = append(t.Rows, row)
	}
	return t.Print(c.cmd.OutOrStdout(), format)
}

// cell follows v1, whose booleans are Python's and whose lists of words have spaces between them.
func (c *call) cell(value any) render.Cell {
	switch value := value.(type) {
	case bool:
		if !c.v2 {
			return render.Plain(map[bool]string{true: "True", false: "False"}[value])
		}
	case []any:
		if !slices.ContainsFunc(value, func(item any) bool { _, word := item.(string); return !word }) {
			return render.Plain(strings.TrimSuffix(fmt.Sprintln(value...), "\n"))
		}
	}
	return render.Plain(value)
}

// allColumns returns the fields down to a depth, with those that name a thing first.
func allColumns(objects []client.Object, depth int) []string {
	found := map[string]bool{}
	var collect func(prefix string, object client.Object, depth int)
	collect = func(prefix string, object client.Object, depth int) {
		for name, value := range object {
			if inner, nested := value.(client.Object); !nested {
				found[prefix+name] = true
			} else if depth > 1 {
				collect(prefix+name+".", inner, depth-1)
			}
		}
	}
	for _, object := range objects {
		collect("", object, depth)
	}
	var first []string
	for name := range strings.FieldsSeq("vhost name type source destination destination_type routing_key") {
		if found[name] {
			first = append(first, name)
			delete(found, name)
		}
	}
	return append(first, slices.Sorted(maps.Keys(found))...)
}
