package ctl

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/render"
)

// These turn the API's values into the cells that rabbitmqctl prints, which
// for lists and tables are Erlang terms.

func textCell(value any) render.Cell {
	if value == nil {
		value = ""
	}
	return render.Plain(value)
}

// countCell is for a number that the API leaves out until it is more than zero.
func countCell(value any) render.Cell {
	if value == nil {
		value = json.Number("0")
	}
	return render.Plain(value)
}

// documentCell is JSON as text, even within JSON.
func documentCell(value any) render.Cell { return render.Plain(render.Compact(value)) }

func listCell(value any) render.Cell {
	items, _ := value.([]any)
	return render.Cell{Text: "[" + strings.Join(each(items, render.Text), ", ") + "]", Value: append([]any{}, items...)}
}

// argumentsCell is an AMQP table, which JSON shows as triples of name, type and value.
func argumentsCell(value any) render.Cell {
	table, _ := value.(client.Object)
	triples := []any{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		triples = append(triples, []any{key, fieldType(table[key]), table[key]})
	}
	return render.Cell{Text: erlang(table), Value: triples}
}

func fieldType(value any) string {
	switch value := value.(type) {
	case string:
		return "longstr"
	case bool:
		return "bool"
	case json.Number:
		if _, err := value.Int64(); err != nil {
			return "double"
		}
		return "long"
	case []any:
		return "array"
	case client.Object:
		return "table"
	}
	return "void"
}

func erlang(value any) string {
	switch value := value.(type) {
	case []any:
		return "[" + strings.Join(each(value, erlang), ",") + "]"
	case client.Object:
		pair := func(key string) string { return "{" + erlang(key) + "," + erlang(value[key]) + "}" }
		return "[" + strings.Join(each(slices.Sorted(maps.Keys(value)), pair), ",") + "]"
	}
	return render.Compact(value)
}

// pairsCell is an object shown as a list of {key, value}, with each key as spell has it.
func pairsCell(spell func(key string) string) func(any) render.Cell {
	return func(value any) render.Cell {
		object, _ := value.(client.Object)
		var texts []string
		pairs := []any{}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			texts = append(texts, "{"+spell(key)+", "+render.Text(object[key])+"}")
			pairs = append(pairs, []any{key, object[key]})
		}
		return render.Cell{Text: "[" + strings.Join(texts, ", ") + "]", Value: pairs}
	}
}

func atom(key string) string   { return key }
func binary(key string) string { return `<<"` + key + `">>` }

// pidCell stands in for an Erlang process id: a name as one word in angle
// brackets, which is what scripts cut out and hand to close_connection.
func pidCell(value any) render.Cell {
	if value == nil {
		return textCell(nil)
	}
	return render.Plain("<" + url.PathEscape(render.Text(value)) + ">")
}

// nameOfPID undoes pidCell, and leaves a name as it is.
func nameOfPID(pid string) string {
	if strings.HasPrefix(pid, "<") && strings.HasSuffix(pid, ">") {
		if name, err := url.PathUnescape(pid[1 : len(pid)-1]); err == nil {
			return name
		}
	}
	return pid
}
