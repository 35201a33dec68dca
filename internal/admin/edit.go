package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// EffectiveSetting is the value that an argument has for a queue, and what gave it that.
type EffectiveSetting struct {
	Name   string          `json:"name"`
	Value  json.RawMessage `json:"value"` // null where a feature is off
	Source queue.Origin    `json:"source"`
	Policy string          `json:"policy,omitempty"` // its name, if one is the source
}

func effectiveSettings(r *record.Queue, applied catalog.Applied) []EffectiveSetting {
	var ceilings wire.Table
	if applied.Operator != nil {
		var t Table
		definition, _ := json.Marshal(applied.Operator.Definition) // it was checked when the policy was set
		_ = t.UnmarshalJSON(definition)
		ceilings = wire.Table(t)
	}
	return convert(queue.Settings(r, applied.Definition, ceilings), func(s queue.Setting) EffectiveSetting {
		policy := map[queue.Origin]*catalog.Policy{queue.ByPolicy: applied.Policy, queue.ByOperatorPolicy: applied.Operator}[s.Origin]
		return EffectiveSetting{s.Name, appendValue(nil, s.Value), s.Origin, string(policyName(policy))}
	})
}

// EffectiveSettings returns every setting of a queue with its source.
func (u *Actor) EffectiveSettings(vhost, name string) ([]EffectiveSetting, error) {
	q, err := u.findQueue(vhost, name)
	if err != nil {
		return nil, err
	}
	return effectiveSettings(q.Definition(), q.Policies()), nil
}

// QueueEdit changes some arguments of a queue, and leaves the others.
type QueueEdit struct {
	Set   Table    `json:"set,omitempty"`
	Unset []string `json:"unset,omitempty"`
}

// withEdit calls use with a queue and the arguments that an edit would give it, if the actor may make that edit.
func (u *Actor) withEdit(vhost, name string, e QueueEdit, use func(*broker.Client, *catalog.Queue, wire.Table) error) error {
	q, err := u.findQueue(vhost, name)
	if err != nil {
		return err
	}
	if len(e.Set) == 0 && len(e.Unset) == 0 {
		return invalid("the edit is empty; give arguments to set or to unset")
	}
	if n := len(e.Set) + len(q.Arguments()); n > maxPropertyBytes || len(e.Unset) > maxEditedArguments {
		return invalid("a queue's arguments may take %d bytes, and an edit may unset %d", maxPropertyBytes, maxEditedArguments)
	}
	arguments := q.Arguments()
	for _, key := range e.Unset {
		if _, both := wire.Table(e.Set).Get(key); both {
			return invalid("'%s' is both set and unset", key)
		}
		arguments = arguments.Without(key)
	}
	for key, value := range wire.Table(e.Set).All() {
		arguments = arguments.With(string(key), value)
	}
	return u.visit(vhost, func(c *broker.Client) error {
		if _, err := c.CheckEdit(name, arguments); err != nil {
			return err
		}
		return use(c, q, arguments)
	})
}

const maxEditedArguments = 1000

// EditQueue changes a queue's arguments. Its messages stay, and the new arguments apply to them at once.
func (u *Actor) EditQueue(vhost, name string, e QueueEdit) error {
	u.admin.editing.Lock()
	defer u.admin.editing.Unlock()
	return u.withEdit(vhost, name, e, func(c *broker.Client, q *catalog.Queue, arguments wire.Table) error {
		before := q.Arguments()
		if err := c.EditQueue(name, arguments); err != nil {
			return err
		}
		u.audit("edited a queue", "vhost", vhost, "queue", name, "before", string(appendTable(nil, before)), "after", string(appendTable(nil, arguments)))
		return nil
	})
}

// Preview is what a change would do if it were made now.
type Preview struct {
	Queues   []QueueChange `json:"queues"` // by name; only those that change
	Warnings []string      `json:"warnings"`
}

// QueueChange is what a change would do to one queue.
type QueueChange struct {
	Name     string          `json:"name"`
	Settings []SettingChange `json:"settings"`
	Ready    int             `json:"messages_ready"` // before it
	Loss     Loss            `json:"loss"`
	// MayExpire is set if the queue has no consumer and x-expires would delete it
	// sooner than it would now. The time counts from the change.
	MayExpire bool `json:"may_expire"`
}

// SettingChange is a setting that would get another value.
type SettingChange struct {
	Before EffectiveSetting `json:"before"`
	After  EffectiveSetting `json:"after"`
}

