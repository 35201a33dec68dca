package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// The kinds of setting. These names, and the JSON of each kind, are stored.
const (
	kindVHost           = "vhost"
	kindUser            = "user"
	kindPermission      = "permission"
	kindTopicPermission = "topic-permission"
	kindPolicy          = "policy"
	kindOperatorPolicy  = "operator-policy"
	kindParameter       = "parameter"
)

// Setting is one of the operator's documents. Those that the catalog returns
// are shared and must not be changed: copy one, and store the copy.
type Setting interface {
	// Key returns its identity. The fields that make it up are not in its JSON.
	Key() record.SettingKey
	// prepare validates it and compiles its patterns.
	prepare() error
}

type storedSetting struct {
	Setting
	record *record.Setting
}

func newSetting(k record.SettingKey) Setting {
	switch k.Kind {
	case kindVHost:
		return &VHostSettings{Name: k.VHost}
	case kindUser:
		return &User{Name: k.User}
	case kindPermission:
		return &Permission{VHost: k.VHost, User: k.User}
	case kindTopicPermission:
		return &TopicPermission{VHost: k.VHost, User: k.User, Exchange: k.Name}
	case kindPolicy, kindOperatorPolicy:
		return &Policy{VHost: k.VHost, Name: k.Name, Operator: k.Kind == kindOperatorPolicy}
	case kindParameter:
		return &Parameter{VHost: k.VHost, Component: k.User, Name: k.Name}
	}
	return nil
}

// Encode validates a setting and returns the record that stores it.
func Encode(s Setting) (*record.Setting, error) {
	document, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	r := &record.Setting{SettingKey: s.Key(), Document: string(document)}
	_, err = decode(r)
	return r, err
}

func decode(r *record.Setting) (Setting, error) {
	s := newSetting(r.SettingKey)
	if s == nil {
		return nil, fmt.Errorf("unknown kind of setting %q", r.Kind)
	}
	if err := json.Unmarshal([]byte(r.Document), s); err != nil {
		return nil, fmt.Errorf("malformed %s: %w", r.Kind, err)
	}
	return s, s.prepare()
}

// Owners returns the vhost and the user that a setting cannot exist without, and goes with.
func Owners(k record.SettingKey) (owners []record.SettingKey) {
	if k.Kind != kindVHost && k.VHost != "" {
		owners = append(owners, (&VHostSettings{Name: k.VHost}).Key())
	}
	if k.Kind == kindPermission || k.Kind == kindTopicPermission {
		owners = append(owners, (&User{Name: k.User}).Key())
	}
	return owners
}

func (c *Catalog) decodeOnce(r *record.Setting) (Setting, error) {
	if p, ok := c.warmed.Load(r); ok {
		return p.(*Policy), nil
	}
	return decode(r)
}

func (c *Catalog) applySetting(r *record.Setting) error {
	for _, owner := range Owners(r.SettingKey) {
		if _, ok := c.settings[owner]; !ok {
			return fmt.Errorf("a %s needs the %s '%s%s'", r.Kind, owner.Kind, owner.VHost, owner.User)
		}
	}
	if r.Document == "" {
		c.removeSetting(r.SettingKey)
	} else {
		s, err := c.decodeOnce(r)
		if err != nil {
			return err
		}
		c.settings[r.SettingKey] = storedSetting{s, r}
	}
	switch v := c.vhosts[r.VHost]; {
	case r.Kind == kindVHost && r.Document != "" && v == nil:
		return c.addVHost(r.VHost)
	case r.Kind == kindVHost && r.Document == "" && v != nil:
		c.deleteVHost(v)
	case r.Kind == kindPolicy || r.Kind == kindOperatorPolicy:
		v.updatePolicy(r.SettingKey)
	}
	return nil
}

func (c *Catalog) removeSetting(key record.SettingKey) {
	delete(c.settings, key)
	if key.Kind != kindVHost && key.Kind != kindUser {
		return
	}
	for other := range c.settings {
		if slices.Contains(Owners(other), key) {
			delete(c.settings, other)
		}
	}
}

// Has reports whether a setting exists.
func (c *Catalog) Has(key record.SettingKey) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, ok := c.settings[key]
	return ok
}

// Find returns the stored setting with the same key as like, or nil.
func Find[S Setting](c *Catalog, like S) S {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s, _ := c.settings[like.Key()].Setting.(S)
	return s
}

// All returns the settings of one type, in the order of their keys.
func All[S Setting](c *Catalog) (all []S) {
	c.mu.RLock()
	for _, stored := range c.settings {
		if s, ok := stored.Setting.(S); ok {
			all = append(all, s)
		}
	}
	c.mu.RUnlock()
	slices.SortFunc(all, func(x, y S) int {
		a, b := x.Key(), y.Key()
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return all
}

// Limits are the most that a vhost or a user may have of something.
type Limits map[string]int64

// The limits that are enforced.
const (
	MaxConnections = "max-connections"
	MaxChannels    = "max-channels"
	MaxQueues      = "max-queues"
)

// Reached reports whether a limit is set, not negative, and leaves no room beside count.
func (l Limits) Reached(name string, count int) bool {
	limit, ok := l[name]
	return ok && limit >= 0 && int64(count) >= limit
}

// VHostSettings declare a vhost.
type VHostSettings struct {
	Name             string   `json:"-"`
	Description      string   `json:"description,omitempty"`
	Tags             []string `json:"tags,omitempty"`
	DefaultQueueType string   `json:"default_queue_type,omitempty"`
	Protected        bool     `json:"protected_from_deletion,omitempty"`
	Limits           Limits   `json:"limits,omitempty"`
}

// Key implements Setting.
func (s *VHostSettings) Key() record.SettingKey {
	return record.SettingKey{Kind: kindVHost, VHost: s.Name}
}

func (s *VHostSettings) prepare() error {
	if t := s.DefaultQueueType; t != "" && t != queue.Classic && t != queue.Quorum {
		return fmt.Errorf("unsupported default queue type '%s': use classic or quorum", t)
	}
	return checkName("vhost", s.Name)
}

// maxNameBytes is what an AMQP short string holds.
const maxNameBytes = 255

func checkName(what, name string) error {
	if name == "" || len(name) > maxNameBytes {
		return fmt.Errorf("the name of a %s must be 1 to %d bytes long", what, maxNameBytes)
	}
	return nil
}

// Parameter is a runtime parameter, which the broker stores but does not read.
// A global one has no vhost and no component.
type Parameter struct {
	VHost     string          `json:"-"`
	Component string          `json:"-"`
	Name      string          `json:"-"`
	Value     json.RawMessage `json:"value"`
}

// Key implements Setting.
func (p *Parameter) Key() record.SettingKey {
	return record.SettingKey{Kind: kindParameter, VHost: p.VHost, User: p.Component, Name: p.Name}
}

func (p *Parameter) prepare() error { return checkName("parameter", p.Name) }
