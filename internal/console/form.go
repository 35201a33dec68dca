package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/admin"
)

type form struct {
	Action  string
	Token   string // makes it post
	Upload  bool
	Hidden  []option
	Fields  []field
	Submit  string
	Tone    tone
	Cancel  string
	Problem string
}

type field struct {
	Kind               string // an input's type, textarea or select
	Name, Label, Value string
	Hint, Example      string
	Options            []option
	Required, Wide     bool
}

type option struct{ Value, Text string }

func input(name, label, value string) field {
	return field{Kind: "text", Name: name, Label: label, Value: value}
}

func numeric(name, label, value string) field { return input(name, label, value).as("number") }

func area(name, label, value string) field {
	return field{Kind: "textarea", Name: name, Label: label, Value: value, Wide: true}
}

func checkbox(name, label string, on bool) field {
	return input(name, label, when(on, "on")).as("checkbox")
}

func selector(name, label, value string, values ...string) field {
	return input(name, label, value).as("select").offering(values...)
}

func (f field) offering(values ...string) field {
	f.Options = append(f.Options, convert(values, func(v string) option { return option{v, v} })...)
	return f
}

func vhostChoice(names []string, all string) field {
	f := selector("vhost", "Virtual host", "", names...)
	f.Options = slices.Insert(f.Options, 0, option{"", all})
	return f
}

// vhostField asks where a new thing goes.
func (r *request) vhostField() field {
	return selector("vhost", "Virtual host", r.vhost(), r.actor.VHostNames()...)
}

func (f field) as(kind string) field      { f.Kind = kind; return f }
func (f field) needed() field             { f.Required = true; return f }
func (f field) hint(hint string) field    { f.Hint = hint; return f }
func (f field) like(example string) field { f.Example = example; return f }

// form returns a card that posts to one of the page's actions. If it has just been refused, it holds what was typed.
func (r *request) form(title, do, submit string, fields ...field) *section {
	f := &form{Action: r.action(do), Token: r.session.token, Submit: submit}
	f.Fields = slices.DeleteFunc(fields, func(f field) bool { return f.Name == "" })
	if r.failure != nil && r.query.Get("do") == do {
		f.Problem = sentence(admin.Explain(r.failure).Reason)
		for i, field := range f.Fields {
			f.Fields[i].Value = when(field.Kind != "password", r.field(field.Name))
		}
	}
	return &section{Title: title, Form: f}
}

// fold is form for a card that is closed until it is wanted.
func (r *request) fold(title, do, submit string, fields ...field) *section {
	s := r.form(title, do, submit, fields...)
	s.Folded, s.Open = true, s.Form.Problem != ""
	return s
}

// search returns a form that changes this page's query, and starts again at the first page.
func (r *request) search(submit string, fields ...field) *form {
	f := &form{Action: link(r.page), Submit: submit, Fields: fields}
	for i := range fields {
		fields[i].Value = r.query.Get(fields[i].Name)
	}
	for _, key := range slices.Sorted(maps.Keys(r.query)) {
		asked := slices.ContainsFunc(fields, func(f field) bool { return f.Name == key })
		if !asked && key != "do" && key != "which" && !strings.HasSuffix(key, "page") {
			f.Hidden = append(f.Hidden, option{r.query.Get(key), key})
		}
	}
	return f
}

func (r *request) field(name string) string { return r.PostFormValue(name) }
func (r *request) checked(name string) bool { return r.field(name) != "" }

// number returns nil for a field that was left empty.
func (r *request) number(name string) (*int64, error) {
	typed := strings.TrimSpace(r.field(name))
	if typed == "" {
		return nil, nil
	}
	n, err := strconv.ParseInt(typed, 10, 64)
	if err != nil {
		return nil, invalid("%s must be a whole number, and is %s", name, quoted(typed))
	}
	return &n, nil
}

const pairsHint = "One name = value to a line, or a JSON object. Quote a number to keep it as text."

// decodePairs reads lines of name = value, or a JSON object. A value that is no JSON is text.
func decodePairs[T any](typed string) (into T, err error) {
	typed = strings.TrimSpace(strings.TrimPrefix(typed, "\ufeff"))
	if strings.HasPrefix(typed, "{") {
		return into, admin.Decode([]byte(typed), &into)
	}
	pairs := map[string]json.RawMessage{}
	for line := range strings.Lines(typed) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		at := strings.IndexAny(line, "=:")
		if at <= 0 {
			return into, invalid("write %s as name = value", quoted(line))
		}
		name, value := strings.TrimSpace(line[:at]), []byte(strings.TrimSpace(line[at+1:]))
		if pairs[name] != nil {
			return into, invalid("%s is given twice", quoted(name))
		}
		if !json.Valid(value) {
			value = []byte(toJSON(string(value)))
		}
		pairs[name] = value
	}
	err = admin.Decode([]byte(toJSON(pairs)), &into)
	return into, err
}

// encodePairs writes what decodePairs reads back as the same.
func encodePairs[T admin.Table | admin.Object[json.RawMessage] | admin.Properties](value T) string {
	var lines []string
	for _, p := range pairsOf(value) {
		if strings.ContainsAny(p.name, "=:{\r\n\ufeff") || p.name != strings.TrimSpace(p.name) || p.name == "" {
			return toJSON(value)
		}
		lines = append(lines, p.name+" = "+p.value)
	}
	return strings.Join(lines, "\n")
}

type pair struct{ name, value string }

// pairsOf returns an object's entries by name. Text loses its quotes where it could not be taken for anything else.
func pairsOf[T admin.Table | admin.Object[json.RawMessage] | admin.Properties](value T) (pairs []pair) {
	var entries map[string]json.RawMessage
	_ = json.Unmarshal([]byte(toJSON(value)), &entries) // each of these types is an object
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		shown, s := string(entries[name]), ""
		if json.Unmarshal(entries[name], &s) == nil && s != "" && shown == `"`+strings.TrimSpace(s)+`"` && !json.Valid([]byte(s)) {
			shown = s
		}
		pairs = append(pairs, pair{name, shown})
	}
	return pairs
}

// toJSON leaves < and & alone, since the templates escape.
func toJSON[T any](value T) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(value) // only strings and admin's views come here
	return strings.TrimSuffix(b.String(), "\n")
}

// question is returned by an action that will not go on until it has been confirmed.
type question struct {
	title, consequence, answer string
	harmless                   bool
	details                    []*section
	fields                     []field
}

func (q *question) Error() string { return q.title }

func (r *request) confirmed() bool { return r.checked("confirmed") }

// ask returns a page that posts the same form again, confirmed.
func (r *request) ask(q *question) *page {
	f := &form{
		Action: r.action(r.query.Get("do"), r.query["which"]...), Token: r.session.token, Fields: q.fields,
		Submit: q.answer, Tone: when(!q.harmless, bad), Cancel: r.here(), Hidden: []option{{"yes", "confirmed"}},
	}
	for _, name := range slices.Sorted(maps.Keys(r.PostForm)) {
		for _, value := range when(name != "token" && name != "confirmed", r.PostForm[name]) {
			f.Hidden = append(f.Hidden, option{value, name})
		}
	}
	verdict := &badge{q.consequence, cmp.Or(f.Tone, quiet)}
	return (&page{Title: q.title}).add(&section{Verdict: verdict}).add(q.details...).add(&section{Form: f})
}
