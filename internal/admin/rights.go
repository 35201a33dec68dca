package admin

import (
	"cmp"
	"slices"

	"github.com/warren/warren/internal/catalog"
)

// Rights are what an actor's permission allows on one name. They tell a page
// what to offer; each operation still checks for itself.
type Rights struct{ Configure, Write, Read bool }

// Rights returns those on a queue or an exchange, of which "" is the default one.
func (u *Actor) Rights(vhost, name string) Rights {
	p := catalog.Find(u.admin.catalog, &catalog.Permission{VHost: vhost, User: u.name})
	may := func(r catalog.Right) bool { return u.operator || p.Allows(r, cmp.Or(name, "amq.default")) }
	return Rights{may(catalog.Configure), may(catalog.Write), may(catalog.Read)}
}

// VHostNames lists the vhosts that the actor may look inside, without counting what is in them.
func (u *Actor) VHostNames() []string {
	vhosts, _ := u.scope("") // only a named one can be refused
	return convert(vhosts, func(v *catalog.VHost) string { return v.Name })
}

// MayClose reports whether the actor may close a user's connections.
func (u *Actor) MayClose(owner string) bool { return u.disconnect(owner, nil, "") == nil }

// MaySetPolicy reports whether the actor may set and clear policies of a kind.
func (u *Actor) MaySetPolicy(kind PolicyKind) bool { return u.Has(kind.role()) }

// Alarms lists the resources whose shortage, on any node, blocks publishers now.
func (u *Actor) Alarms() []string {
	resources := convert(u.admin.clusterAlarms(), func(a Alarm) string { return a.Resource })
	slices.Sort(resources)
	slices.Reverse(resources) // memory first
	return slices.Compact(resources)
}
