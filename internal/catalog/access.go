package catalog

import (
	"errors"
	"strings"

	"github.com/warren/warren/internal/pattern"
	"github.com/warren/warren/internal/record"
)

// User is someone who may log in.
type User struct {
	Name string `json:"-"`
	// PasswordHash is empty for a user who cannot log in with a password.
	PasswordHash     []byte   `json:"password_hash,omitempty"`
	HashingAlgorithm string   `json:"hashing_algorithm,omitempty"`
	Tags             []string `json:"tags,omitempty"`
	Limits           Limits   `json:"limits,omitempty"`
}

// Key implements Setting.
func (u *User) Key() record.SettingKey { return record.SettingKey{Kind: kindUser, User: u.Name} }

func (u *User) prepare() error { return checkName("user", u.Name) }

// Right is something that a permission grants.
type Right uint8

// The rights.
const (
	Configure Right = iota
	Write
	Read
)

func (r Right) String() string { return [...]string{"configure", "write", "read"}[r] }

// grant is a compiled permission pattern.
type grant struct {
	expression string
	pattern    *pattern.Pattern
}

func (g *grant) compile(expression string) (err error) {
	g.expression = expression
	g.pattern, err = pattern.Compile(expression)
	return err
}

// allows follows RabbitMQ, where the empty pattern grants nothing.
func (g *grant) allows(name string) bool {
	return g.expression == ".*" || g.expression != "" && g.pattern.Match(name)
}

// Permission lets a user into a vhost, and says which names there the user may use.
type Permission struct {
	VHost     string `json:"-"`
	User      string `json:"-"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`

	grants [3]grant
}

// Key implements Setting.
func (p *Permission) Key() record.SettingKey {
	return record.SettingKey{Kind: kindPermission, VHost: p.VHost, User: p.User}
}

func (p *Permission) prepare() error {
	return errors.Join(checkName("vhost", p.VHost),
		p.grants[Configure].compile(p.Configure), p.grants[Write].compile(p.Write), p.grants[Read].compile(p.Read))
}

// Allows reports whether a stored permission, which may be nil, grants a right on a name.
func (p *Permission) Allows(r Right, name string) bool { return p != nil && p.grants[r].allows(name) }

// TopicPermission limits the routing keys that a user may publish and bind
// with on one topic exchange. Its patterns may hold {username}, {vhost} and {client_id}.
type TopicPermission struct {
	VHost    string `json:"-"`
	User     string `json:"-"`
	Exchange string `json:"-"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

// Key implements Setting.
func (p *TopicPermission) Key() record.SettingKey {
	return record.SettingKey{Kind: kindTopicPermission, VHost: p.VHost, User: p.User, Name: p.Exchange}
}

func (p *TopicPermission) prepare() error {
	_, err := p.For("")
	return errors.Join(checkName("vhost", p.VHost), err)
}

// For returns the permission on routing keys that holds for one client.
func (p *TopicPermission) For(clientID string) (*Permission, error) {
	expand := strings.NewReplacer(
		"{username}", pattern.Quote(p.User), "{vhost}", pattern.Quote(p.VHost), "{client_id}", pattern.Quote(clientID),
	).Replace
	keys := &Permission{VHost: p.VHost, User: p.User, Write: expand(p.Write), Read: expand(p.Read)}
	return keys, keys.prepare()
}
