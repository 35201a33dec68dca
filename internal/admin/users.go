package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/netip"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
)

// User is someone who may log in.
type User struct {
	Name             string   `json:"name"`
	PasswordHash     string   `json:"password_hash"` // base64; empty if the user has no password
	HashingAlgorithm string   `json:"hashing_algorithm"`
	Tags             []string `json:"tags"`
	Limits           Limits   `json:"limits"`
}

func userView(s *catalog.User) User {
	return User{s.Name, base64.StdEncoding.EncodeToString(s.PasswordHash), cmp.Or(s.HashingAlgorithm, broker.SHA256), orEmpty(s.Tags), limitsView(s.Limits)}
}

// Users lists the users, by name.
func (u *Actor) Users() ([]User, error) {
	if err := u.Require(Administrator); err != nil {
		return nil, err
	}
	return convert(catalog.All[*catalog.User](u.admin.catalog), userView), nil
}

// UsersWithoutPermissions lists the users who may enter no vhost.
func (u *Actor) UsersWithoutPermissions() ([]User, error) {
	users, err := u.Users()
	if err != nil {
		return nil, err
	}
	permitted := map[string]bool{}
	for _, p := range catalog.All[*catalog.Permission](u.admin.catalog) {
		permitted[p.User] = true
	}
	return keep(users, func(user User) bool { return !permitted[user.Name] }), nil
}

// User returns a user.
func (u *Actor) User(name string) (User, error) {
	if err := u.Require(Administrator); err != nil {
		return User{}, err
	}
	s, err := find(u.admin, &catalog.User{Name: name})
	if err != nil {
		return User{}, err
	}
	return userView(s), nil
}

// UserSettings describe a user. What is not given is nil.
type UserSettings struct {
	Password         *string `json:"password"`
	PasswordHash     *string `json:"password_hash"`
	HashingAlgorithm string  `json:"hashing_algorithm"`
	Tags             *Tags   `json:"tags"`
	Limits           Limits  `json:"limits"`
	// Administrator is what early releases of RabbitMQ had in place of tags.
	Administrator *Flag `json:"administrator"`
}

// newUser makes a user of just the settings. It may hash slowly, so hold no lock.
func (a *Admin) newUser(name string, s *UserSettings) (*catalog.User, error) {
	user := &catalog.User{Name: name, HashingAlgorithm: s.HashingAlgorithm, Limits: catalog.Limits(s.Limits)}
	if s.Tags != nil {
		user.Tags = *s.Tags
	} else if s.Administrator != nil && *s.Administrator {
		user.Tags = []string{Administrator.String()}
	}
	if err := checkLimits(s.Limits, userLimits); err != nil {
		return nil, err
	}
	if err := broker.CheckAlgorithm(cmp.Or(s.HashingAlgorithm, broker.SHA256)); err != nil {
		return nil, invalid("%v", err)
	}
	// Client libraries send both fields, and leave one empty.
	password, hash := *cmp.Or(s.Password, new("")), *cmp.Or(s.PasswordHash, new(""))
	switch {
	case password != "" && hash != "":
		return nil, invalid("both password and password_hash are given; give one")
	case password != "":
		user.HashingAlgorithm = cmp.Or(s.HashingAlgorithm, a.options.HashingAlgorithm)
		user.PasswordHash = broker.HashPassword(user.HashingAlgorithm, password)
	case hash != "":
		var err error
		if user.PasswordHash, err = base64.StdEncoding.DecodeString(hash); err != nil {
			return nil, invalid("password_hash is not base64; to give the password itself, use the field password")
		}
		user.HashingAlgorithm = cmp.Or(s.HashingAlgorithm, algorithmOf(user.PasswordHash))
	}
	return user, nil
}

// algorithmOf tells the algorithm of a salted hash by its length.
func algorithmOf(hash []byte) string {
	return cmp.Or(map[int]string{4 + 16: broker.MD5, 4 + 64: broker.SHA512, 4 + 16 + 32: broker.PBKDF2}[len(hash)], broker.SHA256)
}

// keepLimits gives a user who replaces another that one's limits, unless it has its own.
func (a *Admin) keepLimits(user *catalog.User) {
	if old := catalog.Find(a.catalog, user); old != nil && user.Limits == nil {
		user.Limits = old.Limits
	}
}

// Mode says what a write does about something of the same name.
type Mode bool

// The modes.
const (
	Replace    Mode = false
	CreateOnly Mode = true
)

func (a *Admin) checkMode(mode Mode, s catalog.Setting) error {
	if mode == CreateOnly && a.catalog.Has(s.Key()) {
		return refusal(Conflict, "%s already exists", describe(s.Key()))
	}
	return nil
}

// PutUser creates a user or replaces one, password and all. Permissions and limits stay.
func (u *Actor) PutUser(name string, s UserSettings, mode Mode) (created bool, err error) {
	a := u.admin
	if err := u.Require(Administrator); err != nil {
		return false, err
	}
	if s.Tags == nil && s.Administrator == nil {
		return false, invalid("tags_not_present")
	}
	user, err := a.newUser(name, &s)
	if err != nil {
		return false, err
	}
	a.editing.Lock()
	defer a.editing.Unlock()
	if err := a.checkMode(mode, user); err != nil {
		return false, err
	}
	a.keepLimits(user)
	return u.storeLocked(user)
}

// UpdateUser changes what the settings give, and leaves the rest.
func (u *Actor) UpdateUser(name string, s UserSettings) error {
	if err := u.Require(Administrator); err != nil {
		return err
	}
	given, err := u.admin.newUser(name, &s)
	if err != nil {
		return err
	}
	return edit(u, given, func(user *catalog.User) {
		if s.Password != nil || s.PasswordHash != nil {
			user.PasswordHash, user.HashingAlgorithm = given.PasswordHash, given.HashingAlgorithm
		}
		if s.Tags != nil {
			user.Tags = given.Tags
		}
		if s.Limits != nil {
			user.Limits = given.Limits
		}
	})
}

// DeleteUser deletes a user with their permissions, and closes their connections.
func (u *Actor) DeleteUser(name string) error {
	if err := u.Require(Administrator); err != nil {
		return err
	}
	return u.remove(&catalog.User{Name: name})
}

// DeleteUsers deletes those of the users that exist.
func (u *Actor) DeleteUsers(names []string) error {
	for _, name := range names {
		if err := u.DeleteUser(name); err != nil && Explain(err).Kind != NotFound {
			return err
		}
	}
	return u.Require(Administrator)
}

// CheckPassword reports whether a user could log in from this machine with a password.
func (u *Actor) CheckPassword(ctx context.Context, name, password string) (bool, error) {
	if err := u.Require(Administrator); err != nil {
		return false, err
	}
	_, err := u.admin.broker.Authenticate(ctx, name, password, netip.IPv6Loopback())
	if errors.Is(err, broker.ErrInvalidCredentials) {
		return false, nil
	}
	return err == nil, err
}

// HashPassword returns what a new user with that password would have as password_hash.
func (u *Actor) HashPassword(password string) (string, error) {
	if err := u.Require(Administrator); err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(broker.HashPassword(u.admin.options.HashingAlgorithm, password)), nil
}
