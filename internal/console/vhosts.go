package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/internal/admin"
)

func vhostRoutes() map[string]route {
	return map[string]route{
		"vhosts": {"Virtual hosts", showVHosts, actions{"create": createVHost}},
		"vhost":  {"Virtual hosts", showVHost, withGrants(actions{"update": updateVHost, "delete": deleteVHost})},
		"limits": {"Limits", showLimits, actions{"vhost": setLimit, "user": setLimit, "clear": clearLimit}},
	}
}

func isProtected(s *admin.VHostSettings) bool { return bool(*orZero(s.Protected)) }

func vhostBadges(v *admin.VHost) []badge {
	return append(labels(v.Tags...), badges(badge{when(isProtected(&v.VHostSettings), "protected"), good})...)
}

func vhostFields(s *admin.VHostSettings) []field {
	return []field{
		input("description", "Description", s.Description), input("tags", "Tags", strings.Join(s.Tags, ", ")),
		selector("type", "Default queue type", s.DefaultQueueType, when(s.DefaultQueueType == "", []string{"default"})...).offering("classic", "quorum"),
		checkbox("protected", "Protect from deletion", isProtected(s)),
	}
}

func showVHosts(r *request) (*page, error) {
	vhosts, err := r.actor.VHosts(admin.Ranges{})
	type row = admin.VHost
	manages, name := r.actor.Has(admin.Administrator), func(v *row) string { return v.Name }
	list := listing[row]{text: name, none: empty{Title: "No virtual hosts", Text: "An administrator can create one, or give your user permissions in one."}, columns: []column[row]{
		words("Name", name).as(func(v *row) cell {
			return cell{Text: v.Name, Href: when(manages, pageOf("vhost", "", v.Name)), Badges: vhostBadges(v)}
		}),
		words("Description", func(v *row) string { return v.Description }).wide(),
		figure("Ready", count, func(v *row) int64 { return v.Ready }),
		figure("Unacked", count, func(v *row) int64 { return v.Unacknowledged }),
		figure("Published", rate, func(v *row) float64 { return orZero(v.MessageStats).PublishDetails.Rate }),
		figure("Delivered", rate, func(v *row) float64 { return orZero(v.MessageStats).DeliverGetDetails.Rate }).wide(),
	}}
	create := r.fold("New virtual host", "create", "Create virtual host", append([]field{input("name", "Name", "").needed()}, vhostFields(new(admin.VHostSettings))...)...)
	return (&page{Title: "Virtual hosts", Live: true}).add(when(manages, create), list.of(r, vhosts)), err
}

func (r *request) putVHost(name string, mode admin.Mode, notice string) error {
	_, err := r.actor.PutVHost(name, admin.VHostSettings{
		Description: r.field("description"), Tags: r.tags(), Protected: new(admin.Flag(r.checked("protected"))),
		DefaultQueueType: when(r.field("type") != "default", r.field("type")),
	}, mode)
	return r.done(err, pageOf("vhost", "", name), notice)
}

func createVHost(r *request) error {
	return r.putVHost(r.field("name"), admin.CreateOnly, "Created the virtual host, with all permissions for you.")
}

func updateVHost(r *request) error {
	return r.putVHost(r.name(), admin.Replace, "Saved the virtual host.")
}

func showVHost(r *request) (*page, error) {
	t := r.timeline(r.actor.ObjectSpans())
	v, err := r.actor.VHost(r.name(), t.Ranges())
	if err != nil {
		return nil, err
	}
	grants, err := r.grants(v.Name, "")
	p := &page{Title: v.Name, Badges: vhostBadges(&v), Live: true, Buttons: []cell{
		{Text: "Queues", Href: link("queues", "vhost", v.Name)}, when(!isProtected(&v.VHostSettings), destroyer("Delete", r.action("delete"))),
	}}
	return p.add(t.section(t.messageRates(v.MessageStats), t.backlog(&v.Lengths), t.traffic(&v.Traffic))).add(grants...).
		add(r.form("Settings", "update", "Save", vhostFields(&v.VHostSettings)...)), err
}

func deleteVHost(r *request) error {
	if !r.confirmed() {
		v, gone := r.actor.VHost(r.name(), admin.Ranges{})
		queues, err := r.actor.Queues(r.name(), admin.Ranges{})
		return cmp.Or[error](gone, err, &question{
			title: "Delete the virtual host " + quoted(r.name()) + "?", answer: "Delete the virtual host",
			consequence: "This destroys " + counted(len(queues), "queue") + " with " + counted(v.Messages, "message") +
				", and all its exchanges, bindings, policies and permissions. Its connections are closed. It cannot be undone.",
		})
	}
	return r.done(r.actor.DeleteVHost(r.name()), "vhosts", "Deleted the virtual host "+quoted(r.name())+".")
}

func showLimits(r *request) (*page, error) {
	ofVHosts, denied := r.actor.VHostLimits("")
	ofUsers, err := r.actor.UserLimits("")
	manages, value := r.actor.Has(admin.Administrator), numeric("value", "At most", "").needed()
	return (&page{Title: "Limits"}).add(
		r.limitList("vhost", "Virtual host", ofVHosts),
		when(manages, r.fold("Limit a virtual host", "vhost", "Set the limit",
			selector("owner", "Virtual host", "", r.actor.VHostNames()...), selector("limit", "Limit", "", "max-connections", "max-queues"), value)),
		r.limitList("user", "User", ofUsers),
		when(manages, r.fold("Limit a user", "user", "Set the limit",
			input("owner", "User", "").needed(), selector("limit", "Limit", "", "max-connections", "max-channels"), value)),
	), cmp.Or(denied, err)
}

func (r *request) limitList(kind, label string, owned []admin.OwnedLimits) *section {
	type limit struct {
		owner, name string
		value       int64
	}
	var limits []limit
	for _, o := range owned {
		for _, name := range slices.Sorted(maps.Keys(o.Limits)) {
			limits = append(limits, limit{o.VHost + o.User, name, o.Limits[name]})
		}
	}
	return listing[limit]{id: kind + "-", title: label + "s", none: empty{Text: "None has a limit."}, columns: []column[limit]{
		words(label, func(l *limit) string { return l.owner }),
		words("Limit", func(l *limit) string { return l.name }),
		figure("At most", func(n float64) string { return cmp.Or(when(n < 0, "no limit"), count(n)) }, func(l *limit) int64 { return l.value }),
		when(r.actor.Has(admin.Administrator), shown("", func(l *limit) cell { return destroyer("Remove", r.action("clear", kind, l.owner, l.name)) })),
	}}.of(r, limits)
}

func (r *request) storeLimit(kind, owner, name string, value *int64) error {
	if kind == "user" {
		return r.actor.SetUserLimit(owner, name, value)
	}
	return r.actor.SetVHostLimit(owner, name, value)
}

func setLimit(r *request) error {
	value, err := r.number("value")
	if value == nil {
		return cmp.Or(err, invalid("give the limit’s value"))
	}
	return r.done(r.storeLimit(r.query.Get("do"), r.field("owner"), r.field("limit"), value), r.here(), "Set the limit.")
}

func clearLimit(r *request) error {
	if !r.confirmed() {
		return &question{title: "Remove this limit?", answer: "Remove", consequence: quoted(r.which(1)) + " will no longer be held to its " + r.which(2) + "."}
	}
	return r.done(r.storeLimit(r.which(0), r.which(1), r.which(2), nil), r.here(), "Removed the limit.")
}
