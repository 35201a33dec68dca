package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/internal/pattern"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

const applyToExchanges = "exchanges"

// Policy sets arguments on every queue or exchange whose name matches. Of the
// policies that match, the one of the highest priority applies alone, and so
// does one operator policy on top of it.
type Policy struct {
	VHost      string                     `json:"-"`
	Name       string                     `json:"-"`
	Operator   bool                       `json:"-"`
	Pattern    string                     `json:"pattern"`
	ApplyTo    string                     `json:"apply-to"`
	Priority   int64                      `json:"priority"`
	Definition map[string]json.RawMessage `json:"definition"`

	pattern *pattern.Pattern
	table   wire.Table
}

// Key implements Setting.
func (p *Policy) Key() record.SettingKey {
	kind := kindPolicy
	if p.Operator {
		kind = kindOperatorPolicy
	}
	return record.SettingKey{Kind: kind, VHost: p.VHost, Name: p.Name}
}

// foreignPolicyKeys belong to features of RabbitMQ that Warren lacks. They are
// stored, so that an export of a RabbitMQ imports whole, and have no effect.
var foreignPolicyKeys = []string{
	"federation-upstream", "federation-upstream-set", "ha-mode", "ha-params", "ha-sync-mode", "ha-sync-batch-size",
	"ha-promote-on-shutdown", "ha-promote-on-failure", "max-age", "stream-max-segment-size-bytes",
	"stream-filter-size-bytes", "initial-cluster-size",
}

// IneffectiveKeys returns the keys of the definition that Warren only stores.
func (p *Policy) IneffectiveKeys() []string {
	return slices.DeleteFunc(slices.Clone(foreignPolicyKeys), func(key string) bool { return p.Definition[key] == nil })
}

func (p *Policy) prepare() (err error) {
	targets := []string{"all", applyToExchanges, "queues", "classic_queues", "quorum_queues", "streams"}
	if !slices.Contains(targets, p.ApplyTo) {
		return fmt.Errorf("apply-to '%s' unrecognised; should be one of %s", p.ApplyTo, strings.Join(targets, ", "))
	}
	if len(p.Definition) == 0 {
		return errors.New("no policy provided: the definition is empty")
	}
	for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
		if slices.Contains(foreignPolicyKeys, key) {
			continue
		}
		value := scalar(p.Definition[key])
		known, err := queue.CheckPolicyKey(key, value, p.Operator)
		if key == AlternateExchange && !p.Operator {
			if _, known = value.Text(); !known {
				err = errors.New("expected the name of an exchange")
			}
		}
		if err != nil {
			return fmt.Errorf("%s is not a valid %s: %w", p.Definition[key], key, err)
		}
		if !known {
			return fmt.Errorf("'%s' is not a recognised %s setting", key, p.Key().Kind)
		}
		p.table = wire.AppendField(p.table, key, value)
	}
	p.pattern, err = pattern.Compile(p.Pattern)
	return errors.Join(err, checkName("policy", p.Name), checkName("vhost", p.VHost))
}

// scalar converts the JSON values that a policy key can have. Any other becomes void.
func scalar(raw json.RawMessage) wire.Value {
	var number *int64
	var fraction *float64
	var flag *bool
	var text *string
	if json.Unmarshal(raw, &number) == nil && number != nil {
		return wire.Int64Value(*number)
	}
	if json.Unmarshal(raw, &fraction) == nil && fraction != nil {
		return wire.FloatValue(*fraction)
	}
	if json.Unmarshal(raw, &flag) == nil && flag != nil {
		return wire.BoolValue(*flag)
	}
	if json.Unmarshal(raw, &text) == nil && text != nil {
		return wire.TextValue(*text)
	}
	return wire.Value{Kind: 'V'}
}

// appliesTo takes "exchanges", "classic_queues" or "quorum_queues" as the kind.
func (p *Policy) appliesTo(name, kind string) bool {
	return (p.ApplyTo == "all" || p.ApplyTo == kind || p.ApplyTo == "queues" && kind != applyToExchanges) && p.pattern.Match(name)
}

// Applied is the policies that govern one queue or exchange. Either may be nil.
type Applied struct {
	Policy, Operator *Policy
	Definition       wire.Table // of the two together
}

func (v *VHost) applied(name, kind string) Applied { return applied(v.policies, name, kind) }

func applied(policies []*Policy, name, kind string) (a Applied) {
	var ceiling wire.Table
	for _, p := range policies {
		switch {
		case !p.Operator && a.Policy == nil && p.appliesTo(name, kind):
			a.Policy, a.Definition = p, p.table
		case p.Operator && a.Operator == nil && kind != applyToExchanges && p.appliesTo(name, kind):
			a.Operator, ceiling = p, p.table
		}
	}
	if a.Operator != nil {
		a.Definition = queue.MergePolicies(a.Definition, ceiling)
	}
	return a
}

