package queue

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/spelling"
	"github.com/warren/warren/internal/wire"
)

func invalidArgument(name, subject string, cause error) error {
	return wire.Errorf(wire.PreconditionFailed, "invalid arg '%s' for %s: %v", name, subject, cause)
}

// CheckArguments validates the arguments of a declare.
func CheckArguments(r *record.Queue) error {
	var o Options
	for name, value := range r.Arguments.All() {
		if a := argumentNamed(string(name)); a != nil {
			if err := a.set(&o, value); err != nil {
				return invalidArgument(a.name, Describe(r.VHost, r.Name), err)
			}
		}
	}
	if o.RekeysDeadLetters && !o.DeadLetters {
		return invalidArgument(deadLetterKeyArgument, Describe(r.VHost, r.Name), errors.New("routing_key_but_no_dlx_defined"))
	}
	if (o.Retry.OnFailed || o.Retry.OnReturned) && o.Retry.MinMillis == 0 {
		return invalidArgument(retryTypeArgument, Describe(r.VHost, r.Name), errors.New("it needs x-delayed-retry-min"))
	}
	return nil
}

// CheckExchangeArguments validates those arguments of an exchange that queues have too.
func CheckExchangeArguments(table wire.Table, subject string) error {
	for _, a := range arguments {
		if value, ok := table.Get(a.name); ok && a.exchange {
			if err := a.set(&Options{}, value); err != nil {
				return invalidArgument(a.name, subject, err)
			}
		}
	}
	return nil
}

// CompareExchangeArguments adds the differences in those same arguments.
func (d *Differences) CompareExchangeArguments(received, current wire.Table) {
	for _, a := range arguments {
		if a.exchange {
			d.CompareArgument(a.name, received, current)
		}
	}
}

// TypeOf returns the queue type that valid arguments ask for, or else the fallback.
func TypeOf(table wire.Table, fallback string) string {
	value, _ := table.Get(typeArgument)
	if name, _ := value.Text(); name == Classic || name == Quorum {
		return name
	}
	return fallback
}

// UnknownArgument is an x- argument that has no meaning here.
type UnknownArgument struct {
	Name    string
	Nearest string // the known name that it resembles, if any
}

// UnknownArguments lists the x- arguments that the table of arguments lacks.
func UnknownArguments(table wire.Table) (unknown []UnknownArgument) {
	for key := range table.All() {
		name := string(key)
		if !strings.HasPrefix(name, "x-") || argumentNamed(name) != nil {
			continue
		}
		var known []string
		for _, a := range arguments {
			known = append(known, a.name)
		}
		nearest, _ := spelling.Nearest(name, known)
		unknown = append(unknown, UnknownArgument{name, nearest})
	}
	return unknown
}

// Compare lists how a redeclare departs from the queue as it stands.
func Compare(received, current *record.Queue) (d Differences) {
	if current.Owner == 0 { // an exclusive queue is never stored, whatever it says
		d.Compare("durable", fmt.Sprint(received.Durable), fmt.Sprint(current.Durable))
	}
	d.Compare("auto_delete", fmt.Sprint(received.AutoDelete), fmt.Sprint(current.AutoDelete))
	d.Compare(typeArgument, received.Type, current.Type)
	for _, a := range arguments {
		if !a.ignored {
			d.CompareArgument(a.name, received.Arguments, current.Arguments)
		}
	}
	return d
}

// CheckPolicyKey validates one entry of a policy, and reports whether the key concerns queues.
func CheckPolicyKey(key string, value wire.Value, operator bool) (known bool, err error) {
	for _, a := range arguments {
		if (a.policy == key || a.exchange && a.name == key) && key != "" && (a.operator || !operator) {
			return true, a.set(&Options{}, value)
		}
	}
	return false, nil
}

// lower reports whether a is the tighter limit. A negative one is no limit.
func lower(a, b wire.Value) bool {
	x, _ := a.Int()
	y, _ := b.Int()
	return uint64(x) < uint64(y)
}