// PreviewEdit is the dry run of EditQueue.
func (u *Actor) PreviewEdit(ctx context.Context, vhost, name string, e QueueEdit) (p Preview, err error) {
	p = Preview{[]QueueChange{}, []string{}}
	err = u.withEdit(vhost, name, e, func(_ *broker.Client, q *catalog.Queue, arguments wire.Table) error {
		edited, effect := *q.Definition(), q.PreviewEdit(arguments)
		edited.Arguments = arguments
		p.warnOfEdit(e, q.Definition(), effectiveSettings(&edited, effect.Policies))
		return u.admin.addEffect(ctx, &p, effect, &edited)
	})
	return p, err
}

func (p *Preview) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *Preview) warnOfEdit(e QueueEdit, before *record.Queue, settings []EffectiveSetting) {
	for _, key := range e.Unset {
		if _, had := before.Arguments.Get(key); !had {
			p.warn("the queue has no argument '%s' to unset", key)
		}
	}
	for key := range wire.Table(e.Set).All() {
		switch at := slices.IndexFunc(settings, func(s EffectiveSetting) bool { return s.Name == string(key) || s.Name == "x-"+string(key) }); {
		case at < 0:
			p.warn("'%s' has no effect in Warren%s", key, suggestArgument(key))
		case settings[at].Name != string(key):
			p.warn("'%s' has no effect as an argument; did you mean '%s'?", key, settings[at].Name)
		case settings[at].Policy != "":
			p.warn("'%s' stays %s, since the policy '%s' sets the lower limit", key, settings[at].Value, settings[at].Policy)
		}
	}
}

func suggestArgument(key []byte) string {
	for _, unknown := range queue.UnknownArguments(wire.AppendField(nil, string(key), wire.Value{Kind: 'V'})) {
		if unknown.Nearest != "" {
			return "; did you mean '" + unknown.Nearest + "'?"
		}
	}
	return ""
}

// PreviewPolicy is the dry run of SetPolicy.
func (u *Actor) PreviewPolicy(ctx context.Context, kind PolicyKind, vhost, name string, s PolicySettings) (Preview, error) {
	p, err := s.setting(kind, vhost, name)
	if err := cmp.Or(u.enterAs(kind.role(), vhost), err); err != nil {
		return Preview{}, err
	}
	return u.previewPolicy(ctx, p, false)
}

// PreviewClearPolicy is the dry run of ClearPolicy. Another policy may take the place of the one that goes.
func (u *Actor) PreviewClearPolicy(ctx context.Context, kind PolicyKind, vhost, name string) (Preview, error) {
	if _, err := u.Policy(kind, vhost, name); err != nil {
		return Preview{}, err
	}
	return u.previewPolicy(ctx, &catalog.Policy{VHost: vhost, Name: name, Operator: bool(kind)}, true)
}

func (u *Actor) previewPolicy(ctx context.Context, policy *catalog.Policy, remove bool) (Preview, error) {
	p := Preview{[]QueueChange{}, []string{}}
	v, err := u.enter(policy.VHost)
	if err != nil {
		return p, err
	}
	effects, err := v.PreviewPolicy(policy, remove)
	if err != nil {
		return p, invalid("%v", err)
	}
	for _, key := range policy.IneffectiveKeys() {
		p.warn("'%s' has no effect in Warren", key)
	}
	slices.SortFunc(effects, func(a, b catalog.Effect) int { return strings.Compare(a.Queue.Name, b.Queue.Name) })
	for _, effect := range effects {
		if err := u.admin.addEffect(ctx, &p, effect, effect.Queue.Definition()); err != nil {
			return p, err
		}
	}
	return p, nil
}

// addEffect takes the queue's definition as it would be.
func (a *Admin) addEffect(ctx context.Context, p *Preview, e catalog.Effect, definition *record.Queue) (err error) {
	q := e.Queue
	stats := a.engine.QueueStats([]*catalog.Queue{q})
	if len(stats) == 0 || e.Before == e.After {
		return nil
	}
	change := QueueChange{
		Name: q.Name, Settings: []SettingChange{}, Ready: stats[0].Ready.Messages,
		MayExpire: e.After.ExpiresMillis < e.Before.ExpiresMillis && stats[0].Consumers == 0,
	}
	before := effectiveSettings(q.Definition(), q.Policies())
	for i, after := range effectiveSettings(definition, e.Policies) {
		if !slices.Equal(after.Value, before[i].Value) {
			change.Settings = append(change.Settings, SettingChange{before[i], after})
		}
	}
	change.Loss, err = a.forecast(ctx, e, stats[0].Ready)
	p.Queues = append(p.Queues, change)
	return err
}
