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
	var text *string
	if json.Unmarshal(raw, &number) == nil && number != nil {
		return wire.Int64Value(*number)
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

func (v *VHost) applied(name, kind string) (a Applied) {
	var ceiling wire.Table
	for _, p := range v.policies {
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
	var changed []*Policy // as it was, and as it is
	if at := slices.IndexFunc(v.policies, func(p *Policy) bool { return p.Key() == key }); at >= 0 {
		changed = append(changed, v.policies[at])
		v.policies = slices.Delete(v.policies, at, at+1)
	}
	if p, ok := v.catalog.settings[key].Setting.(*Policy); ok {
		changed, v.policies = append(changed, p), append(v.policies, p)
	}
	slices.SortFunc(v.policies, func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	for _, q := range v.queues {
		if slices.ContainsFunc(changed, func(p *Policy) bool { return p.pattern.Match(q.Name) }) {
			q.Configure(v.queueOptions(q.Queue.Queue))
		}
	}
	for _, x := range v.exchanges {
		v.configureExchange(x)
	}
}
