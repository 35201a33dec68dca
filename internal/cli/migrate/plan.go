package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/queue"
)

// definitions keep each entry as it came, so that nothing is lost for being unknown here.
type definitions struct {
	Users            []client.Object `json:"users"`
	VHosts           []client.Object `json:"vhosts"`
	Permissions      []client.Object `json:"permissions"`
	TopicPermissions []client.Object `json:"topic_permissions"`
	GlobalParameters []client.Object `json:"global_parameters"`
	Parameters       []client.Object `json:"parameters"`
	Policies         []client.Object `json:"policies"`
	Exchanges        []client.Object `json:"exchanges"`
	Queues           []client.Object `json:"queues"`
	Bindings         []client.Object `json:"bindings"`
}

func text(o client.Object, key string) string { return render.Text(o[key]) }

// reread decodes a part of the definitions as a type of Warren's own.
func reread(value, into any) error {
	document, err := json.Marshal(value)
	return cmp.Or(err, json.Unmarshal(document, into))
}

// listedQueue is a queue of the source. Its figures may be some seconds old.
type listedQueue struct {
	VHost, Name, Type string
	Exclusive         bool
	AutoDelete        bool `json:"auto_delete"`
	Messages          int64
	Bytes             int64 `json:"message_bytes"`

	unsupported bool
}

func (q *listedQueue) String() string { return queue.Describe(q.VHost, q.Name) }

// end is a queue or an exchange, as a binding names it.
type end struct{ vhost, kind, name string }

// plan is what Warren can take of the source.
type plan struct {
	definitions definitions
	queues      []*listedQueue
	omitted     map[end]bool

	unsupported, notes []string
}

func makePlan(ctx context.Context, from *source, to *client.Client, vhosts []string) (*plan, error) {
	p := &plan{omitted: map[end]bool{}}
	var users, plugins []struct{ Name string }
	var nodes []struct {
		Plugins []string `json:"enabled_plugins"`
	}
	if err := cmp.Or(to.Get(ctx, "/users", &users), to.Get(ctx, "/warren/plugins", &plugins)); err != nil {
		return nil, fmt.Errorf("cannot ask Warren: %w", err)
	}
	if err := from.get(ctx, "/definitions", &p.definitions); err != nil {
		return nil, err
	}
	err := cmp.Or(from.get(ctx, "/queues?columns=vhost,name,type,exclusive,auto_delete,messages,message_bytes", &p.queues), from.get(ctx, "/nodes", &nodes))
	if err := cmp.Or(err, p.narrow(vhosts)); err != nil {
		return nil, err
	}
	slices.SortFunc(p.queues, func(a, b *listedQueue) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })

	// Replacing a user could lock out whoever runs this, or undo a password set since the last run.
	here := map[string]bool{}
	for _, u := range users {
		here[u.Name] = true
	}
	var kept []string
	p.definitions.Users = slices.DeleteFunc(p.definitions.Users, func(u client.Object) bool {
		if here[text(u, "name")] {
			kept = append(kept, text(u, "name"))
		}
		return here[text(u, "name")]
	})
	if len(kept) > 0 {
		p.note("these users exist in Warren, and keep the password and tags that they have here: %s", strings.Join(kept, ", "))
	}

	known := slices.Clone(builtinPlugins)
	for _, plugin := range plugins {
		known = append(known, plugin.Name)
	}
	for _, node := range nodes {
		for _, name := range node.Plugins {
			if !slices.Contains(known, name) {
				known = append(known, name)
				p.lack("plugin %s", name)
			}
		}
	}
	p.screen()
	return p, nil
}

// narrow keeps only some vhosts, if any are named. Users belong to none, and stay.
func (p *plan) narrow(vhosts []string) error {
	if len(vhosts) == 0 {
		return nil
	}
	d := &p.definitions
	for _, name := range vhosts {
		if !slices.ContainsFunc(d.VHosts, func(v client.Object) bool { return text(v, "name") == name }) {
			return exit.Data.Errorf("the source has no vhost '%s'", name)
		}
	}
	d.VHosts = slices.DeleteFunc(d.VHosts, func(v client.Object) bool { return !slices.Contains(vhosts, text(v, "name")) })
	for _, section := range []*[]client.Object{&d.Permissions, &d.TopicPermissions, &d.Parameters, &d.Policies, &d.Exchanges, &d.Queues, &d.Bindings} {
		*section = slices.DeleteFunc(*section, func(o client.Object) bool { return !slices.Contains(vhosts, text(o, "vhost")) })
	}
	d.GlobalParameters = nil
	p.queues = slices.DeleteFunc(p.queues, func(q *listedQueue) bool { return !slices.Contains(vhosts, q.VHost) })
	return nil
}

func (p *plan) lack(format string, args ...any) {
	p.unsupported = append(p.unsupported, fmt.Sprintf(format, args...))
}

func (p *plan) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

func (p *plan) queuesMatching(wanted *regexp.Regexp) []*listedQueue {
	return slices.DeleteFunc(slices.Clone(p.queues), func(q *listedQueue) bool { return q.Exclusive || !wanted.MatchString(q.Name) })
}

func (p *plan) summary() string {
	d := &p.definitions
	return fmt.Sprintf("vhosts: %d, users: %d, permissions: %d, policies: %d, exchanges: %d, queues: %d, bindings: %d",
		len(d.VHosts), len(d.Users), len(d.Permissions)+len(d.TopicPermissions), len(d.Policies), len(d.Exchanges), len(d.Queues), len(d.Bindings))
}

func (p *plan) print(out io.Writer) {
	for _, line := range p.unsupported {
		render.Linef(out, "Not supported: %s", line)
	}
	for _, line := range p.notes {
		render.Linef(out, "Note: %s", line)
	}
}
