package console

import (
	"cmp"

	"github.com/warren/warren/internal/admin"
)

// withGrants adds the actions behind the sections of grants.
func withGrants(a actions) actions {
	a["grant"], a["revoke"], a["grant-topic"], a["revoke-topic"] = grant, revoke, grantTopic, revokeTopic
	return a
}

// grants returns the permissions of a user or in a vhost, whichever is given, with forms to add more.
func (r *request) grants(vhost, user string) ([]*section, error) {
	permissions, denied := r.actor.Permissions(vhost, user)
	topics, err := r.actor.TopicPermissions(vhost, user)
	if err := cmp.Or(denied, err); err != nil {
		return nil, err
	}
	other := r.vhostField()
	otherCell := func(vhost, _ string) cell { return named("vhost", "", vhost) }
	if user == "" {
		other = input("user", "User", "").needed()
		otherCell = func(_, user string) cell { return named("user", "", user) }
	}
	type row = admin.Permission
	type topic = admin.TopicPermission
	const patternHint = "Regular expressions of the names that the user may use. An empty one allows none."
	grant := r.fold("Grant or change a permission", "grant", "Set the permission", other,
		input("configure", "Configure", ".*").hint("Declare and delete."), input("write", "Write", ".*").hint("Publish."), input("read", "Read", ".*").hint("Consume and purge."))
	grant.Hint, grant.Open = patternHint, grant.Open || len(permissions) == 0
	return []*section{
		listing[row]{title: "Permissions", none: empty{Text: "None has been granted."}, columns: []column[row]{
			shown(other.Label, func(p *row) cell { return otherCell(p.VHost, p.User) }),
			shown("Configure", func(p *row) cell { return code(p.Configure) }),
			shown("Write", func(p *row) cell { return code(p.Write) }),
			shown("Read", func(p *row) cell { return code(p.Read) }),
			shown("", func(p *row) cell { return destroyer("Revoke", r.action("revoke", p.VHost, p.User)) }),
		}}.of(r, permissions),
		grant,
		listing[topic]{id: "topics-", title: "Topic permissions", none: empty{Text: "None, so every routing key is allowed."}, columns: []column[topic]{
			shown(other.Label, func(p *topic) cell { return otherCell(p.VHost, p.User) }),
			shown("Exchange", func(p *topic) cell { return exchangeCell(p.VHost, p.Exchange) }),
			shown("Write", func(p *topic) cell { return code(p.Write) }),
			shown("Read", func(p *topic) cell { return code(p.Read) }),
			shown("", func(p *topic) cell { return destroyer("Remove", r.action("revoke-topic", p.VHost, p.User, p.Exchange)) }),
		}}.of(r, topics),
		r.fold("Limit the routing keys on a topic exchange", "grant-topic", "Set the topic permission", other,
			input("exchange", "Exchange", "amq.topic").needed(), input("write", "Write", ".*").hint("Keys to publish with."), input("read", "Read", ".*").hint("Keys to bind with.")),
	}, nil
}

// grantee returns whom and where a form grants: one is the page's subject, and the other a field.
func (r *request) grantee() (vhost, user string) {
	if r.page == "user" {
		return r.field("vhost"), r.name()
	}
	return r.name(), r.field("user")
}

func grant(r *request) error {
	vhost, user := r.grantee()
	_, err := r.actor.SetPermission(admin.Permission{VHost: vhost, User: user, Configure: r.field("configure"), Write: r.field("write"), Read: r.field("read")})
	return r.done(err, r.here(), "Set the permission.")
}

func grantTopic(r *request) error {
	vhost, user := r.grantee()
	_, err := r.actor.SetTopicPermission(admin.TopicPermission{VHost: vhost, User: user, Exchange: r.field("exchange"), Write: r.field("write"), Read: r.field("read")})
	return r.done(err, r.here(), "Set the topic permission.")
}

func revoke(r *request) error {
	vhost, user := r.which(0), r.which(1)
	if !r.confirmed() {
		return &question{
			title: "Revoke this permission?", answer: "Revoke",
			consequence: "This shuts " + quoted(user) + " out of " + quoted(vhost) + ", and closes the user’s connections to it.",
		}
	}
	return r.done(r.actor.ClearPermission(vhost, user), r.here(), "Revoked the permission.")
}

func revokeTopic(r *request) error {
	vhost, user, exchange := r.which(0), r.which(1), r.which(2)
	if !r.confirmed() {
		return &question{
			title: "Remove this topic permission?", answer: "Remove",
			consequence: quoted(user) + " will be able to use any routing key on " + quoted(exchangeLabel(exchange)) + " in " + quoted(vhost) + ".",
		}
	}
	return r.done(r.actor.ClearTopicPermissions(vhost, user, exchange), r.here(), "Removed the topic permission.")
}
