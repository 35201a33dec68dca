package admin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// Role is what a user's tags allow.
type Role uint8

// The roles. Each includes Management, and Administrator includes all.
const (
	Management Role = iota
	Policymaker
	Monitoring
	Administrator
)

// String returns the tag that gives the role.
func (r Role) String() string {
	return [...]string{"management", "policymaker", "monitoring", "administrator"}[r]
}

// Actor is someone who manages the broker. It holds the user's tags as they
// were at the login, so make one for each request.
type Actor struct {
	admin    *Admin
	name     string
	tags     []string
	operator bool
}

// Operator returns the owner of the data directory, who may do anything.
func (a *Admin) Operator() *Actor {
	return &Actor{admin: a, name: "operator", tags: []string{Administrator.String()}, operator: true}
}

// Login checks a password and that the user may manage anything.
func (a *Admin) Login(ctx context.Context, name, password string, from netip.Addr) (*Actor, error) {
	user, err := a.broker.Authenticate(ctx, name, password, from)
	if err != nil {
		a.loginsRefused.Add(1)
		a.options.Logger.Warn("refused a management login", "user", fmt.Sprintf("%.255s", name), "peer", from, "error", err)
		if ctx.Err() != nil {
			return nil, refusal(Unavailable, "%v", err)
		}
		if errors.Is(err, broker.ErrInvalidCredentials) {
			return nil, refusal(Denied, "Login failed")
		}
		return nil, refusal(Denied, "User can only log in via localhost: not from another machine or site, through a proxy, "+
			"or under a host name that management.allowed_hosts does not list")
	}
	a.loginsAccepted.Add(1)
	u := &Actor{admin: a, name: user.Name, tags: user.Tags}
	if err := u.Require(Management); err != nil {
		return nil, err
	}
	return u, nil
}

// Identity is who an actor is.
type Identity struct {
	Name     string   `json:"name"`
	Tags     []string `json:"tags"`
	Internal bool     `json:"is_internal_user"`
}

// Identity returns who the actor is.
func (u *Actor) Identity() Identity { return Identity{u.name, u.tags, true} }

// Has reports whether the actor has a role.
func (u *Actor) Has(role Role) bool {
	for r := range Administrator + 1 {
		if (r == role || r == Administrator || role == Management) && slices.Contains(u.tags, r.String()) {
			return true
		}
	}
	return false
}

// Require fails unless the actor has a role.
func (u *Actor) Require(role Role) error {
	if !u.Has(role) {
		return refusal(Denied, "Not %v user", role)
	}
	return nil
}

// is reports whether the actor is the user of that name.
func (u *Actor) is(user string) bool { return !u.operator && u.name == user }

// enters reports whether the actor may look inside a vhost.
func (u *Actor) enters(vhost string) bool {
	return u.Has(Administrator) || u.admin.catalog.Has((&catalog.Permission{VHost: vhost, User: u.name}).Key())
}

// sees reports whether the actor may know of a vhost and its totals.
func (u *Actor) sees(vhost string) bool { return u.Has(Monitoring) || u.enters(vhost) }

// enter returns a vhost that the actor may look inside.
func (u *Actor) enter(name string) (*catalog.VHost, error) {
	v := u.admin.catalog.VHost(name)
	switch {
	case v == nil:
		return nil, missing("vhost", name)
	case !u.enters(name):
		return nil, refusal(Denied, "User not authorised to access virtual host")
	}
	return v, nil
}

// enterAs is enter for an operation that takes a role.
func (u *Actor) enterAs(role Role, vhost string) error {
	if err := u.Require(role); err != nil {
		return err
	}
	_, err := u.enter(vhost)
	return err
}

// scope returns the vhosts that a listing covers, by name.
func (u *Actor) scope(vhost string) ([]*catalog.VHost, error) {
	if vhost == "" {
		return keep(u.admin.catalog.VHosts(), func(v *catalog.VHost) bool { return u.enters(v.Name) }), nil
	}
	v, err := u.enter(vhost)
	return []*catalog.VHost{v}, err
}

// covers returns a test for the vhosts that a listing covers.
func (u *Actor) covers(vhost string) (func(string) bool, error) {
	if vhost == "" {
		return u.enters, nil
	}
	_, err := u.enter(vhost)
	return func(name string) bool { return name == vhost }, err
}

// audit logs a change with who made it.
func (u *Actor) audit(what string, attributes ...any) {
	u.admin.options.Logger.Info(what, append(attributes, "by", u.name)...)
}

