package console

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/admin"
)

func policyPage(kind admin.PolicyKind) string {
	return when(kind == admin.OperatorPolicy, "operator-") + "policy"
}

func policyNoun(kind admin.PolicyKind) string { return strings.ReplaceAll(policyPage(kind), "-", " ") }

func policyRoutes() map[string]route {
	routes := map[string]route{"policies": {"Policies", showPolicies, actions{}}}
	for _, kind := range []admin.PolicyKind{admin.UserPolicy, admin.OperatorPolicy} {
		routes["policies"].actions[policyPage(kind)] = func(r *request) error { return r.setPolicy(kind, r.field("vhost"), r.field("name")) }
		routes[policyPage(kind)] = route{"Policies", func(r *request) (*page, error) { return r.showPolicy(kind) }, actions{
			"update": func(r *request) error { return r.setPolicy(kind, r.vhost(), r.name()) },
			"delete": func(r *request) error { return r.deletePolicy(kind) },
		}}
	}
	return routes
}

func policyFields(s *admin.PolicySettings) []field {
	return []field{
		input("pattern", "Pattern", *orZero(s.Pattern)).like(`^orders\.`).hint("A regular expression of names."),
		selector("apply-to", "Applies to", s.ApplyTo, "queues", "classic_queues", "quorum_queues", "streams", "exchanges", "all"),
		numeric("priority", "Priority", strconv.FormatInt(int64(s.Priority), 10)).hint("The highest match holds."),
		area("definition", "Definition", encodePairs(s.Definition)).needed().like(strings.ReplaceAll(argumentsExample, "x-", "")).hint(pairsHint),
	}
}

func showPolicies(r *request) (*page, error) {
	p := &page{Title: "Policies", Scoped: true}
	type row = admin.Policy
	for _, kind := range []admin.PolicyKind{admin.UserPolicy, admin.OperatorPolicy} {
		policies, err := r.actor.Policies(kind, r.vhost())
		if err != nil {
			return nil, err
		}
		name := func(p *row) string { return p.Name }
		list := listing[row]{id: policyPage(kind) + "-", text: when(len(policies) > pageSize, name), columns: []column[row]{
			words("Name", name).as(func(p *row) cell { return r.policyCell(kind, p.VHost, p.Name) }),
			vhostColumn(r, func(p *row) string { return p.VHost }),
			shown("Pattern", func(p *row) cell { return code(*p.Pattern) }),
			words("Applies to", func(p *row) string { return p.ApplyTo }).wide(),
			shown("Definition", func(p *row) cell { return code(encodePairs(p.Definition)) }),
			figure("Priority", count, func(p *row) int64 { return int64(p.Priority) }).wide(),
		}}
		list.title, list.none.Text = "Policies", "None yet. A policy sets arguments on every queue or exchange whose name matches, and can be changed at any time."
		if kind == admin.OperatorPolicy {
			list.title, list.none.Text = "Operator policies", "None yet. An operator policy caps what arguments and other policies may ask for."
		}
		fields := append([]field{input("name", "Name", "").needed(), r.vhostField()}, policyFields(new(admin.PolicySettings))...)
		p.add(list.of(r, policies), when(r.actor.MaySetPolicy(kind), r.fold("New "+policyNoun(kind), policyPage(kind), "Preview the policy", fields...)))
	}
	return p, nil
}

func (r *request) showPolicy(kind admin.PolicyKind) (*page, error) {
	policy, err := r.actor.Policy(kind, r.vhost(), r.name())
	p := &page{Title: policy.Name, Badges: labels(policyNoun(kind)), Buttons: []cell{destroyer("Delete", r.action("delete"))}}
	return p.add(r.form("Edit", "update", "Preview the change", policyFields(&policy.PolicySettings)...)), err
}

func (r *request) setPolicy(kind admin.PolicyKind, vhost, name string) error {
	definition, badDefinition := decodePairs[admin.Object[json.RawMessage]](r.field("definition"))
	priority, err := r.number("priority")
	if err := cmp.Or(badDefinition, err); err != nil {
		return err
	}
	s := admin.PolicySettings{Pattern: new(r.field("pattern")), ApplyTo: r.field("apply-to"), Definition: definition, Priority: admin.Number(*orZero(priority))}
	if !r.confirmed() {
		_, absent := r.actor.Policy(kind, vhost, name)
		verb := cmp.Or(when(absent == nil, "Replace"), "Create") + " the " + policyNoun(kind)
		preview, err := r.actor.PreviewPolicy(r.Context(), kind, vhost, name, s)
		return cmp.Or[error](err, r.previewed(verb+" "+quoted(name)+"?", verb, vhost, preview))
	}
	_, err = r.actor.SetPolicy(kind, vhost, name, s)
	return r.done(err, "policies", "Set the "+policyNoun(kind)+" "+quoted(name)+".")
}

func (r *request) deletePolicy(kind admin.PolicyKind) error {
	if verb := "Delete the " + policyNoun(kind); !r.confirmed() {
		preview, err := r.actor.PreviewClearPolicy(r.Context(), kind, r.vhost(), r.name())
		q := r.previewed(verb+" "+quoted(r.name())+"?", verb, r.vhost(), preview)
		q.harmless = false
		return cmp.Or[error](err, q)
	}
	return r.done(r.actor.ClearPolicy(kind, r.vhost(), r.name()), "policies", "Deleted the "+policyNoun(kind)+" "+quoted(r.name())+".")
}