// Policies returns those that govern the queue.
func (q *Queue) Policies() Applied {
	q.Host.catalog.mu.RLock()
	defer q.Host.catalog.mu.RUnlock()
	return q.Host.applied(q.Name, q.Type+"_queues")
}

// ExchangePolicies returns those that govern an exchange.
func (v *VHost) ExchangePolicies(x *Exchange) Applied {
	if x.Name == "" {
		return Applied{}
	}
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return v.applied(x.Name, applyToExchanges)
}

// updatePolicy follows the change of one policy through to what it governs.
func (v *VHost) updatePolicy(key record.SettingKey) {
	p, _ := v.catalog.settings[key].Setting.(*Policy)
	var changed []*Policy
	v.policies, changed = replacePolicy(v.policies, key, p)
	for _, q := range v.queues {
		if slices.ContainsFunc(changed, func(p *Policy) bool { return p.pattern.Match(q.Name) }) {
			q.Configure(v.queueOptions(q.Definition()))
		}
	}
	for _, x := range v.exchanges {
		v.configureExchange(x)
	}
}

// replacePolicy returns a new list in which p, which may be nil, has a key;
// and the policy of that key as it was and as it is.
func replacePolicy(policies []*Policy, key record.SettingKey, p *Policy) (after, changed []*Policy) {
	for _, old := range policies {
		if old.Key() == key {
			changed = append(changed, old)
		} else {
			after = append(after, old)
		}
	}
	if p != nil {
		after, changed = append(after, p), append(changed, p)
	}
	slices.SortFunc(after, func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return after, changed
}

// Effect is what a change would do to one queue's options.
type Effect struct {
	Queue         *Queue
	Before, After queue.Options
	Policies      Applied // afterwards
}

// PreviewPolicy returns the queues whose options would change if a policy were set or, with remove, removed.
func (v *VHost) PreviewPolicy(p *Policy, remove bool) (effects []Effect, err error) {
	key := p.Key()
	if remove {
		p = nil
	} else {
		prepared := *p
		p, prepared.table = &prepared, nil
		if err := p.prepare(); err != nil {
			return nil, err
		}
	}
	v.catalog.mu.RLock()
	before, queues := v.policies, values(v.queues)
	v.catalog.mu.RUnlock()
	after, _ := replacePolicy(before, key, p)
	for _, q := range queues {
		r, kind := q.Definition(), q.Type+"_queues"
		e := Effect{Queue: q, Before: queue.Resolve(r, applied(before, q.Name, kind).Definition), Policies: applied(after, q.Name, kind)}
		if e.After = queue.Resolve(r, e.Policies.Definition); e.After != e.Before && !q.Hidden {
			effects = append(effects, e)
		}
	}
	return effects, nil
}

// PreviewEdit returns what other arguments would do to the queue.
func (q *Queue) PreviewEdit(arguments wire.Table) Effect {
	r, policies := *q.Definition(), q.Policies()
	before := queue.Resolve(&r, policies.Definition)
	r.Arguments = arguments
	return Effect{q, before, queue.Resolve(&r, policies.Definition), policies}
}

// Warm matches, outside any lock, the patterns that applying some settings and
// declaring some names will need, since a pattern that backtracks can be slow.
// Call done when they have been applied.
func (c *Catalog) Warm(settings []*record.Setting, names map[string][]string) (done func()) {
	var records []*record.Setting
	for _, r := range settings {
		if r.Kind != kindPolicy && r.Kind != kindOperatorPolicy {
			continue
		}
		if s, err := decode(r); err == nil {
			p := s.(*Policy)
			for _, name := range slices.Concat(names[r.VHost], c.VHost(r.VHost).names()) {
				p.pattern.Warm(name)
			}
			c.warmed.Store(r, p)
			records = append(records, r)
		}
	}
	for vhost, coming := range names {
		c.VHost(vhost).Warm(coming...)
	}
	return func() {
		for _, r := range records {
			c.warmed.Delete(r)
		}
	}
}

// Warm is Catalog.Warm for names alone. The vhost may be nil.
func (v *VHost) Warm(names ...string) {
	if v == nil {
		return
	}
	v.catalog.mu.RLock()
	policies := v.policies
	v.catalog.mu.RUnlock()
	for _, p := range policies {
		for _, name := range names {
			p.pattern.Warm(name)
		}
	}
}

func (v *VHost) names() []string {
	if v == nil {
		return nil
	}
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return slices.AppendSeq(slices.Collect(maps.Keys(v.queues)), maps.Keys(v.exchanges))
}
