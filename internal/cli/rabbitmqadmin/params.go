package rabbitmqadmin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/render"
)

// A param is a parameter of an operation.
type param struct {
	name     string // in the API
	alias    string
	kind     string // text, bool, int, json or switch
	initial  string
	required bool
}

// parseParams reads words of the form name[|alias][:kind][=initial], ending in ! if required.
func parseParams(notation string) (params []param) {
	for word := range strings.FieldsSeq(notation) {
		var p param
		word, p.required = strings.CutSuffix(word, "!")
		word, p.initial, _ = strings.Cut(word, "=")
		word, p.kind, _ = strings.Cut(word, ":")
		p.name, p.alias, _ = strings.Cut(word, "|")
		p.kind = cmp.Or(p.kind, "text")
		params = append(params, p)
	}
	return params
}

func (p param) declare(flags, global *pflag.FlagSet) {
	help := "optional `" + p.kind + "`"
	if p.required {
		help = "required `" + p.kind + "`"
	}
	flag := flags.VarPF(new(text(p.initial)), string(normalize(flags, p.name)), "", help)
	if p.kind == "switch" {
		flag.NoOptDefVal, flag.Usage = "true", "on if given"
	}
	if p.alias != "" {
		flags.VarPF(flag.Value, string(normalize(flags, p.alias)), "", "the same as --"+flag.Name)
	}
	// A parameter hides the global flag of its name, whose letter should still work.
	if hidden := global.Lookup(p.name); hidden != nil {
		flags.VarPF(hidden.Value, "global-"+hidden.Name, hidden.Shorthand, "").Hidden = true
	}
}

// text is a flag's value, which is checked later so that both syntaxes get the same message.
type text string

func (t *text) String() string         { return string(*t) }
func (t *text) Type() string           { return "string" }
func (t *text) Set(value string) error { *t = text(value); return nil }

func (p param) decode(written string) (any, error) {
	switch p.kind {
	case "bool", "switch":
		if value, err := strconv.ParseBool(written); err == nil {
			return value, nil
		}
		return nil, fmt.Errorf("%s must be true or false, not '%s'", p.name, written)
	case "int":
		if value, err := strconv.ParseInt(written, 10, 64); err == nil {
			return value, nil
		}
		return nil, fmt.Errorf("%s must be a whole number, not '%s'", p.name, written)
	case "json":
		var value any
		decoder := json.NewDecoder(strings.NewReader(written))
		decoder.UseNumber()
		if !json.Valid([]byte(written)) || decoder.Decode(&value) != nil {
			return nil, fmt.Errorf("%s is not JSON; put it in single quotes, so that the shell keeps its double ones", p.name)
		}
		return value, nil
	}
	return written, nil
}

// readParams fills in the call's fields from its flags and its name=value arguments.
func (c *call) readParams(params []param, args []string) error {
	flags := c.cmd.Flags()
	for _, arg := range args {
		name, value, named := strings.Cut(arg, "=")
		matches := func(p param) bool {
			return normalize(flags, name) == normalize(flags, p.name) || p.alias != "" && normalize(flags, name) == normalize(flags, p.alias)
		}
		switch {
		case named && (name == "vhost" || slices.ContainsFunc(params, matches)):
			// In v1, `declare user password=new --password mine` has both the parameter and the login's flag.
			if global := flags.Lookup("global-" + name); global != nil && flags.Changed(name) {
				if err := global.Value.Set(flags.Lookup(name).Value.String()); err != nil {
					return err
				}
				c.v2 = false
			}
			if err := flags.Set(name, value); err != nil {
				return err
			}
		case c.columns != "" && !named, strings.HasPrefix(c.params, "file") && len(args) == 1:
			c.words = append(c.words, arg)
		case flags.Lookup("password-hash") != nil:
			return errors.New("an argument is not one of its name=value parameters; put a password that has spaces in quotes")
		case named:
			return fmt.Errorf(`argument "%s" is not recognised`, name)
		default:
			return fmt.Errorf(`argument "%s" is not in the name=value format`, arg)
		}
	}
	c.fields = client.Object{}
	for _, p := range params {
		given := flags.Changed(p.name) || flags.Changed(p.alias)
		if !given && p.required {
			return fmt.Errorf(`mandatory argument "%s" is required`, p.name)
		}
		if given || p.initial != "" {
			value, err := p.decode(flags.Lookup(p.name).Value.String())
			if err != nil {
				return err
			}
			c.fields[p.name] = value
		}
	}
	return nil
}

// lookup gives a path its values.
func (c *call) lookup(key string) string {
	if key == "vhost" {
		return cmp.Or(c.vhost, c.declareVHost, "/")
	}
	return render.Text(c.fields[key])
}

// take returns a field that is for the tool, and keeps it from the broker.
func (c *call) take(name string) string {
	defer delete(c.fields, name)
	return c.lookup(name)
}

// send makes the operation's request, and decodes the answer into result unless that is nil.
func (c *call) send(result any) error {
	path, err := client.Path(c.path, c.lookup)
	if err != nil {
		return err
	}
	idempotent := c.take("idempotently") == "true"
	request := client.Request{Method: c.method, Path: path}
	if c.method == http.MethodPut || c.method == http.MethodPost {
		request.Body = c.fields
	}
	_, err = c.broker.Do(c.ctx, request, result)
	switch {
	case !client.Refused(err, http.StatusNotFound):
		return err
	case idempotent:
		return nil
	}
	return fmt.Errorf("not found: /api%s: %w", path, err)
}
