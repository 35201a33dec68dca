package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/warren/warren/internal/admin"
)

// page is what a route shows inside the frame.
type page struct {
	Title    string
	Badges   []badge
	Buttons  []cell
	Tabs     []choice
	Sections []*section
	Scoped   bool // it can be narrowed to one vhost
	Live     bool // the script keeps it up to date
}

// add appends those of the sections that are not nil.
func (p *page) add(sections ...*section) *page {
	p.Sections = append(p.Sections, slices.DeleteFunc(sections, func(s *section) bool { return s == nil })...)
	return p
}

// section is a card. It shows whichever of its parts are set, in this order.
type section struct {
	Title, Hint string
	Half        bool // of the page's width
	Folded      bool // to its title, until it is opened
	Open        bool
	Choices     []choice

	Tiles    []tile
	Findings []finding
	Charts   []*chart
	Facts    []fact
	Form     *form
	Verdict  *badge
	Diagram  *diagram
	Table    *table
	Messages *messageList
	Empty    *empty
	Code     string
}

// Bare reports whether the section's parts are cards themselves.
func (s *section) Bare() bool { return s.Tiles != nil || s.Charts != nil }

func (s *section) half() *section {
	if s != nil {
		s.Half = true
	}
	return s
}

// when returns the value if it is wanted, and otherwise the zero value, which shows as nothing.
func when[T any](wanted bool, value T) (shown T) {
	if wanted {
		return value
	}
	return shown
}

// tone is a colour with a meaning, and a class of the stylesheet.
type tone string

const (
	plain   tone = ""
	good    tone = "good"
	warning tone = "warning"
	bad     tone = "bad"
	quiet   tone = "quiet"
)

type badge struct {
	Text string
	Tone tone
}

// badges leaves out those with no text.
func badges(all ...badge) []badge {
	return slices.DeleteFunc(all, func(b badge) bool { return b.Text == "" })
}

func labels(texts ...string) []badge {
	return badges(convert(texts, func(text string) badge { return badge{Text: text} })...)
}

// cell is a value in a table or a list of facts, or a button.
type cell struct {
	Text, Note, Title string
	Href              string
	Post              string // makes it a button that posts there
	Tone              tone
	Code              bool
	Badges            []badge
	Spark             string // a polyline's points
}

func text(s string) cell {
	if s == "" {
		return cell{Text: "–", Tone: quiet}
	}
	return cell{Text: s}
}

func code(s string) cell {
	c := text(s)
	c.Code = s != ""
	return c
}

func destroyer(label, post string) cell { return cell{Text: label, Post: post, Tone: bad} }

type fact struct {
	Name  string
	Value cell
}

// facts leaves out those with no name.
func facts(title string, all ...fact) *section {
	return &section{Title: title, Facts: slices.DeleteFunc(all, func(f fact) bool { return f.Name == "" })}
}

type tile struct {
	Name, Value, Note, Href string
	Tone                    tone
}

func tiles(all ...tile) *section {
	return &section{Tiles: slices.DeleteFunc(all, func(t tile) bool { return t.Name == "" })}
}

type empty struct {
	Title, Text string
	Tone        tone
}

type choice struct {
	Text, Href string
	Current    bool
}

// tabs marks the one that leads to this page, and leaves out those with no text.
func (r *request) tabs(all ...choice) []choice {
	for i := range all {
		name, _, _ := strings.Cut(all[i].Href, "?")
		all[i].Current = name == r.page
	}
	return slices.DeleteFunc(all, func(c choice) bool { return c.Text == "" })
}

func convert[T, V any](items []T, view func(T) V) []V {
	views := make([]V, len(items))
	for i, item := range items {
		views[i] = view(item)
	}
	return views
}

// frame is a page with what surrounds it.
type frame struct {
	*page
	User, Token, Cluster string
	Menu                 []menuGroup
	Parent               *choice
	VHost                string // of the thing that the page is about
	Scope                *form
	Notice, Problem      string
	Alarm                string
}

type menuGroup struct {
	Title   string
	Entries []menuEntry
}

type menuEntry struct {
	choice
	Key string // after g, leads there
}

func (r *request) menu(f *frame) {
	current := r.server.routes[r.page].menu
	group := func(title string) { f.Menu = append(f.Menu, menuGroup{Title: title}) }
	entry := func(text, name, key string, role admin.Role, scoped bool) {
		if !r.actor.Has(role) {
			return
		}
		e := menuEntry{choice{text, link(name, "vhost", when(scoped && f.Scoped, r.vhost())), text == current}, key}
		if e.Current && name != r.page {
			f.Parent = &e.choice
		}
		last := &f.Menu[len(f.Menu)-1]
		last.Entries = append(last.Entries, e)
	}
	group("")
	entry("Overview", "", "o", admin.Management, false)
	entry("Queues", "queues", "q", admin.Management, true)
	entry("Exchanges", "exchanges", "e", admin.Management, true)
	group("Clients")
	entry("Connections", "connections", "c", admin.Management, true)
	entry("Channels", "channels", "h", admin.Management, true)
	entry("Consumers", "consumers", "s", admin.Management, true)
	group("Manage")
	entry("Policies", "policies", "p", admin.Management, true)
	entry("Virtual hosts", "vhosts", "v", admin.Management, false)
	entry("Users", "users", "u", admin.Administrator, false)
	entry("Limits", "limits", "l", admin.Management, false)
	entry("Definitions", "definitions", "d", admin.Administrator, false)
	entry("Plugins", "plugins", "i", admin.Administrator, false)
	entry("Nodes", "nodes", "n", admin.Monitoring, false)
}

func (r *request) render(status int, p *page) {
	f := &frame{
		page: p, User: r.actor.Identity().Name, Token: r.session.token, Cluster: r.server.admin.ClusterName(),
		Alarm: strings.Join(r.actor.Alarms(), " and "), VHost: when(!p.Scoped, r.vhost()),
	}
	r.menu(f)
	if names := r.actor.VHostNames(); p.Scoped && len(names) > 1 {
		f.Scope = r.search("Show", vhostChoice(names, "All virtual hosts"))
	}
	// A refresh in another tab must not take the notice.
	if r.Header.Get("X-Refresh") == "" {
		if notice := r.session.notice.Swap(nil); notice != nil {
			f.Notice = *notice
		}
	}
	if r.failure != nil && !slices.ContainsFunc(p.Sections, func(s *section) bool { return s.Form != nil && s.Form.Problem != "" }) {
		f.Problem = sentence(admin.Explain(r.failure).Reason)
	}
	p.Live = p.Live && r.Method != http.MethodPost
	r.write(status, "frame", f)
}
