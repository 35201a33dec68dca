package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"

	"github.com/warren/warren/internal/catalog"
)

// PolicyKind tells the policies of users from those of operators, which cap them.
type PolicyKind bool

// The kinds of policy.
const (
	UserPolicy     PolicyKind = false
	OperatorPolicy PolicyKind = true
)

func (k PolicyKind) role() Role {
	if k == OperatorPolicy {
		return Administrator
	}
	return Policymaker
}

// PolicySettings describe a policy.
type PolicySettings struct {
	Pattern    *string                 `json:"pattern"`
	ApplyTo    string                  `json:"apply-to"` // the default is all
	Definition Object[json.RawMessage] `json:"definition"`
	Priority   Number                  `json:"priority"`
}

func (s *PolicySettings) setting(kind PolicyKind, vhost, name string) (*catalog.Policy, error) {
	if s.Pattern == nil {
		return nil, invalid("policy '%s' has no pattern; to match every name, give \".*\"", name)
	}
	return &catalog.Policy{
		VHost: vhost, Name: name, Operator: bool(kind),
		Pattern: *s.Pattern, ApplyTo: cmp.Or(s.ApplyTo, "all"), Priority: int64(s.Priority), Definition: s.Definition,
	}, nil
}

// Policy sets arguments on the queues and exchanges whose names match.
type Policy struct {
	VHost string `json:"vhost,omitempty"`
	Name  string `json:"name"`
	PolicySettings
}

func policyView(p *catalog.Policy) Policy {
	return Policy{p.VHost, p.Name, PolicySettings{new(p.Pattern), p.ApplyTo, maps.Clone(p.Definition), Number(p.Priority)}}
}

func policyName(p *catalog.Policy) Text {
	if p == nil {
		return ""
	}
	return Text(p.Name)
}

// Policies lists policies, by vhost and name.
func (u *Actor) Policies(kind PolicyKind, vhost string) ([]Policy, error) {
	covered, err := u.covers(vhost)
	if err != nil {
		return nil, err
	}
	all := catalog.All[*catalog.Policy](u.admin.catalog)
	return convert(keep(all, func(p *catalog.Policy) bool { return p.Operator == bool(kind) && covered(p.VHost) }), policyView), nil
}

// Policy returns a policy.
func (u *Actor) Policy(kind PolicyKind, vhost, name string) (Policy, error) {
	if err := u.enterAs(kind.role(), vhost); err != nil {
		return Policy{}, err
	}
	p, err := find(u.admin, &catalog.Policy{VHost: vhost, Name: name, Operator: bool(kind)})
	if err != nil {
		return Policy{}, err
	}
	return policyView(p), nil
}

// SetPolicy creates or replaces a policy. It holds for existing queues at once.
func (u *Actor) SetPolicy(kind PolicyKind, vhost, name string, s PolicySettings) (created bool, err error) {
	p, err := s.setting(kind, vhost, name)
	if err := cmp.Or(u.enterAs(kind.role(), vhost), err); err != nil {
		return false, err
	}
	logLosses := u.foreseeLosses(p, false)
	if created, err = u.store(p); err == nil {
		logLosses()
	}
	return created, err
}

// ClearPolicy removes a policy.
func (u *Actor) ClearPolicy(kind PolicyKind, vhost, name string) error {
	if err := u.enterAs(kind.role(), vhost); err != nil {
		return err
	}
	p := &catalog.Policy{VHost: vhost, Name: name, Operator: bool(kind)}
	logLosses := u.foreseeLosses(p, true)
	err := u.remove(p)
	if err == nil {
		logLosses()
	}
	return err
}

// foreseeLosses makes a dry run, and returns what puts its losses in the log once the change is made.
// The change does not wait for a long queue to be read, so the counts may be too low.
func (u *Actor) foreseeLosses(p *catalog.Policy, remove bool) (log func()) {
	ctx, cancel := context.WithTimeout(context.Background(), searchPatience)
	defer cancel()
	preview, err := u.previewPolicy(ctx, p, remove) // the change itself reports a bad policy
	return func() {
		for _, q := range preview.Queues {
			if l := q.Loss; l.Messages > 0 {
				u.admin.options.Logger.Warn("a change of policy takes messages out of a queue", "vhost", p.VHost, "policy", p.Name, "queue", q.Name,
					"dropped", l.Dropped, "dead_lettered", l.DeadLettered, "parked", l.Parked, "counted_all", err == nil)
			}
		}
	}
}