func (u *Actor) auditSetting(verb string, key record.SettingKey) {
	u.audit(verb+" a setting", "setting", describe(key))
}

// describe names a setting, and tells nothing of its contents.
func describe(key record.SettingKey) string {
	parts := keep([]string{key.VHost, key.User, key.Name}, func(part string) bool { return part != "" })
	return key.Kind + " '" + strings.Join(parts, "' '") + "'"
}

// store saves settings as one, and reports whether the first is new.
func (u *Actor) store(settings ...catalog.Setting) (created bool, err error) {
	u.admin.editing.Lock()
	defer u.admin.editing.Unlock()
	return u.storeLocked(settings...)
}

func (u *Actor) storeLocked(settings ...catalog.Setting) (created bool, err error) {
	created = !u.admin.catalog.Has(settings[0].Key())
	if err := u.admin.broker.Define(engine.Definitions{Settings: settings}); err != nil {
		return false, err
	}
	for _, s := range settings {
		u.auditSetting("stored", s.Key())
		u.admin.warnOfIneffective(s)
	}
	return created, nil
}

// warnOfIneffective logs what was accepted only so that a RabbitMQ's definitions import whole.
func (a *Admin) warnOfIneffective(s catalog.Setting) {
	switch s := s.(type) {
	case *catalog.Policy:
		if keys := s.IneffectiveKeys(); len(keys) > 0 {
			a.options.Logger.Warn("a policy has keys that have no effect in Warren", "vhost", s.VHost, "policy", s.Name, "keys", keys)
		}
	case *catalog.Parameter:
		if s.Component != "" {
			a.options.Logger.Warn("a parameter is stored but has no effect, since Warren lacks its component",
				"vhost", s.VHost, "component", s.Component, "parameter", s.Name)
		}
	}
}

// remove deletes a setting with all that depends on it.
func (u *Actor) remove(like catalog.Setting) error {
	u.admin.editing.Lock()
	defer u.admin.editing.Unlock()
	return u.removeLocked(like)
}

func (u *Actor) removeLocked(like catalog.Setting) error {
	switch existed, err := u.admin.broker.Undefine(like.Key()); {
	case err != nil:
		return err
	case !existed:
		return refusal(NotFound, "no %s", describe(like.Key()))
	}
	u.auditSetting("removed", like.Key())
	return nil
}

// find returns the stored setting with the same key as like.
func find[T any, S interface {
	*T
	catalog.Setting
}](a *Admin, like S) (S, error) {
	s := catalog.Find(a.catalog, like)
	if s == nil {
		return nil, refusal(NotFound, "no %s", describe(like.Key()))
	}
	return s, nil
}

// edit changes a copy of a stored setting, and stores that.
func edit[T any, S interface {
	*T
	catalog.Setting
}](u *Actor, like S, change func(S)) error {
	u.admin.editing.Lock()
	defer u.admin.editing.Unlock()
	old, err := find(u.admin, like)
	if err != nil {
		return err
	}
	changed := S(new(*old))
	change(changed)
	_, err = u.storeLocked(changed)
	return err
}

// visit runs a request as a client of the vhost, so that the broker holds it to the user's permissions.
func (u *Actor) visit(vhost string, request func(*broker.Client) error) error {
	if _, err := u.enter(vhost); err != nil {
		return err
	}
	c, err := u.admin.broker.Connect(broker.Connection{User: u.name, VHost: vhost, Unlisted: true, Operator: u.operator}, visitor{})
	if err != nil {
		return err
	}
	defer func() {
		c.Close()
		_ = collect(c, func(*queue.Event) {}) // to free them; the request has had its answer
	}()
	return request(c)
}

// collect visits the events that wait, and returns the failure of a channel among them.
func collect(c *broker.Client, visit func(*queue.Event)) (failure error) {
	for events := c.Collect(); events != nil; events = c.Collect() {
		for i := range events.List {
			e := &events.List[i]
			if visit(e); e.Kind == queue.Failed {
				failure = e.Channel.Failure().Err
			}
		}
		events.Release()
	}
	return failure
}

// visitor is the front end of a client that collects its own events and has no socket.
type visitor struct{}

func (visitor) Wake(bool)                        {}
func (visitor) Disconnect(error)                 {}
func (visitor) Traffic() (received, sent uint64) { return 0, 0 }
