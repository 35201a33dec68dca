package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// builtinPlugins are those whose work Warren does, whether or not it lists them.
var builtinPlugins = []string{
	"rabbitmq_management_agent", "rabbitmq_web_dispatch", "rabbitmq_consistent_hash_exchange",
	"rabbitmq_delayed_message_exchange", "rabbitmq_message_deduplication", "rabbitmq_auth_mechanism_ssl",
}

// screen takes out of the definitions what would make Warren refuse them all,
// by the broker's own checks, and says what it took.
func (p *plan) screen() {
	d := &p.definitions
	for _, v := range d.VHosts {
		p.screenVHost(v)
	}
	p.screenQueues()
	d.Exchanges = slices.DeleteFunc(d.Exchanges, p.refusesExchange)
	d.Bindings = slices.DeleteFunc(d.Bindings, func(b client.Object) bool {
		vhost := text(b, "vhost")
		return p.omitted[end{vhost, admin.ToExchange, text(b, "source")}] || p.omitted[end{vhost, text(b, "destination_type"), text(b, "destination")}]
	})
	d.Policies = slices.DeleteFunc(d.Policies, func(policy client.Object) bool { return p.refusesPolicy(policy, policy, false) })
	d.Parameters = slices.DeleteFunc(d.Parameters, func(parameter client.Object) bool {
		switch component := text(parameter, "component"); component {
		case "vhost-limits":
			return false
		case "operator_policy":
			value, _ := parameter["value"].(client.Object)
			return p.refusesPolicy(parameter, value, true)
		default: // its value is not shown, since that of a shovel or an upstream holds passwords
			p.lack("%s '%s' in vhost '%s' is left out", component, text(parameter, "name"), text(parameter, "vhost"))
			return true
		}
	})
}

func (p *plan) screenVHost(v client.Object) {
	const key = "default_queue_type"
	if metadata, _ := v["metadata"].(client.Object); v[key] == "stream" || metadata[key] == "stream" {
		delete(v, key)
		delete(metadata, key)
		p.lack("streams as the default queue type of vhost '%s'; it gets Warren's default", text(v, "name"))
	}
}

func argumentsOf(o client.Object) (wire.Table, error) {
	var table admin.Table
	err := reread(o["arguments"], &table)
	return wire.Table(table), err
}

func (p *plan) screenQueues() {
	types, exclusive := map[end]string{}, 0
	for _, q := range p.queues {
		if types[end{q.VHost, admin.ToQueue, q.Name}] = q.Type; q.Exclusive {
			exclusive++
		}
	}
	if exclusive > 0 {
		p.note("exclusive queues stay with their connections, whose clients declare them again here: %d", exclusive)
	}
	p.definitions.Queues = slices.DeleteFunc(p.definitions.Queues, func(q client.Object) bool {
		id := end{text(q, "vhost"), admin.ToQueue, text(q, "name")}
		if err := p.checkQueue(q, id, cmp.Or(types[id], queue.Classic)); err != nil {
			p.lack("%s is left out, with its bindings and messages: %v", queue.Describe(id.vhost, id.name), err)
			p.omitted[id] = true
		}
		return p.omitted[id]
	})
	for _, q := range p.queues {
		q.unsupported = p.omitted[end{q.VHost, admin.ToQueue, q.Name}]
	}
}

func (p *plan) checkQueue(q client.Object, id end, kind string) error {
	if kind != queue.Classic && kind != queue.Quorum {
		return fmt.Errorf("it is of the type %s", kind)
	}
	if strings.HasPrefix(id.name, "amq.") {
		return fmt.Errorf("only the broker gives out a name such as %s", id.name)
	}
	arguments, err := argumentsOf(q)
	if err := cmp.Or(err, queue.CheckArguments(&record.Queue{VHost: id.vhost, Name: id.name, Type: kind, Arguments: arguments})); err != nil {
		return err
	}
	q["type"] = kind // whatever the default is here
	for _, unknown := range queue.UnknownArguments(arguments) {
		p.lack("argument %s of %s is copied, but has no effect", unknown.Name, queue.Describe(id.vhost, id.name))
	}
	if millis, ok := arguments.Get("x-expires"); ok {
		p.note("%s is deleted with its messages unless a client uses it here within its x-expires of %v ms", queue.Describe(id.vhost, id.name), millis)
	}
	return nil
}

func (p *plan) refusesExchange(x client.Object) bool {
	r := record.Exchange{VHost: text(x, "vhost"), Name: text(x, "name"), Type: text(x, "type")}
	var err error
	r.Arguments, err = argumentsOf(x)
	if err := cmp.Or(err, catalog.CheckExchange(&r)); err != nil {
		p.lack("%s is left out, with its bindings: %v", catalog.DescribeExchange(r.VHost, r.Name), admin.Explain(err))
		p.omitted[end{r.VHost, admin.ToExchange, r.Name}] = true
		return true
	}
	if r.Type == catalog.DelayedType {
		p.note("messages that wait in %s cannot be read; run this again when they have fallen due", catalog.DescribeExchange(r.VHost, r.Name))
	}
	return false
}

// refusesPolicy drops the keys that Warren would refuse, and reports whether nothing is left.
func (p *plan) refusesPolicy(entry, settings client.Object, operator bool) bool {
	definition, _ := settings["definition"].(client.Object)
	which := fmt.Sprintf("policy '%s' in vhost '%s'", text(entry, "name"), text(entry, "vhost"))
	for _, key := range slices.Sorted(maps.Keys(definition)) {
		value, _ := json.Marshal(definition[key]) // it was JSON a moment ago
		alone := &catalog.Policy{
			VHost: text(entry, "vhost"), Name: text(entry, "name"), Operator: operator, Pattern: text(settings, "pattern"),
			ApplyTo: cmp.Or(text(settings, "apply-to"), "all"), Definition: map[string]json.RawMessage{key: value},
		}
		if _, err := catalog.Encode(alone); err != nil {
			p.lack("key %s of %s is left out: %v", key, which, admin.Explain(err))
			delete(definition, key)
		} else if len(alone.IneffectiveKeys()) > 0 {
			p.lack("key %s of %s is copied, but has no effect", key, which)
		}
	}
	if len(definition) == 0 {
		p.lack("%s is left out, since none of its keys remains", which)
	}
	return len(definition) == 0
}