// MergePolicies lays an operator policy over an ordinary one. Of two limits the lower holds.
func MergePolicies(policy, operator wire.Table) wire.Table {
	for _, a := range arguments {
		if ceiling, ok := operator.Get(a.policy); ok && a.operator {
			if own, ok := policy.Get(a.policy); !ok || a.merge != lowerWins || lower(ceiling, own) {
				policy = policy.With(a.policy, ceiling)
			}
		}
	}
	return policy
}

// Resolve returns the options of a queue under a policy, which may be empty.
// A value that is not valid counts as not set.
func Resolve(r *record.Queue, policy wire.Table) Options {
	o := Options{
		MessageTTLMillis: Unlimited, ExpiresMillis: Unlimited,
		MaxLength: Unlimited, MaxLengthBytes: Unlimited, DeliveryLimit: Unlimited,
		Retry: Retry{MaxMillis: Unlimited}, Deduplication: Deduplication{TTLMillis: Unlimited, Size: Unlimited},
	}
	if r.Type == Quorum {
		o.DeliveryLimit = quorumDeliveryLimit
	}
	for _, a := range arguments {
		if value, origin := a.choose(r.Arguments, policy); origin != ByDefault {
			_ = a.set(&o, value)
		}
	}
	return o
}

// Origin says what gave a setting its value.
type Origin string

// The origins.
const (
	ByDefault        Origin = "default"
	ByArgument       Origin = "argument"
	ByPolicy         Origin = "policy"
	ByOperatorPolicy Origin = "operator_policy"
)

// choose returns the value that holds, of the queue's own and the policy's.
func (a *argument) choose(own, policy wire.Table) (wire.Value, Origin) {
	value, set := own.Get(a.name)
	if other, ok := a.inPolicy(policy); ok && (!set || a.merge == lowerWins && lower(other, value)) {
		return other, ByPolicy
	} else if set {
		return value, ByArgument
	}
	return wire.Value{Kind: 'V'}, ByDefault
}

// Setting is the value that an argument has in effect. It is void for a feature that is off.
type Setting struct {
	Name   string
	Value  wire.Value
	Origin Origin
}

// Settings explains Resolve, with a row for every argument that has an effect.
// It takes the merged policies, and the operator's among them.
func Settings(r *record.Queue, merged, operator wire.Table) (settings []Setting) {
	defaults := map[string]wire.Value{
		typeArgument: wire.TextValue(r.Type), "x-overflow": wire.TextValue("drop-head"), "x-dead-letter-strategy": wire.TextValue("at-most-once"),
		retryTypeArgument: wire.TextValue("disabled"), "x-deduplication-key": wire.TextValue("header"),
	}
	if r.Type == Quorum {
		defaults["x-delivery-limit"] = wire.Int64Value(quorumDeliveryLimit)
	}
	for _, a := range arguments {
		value, origin := a.choose(r.Arguments, merged)
		if ceiling, ok := a.inPolicy(operator); ok && origin == ByPolicy && ceiling.Equal(value) {
			origin = ByOperatorPolicy
		} else if usual, ok := defaults[a.name]; ok && origin == ByDefault {
			value = usual
		}
		if !strings.HasPrefix(a.help, noEffect) {
			settings = append(settings, Setting{a.name, value, origin})
		}
	}
	return settings
}

// Reference returns the table of arguments as Markdown.
func Reference() string {
	var b strings.Builder
	b.WriteString("| Argument | Policy key | Values | Meaning |\n|---|---|---|---|\n")
	for _, a := range arguments {
		policy := ""
		if a.policy != "" {
			policy = "`" + a.policy + "`"
		}
		help := a.help
		if a.ignored && a.name != typeArgument {
			help += " A redeclare may differ in it; the first value stays."
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", a.name, policy, a.values, help)
	}
	return b.String()
}
