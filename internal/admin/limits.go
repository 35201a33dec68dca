package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/internal/catalog"
)

// Limits are the most that a vhost or a user may have of something. A negative one is no limit.
type Limits = Object[int64]

var (
	vhostLimits = []string{catalog.MaxConnections, catalog.MaxQueues}
	userLimits  = []string{catalog.MaxConnections, catalog.MaxChannels}
)

func checkLimits(limits Limits, known []string) error {
	for name := range limits {
		if !slices.Contains(known, name) {
			return invalid("unknown limit '%s': use %s", name, strings.Join(known, " or "))
		}
	}
	return nil
}

// limitsView returns a copy that is never nil.
func limitsView(limits catalog.Limits) Limits {
	view := Limits{}
	maps.Copy(view, limits)
	return view
}

// withLimit returns a copy with one limit set or, with nil, cleared.
func withLimit(old catalog.Limits, name string, value *int64) catalog.Limits {
	limits := limitsView(old)
	if delete(limits, name); value != nil {
		limits[name] = *value
	}
	return catalog.Limits(limits)
}

// OwnedLimits are those of one vhost or one user.
type OwnedLimits struct {
	VHost  string `json:"vhost,omitempty"`
	User   string `json:"user,omitempty"`
	Limits Limits `json:"value"`
}

// VHostLimits lists the vhosts that have limits.
func (u *Actor) VHostLimits(vhost string) ([]OwnedLimits, error) {
	if _, err := u.covers(vhost); err != nil && (Explain(err).Kind != Denied || !u.sees(vhost)) {
		return nil, err
	}
	limited := keep(catalog.All[*catalog.VHostSettings](u.admin.catalog), func(s *catalog.VHostSettings) bool {
		return len(s.Limits) > 0 && matches(vhost, s.Name) && u.sees(s.Name)
	})
	return convert(limited, func(s *catalog.VHostSettings) OwnedLimits {
		return OwnedLimits{VHost: s.Name, Limits: limitsView(s.Limits)}
	}), nil
}

// UserLimits lists the users who have limits: one, or with "" all whom the actor may see.
func (u *Actor) UserLimits(user string) ([]OwnedLimits, error) {
	if user != "" && !u.is(user) {
		_, err := find(u.admin, &catalog.User{Name: user})
		if err := cmp.Or(u.Require(Monitoring), err); err != nil {
			return nil, err
		}
	}
	limited := keep(catalog.All[*catalog.User](u.admin.catalog), func(s *catalog.User) bool {
		return len(s.Limits) > 0 && matches(user, s.Name) && (u.is(s.Name) || u.Has(Monitoring))
	})
	return convert(limited, func(s *catalog.User) OwnedLimits { return OwnedLimits{User: s.Name, Limits: limitsView(s.Limits)} }), nil
}

// SetVHostLimit sets one limit of a vhost or, with nil, clears it.
func (u *Actor) SetVHostLimit(vhost, name string, value *int64) error {
	if err := cmp.Or(u.Require(Administrator), checkLimits(Limits{name: 0}, vhostLimits)); err != nil {
		return err
	}
	return edit(u, &catalog.VHostSettings{Name: vhost}, func(s *catalog.VHostSettings) { s.Limits = withLimit(s.Limits, name, value) })
}

// SetUserLimit sets one limit of a user or, with nil, clears it.
func (u *Actor) SetUserLimit(user, name string, value *int64) error {
	if err := cmp.Or(u.Require(Administrator), checkLimits(Limits{name: 0}, userLimits)); err != nil {
		return err
	}
	err := edit(u, &catalog.User{Name: user}, func(s *catalog.User) { s.Limits = withLimit(s.Limits, name, value) })
	return reclassify(err, NotFound) // as in RabbitMQ
}
