package admin

import (
	"cmp"

	"github.com/warren/warren/internal/catalog"
)

// Permission lets a user into a vhost. Its patterns match the names of queues and exchanges.
type Permission struct {
	User      string `json:"user"`
	VHost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

func permissionView(p *catalog.Permission) Permission {
	return Permission{p.User, p.VHost, p.Configure, p.Write, p.Read}
}

func (p Permission) setting() catalog.Setting {
	return &catalog.Permission{User: p.User, VHost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read}
}

// TopicPermission limits the routing keys of a user on a topic exchange.
type TopicPermission struct {
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

func topicPermissionView(p *catalog.TopicPermission) TopicPermission {
	return TopicPermission{p.User, p.VHost, p.Exchange, p.Write, p.Read}
}

func (p TopicPermission) setting() catalog.Setting {
	return &catalog.TopicPermission{User: p.User, VHost: p.VHost, Exchange: p.Exchange, Write: p.Write, Read: p.Read}
}

// grants returns the permissions of one type in a vhost and of a user, either of which may be "" for all.
func grants[S catalog.Setting](u *Actor, vhost, user string) ([]S, error) {
	err := u.Require(Administrator)
	if err == nil && vhost != "" {
		_, err = u.enter(vhost)
	}
	if err == nil && user != "" {
		_, err = find(u.admin, &catalog.User{Name: user})
	}
	if err != nil {
		return nil, err
	}
	return keep(catalog.All[S](u.admin.catalog), func(s S) bool {
		return matches(vhost, s.Key().VHost) && matches(user, s.Key().User)
	}), nil
}

// Permissions lists permissions. The user, like the vhost, may be "" for all.
func (u *Actor) Permissions(vhost, user string) ([]Permission, error) {
	all, err := grants[*catalog.Permission](u, vhost, user)
	return convert(all, permissionView), err
}

// TopicPermissions lists topic permissions. The user, like the vhost, may be "" for all.
func (u *Actor) TopicPermissions(vhost, user string) ([]TopicPermission, error) {
	all, err := grants[*catalog.TopicPermission](u, vhost, user)
	return convert(all, topicPermissionView), err
}

// Permission returns a user's permission in a vhost.
func (u *Actor) Permission(vhost, user string) (Permission, error) {
	if err := u.Require(Administrator); err != nil {
		return Permission{}, err
	}
	p, err := find(u.admin, &catalog.Permission{VHost: vhost, User: user})
	if err != nil {
		return Permission{}, err
	}
	return permissionView(p), nil
}

// SetPermission grants or replaces a permission. It holds for open connections at once.
func (u *Actor) SetPermission(p Permission) (created bool, err error) { return u.grant(p.setting()) }

// SetTopicPermission grants or replaces a topic permission, and reports whether it is the user's first in the vhost.
func (u *Actor) SetTopicPermission(p TopicPermission) (created bool, err error) {
	others, _ := u.TopicPermissions(p.VHost, p.User) // grant fails for the same causes
	_, err = u.grant(p.setting())
	return len(others) == 0, err
}

func (u *Actor) grant(s catalog.Setting) (created bool, err error) {
	if err := u.Require(Administrator); err != nil {
		return false, err
	}
	created, err = u.store(s)
	return created, reclassify(err, NotFound) // as in RabbitMQ
}

// ClearPermission shuts a user out of a vhost, and closes their connections to it.
func (u *Actor) ClearPermission(vhost, user string) error {
	if err := u.Require(Administrator); err != nil {
		return err
	}
	return u.remove(&catalog.Permission{VHost: vhost, User: user})
}

// ClearTopicPermissions lifts a user's limits on the routing keys of an exchange, or with "" of all in the vhost.
func (u *Actor) ClearTopicPermissions(vhost, user, exchange string) error {
	all, err := grants[*catalog.TopicPermission](u, vhost, user)
	all = keep(all, func(p *catalog.TopicPermission) bool {
		return p.VHost == vhost && p.User == user && matches(exchange, p.Exchange)
	})
	if len(all) == 0 {
		return cmp.Or(err, missing("topic permission for user", user))
	}
	for _, p := range all {
		if err := u.remove(p); err != nil {
			return err
		}
	}
	return nil
}
