package admin

import (
	"cmp"

	"github.com/warren/warren/internal/catalog"
)

// VHostSettings describe a vhost.
type VHostSettings struct {
	Description      string `json:"description"`
	Tags             Tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type,omitempty"`
	Protected        *Flag  `json:"protected_from_deletion,omitempty"`
}

// VHostDefinition is a vhost as it was declared. RabbitMQ gives its settings twice.
type VHostDefinition struct {
	Name string `json:"name"`
	VHostSettings
	Metadata *VHostSettings `json:"metadata"`
}

// VHost is a vhost at one moment.
type VHost struct {
	VHostDefinition
	Tracing      bool              `json:"tracing"`
	ClusterState map[string]string `json:"cluster_state"`
	Lengths
	Traffic
	MessageStats *MessageStats `json:"message_stats,omitempty"`
}

func (a *Admin) vhostDefinition(s *catalog.VHostSettings) VHostDefinition {
	settings := VHostSettings{s.Description, orEmpty(s.Tags), cmp.Or(s.DefaultQueueType, a.options.DefaultQueueType), new(Flag(s.Protected))}
	return VHostDefinition{s.Name, settings, &settings}
}

// seenVHosts returns the vhosts that the actor may know of.
func (u *Actor) seenVHosts() []*catalog.VHost {
	return keep(u.admin.catalog.VHosts(), func(v *catalog.VHost) bool { return u.sees(v.Name) })
}

// VHosts lists the vhosts, by name.
func (u *Actor) VHosts(r Ranges) ([]VHost, error) { return u.admin.vhostViews(u.seenVHosts(), r) }

// VHost returns a vhost.
func (u *Actor) VHost(name string, r Ranges) (VHost, error) {
	v, err := u.enter(name)
	if err := cmp.Or(u.Require(Administrator), err); err != nil {
		return VHost{}, err
	}
	views, err := u.admin.vhostViews([]*catalog.VHost{v}, r)
	if len(views) == 0 {
		return VHost{}, cmp.Or(err, missing("vhost", name))
	}
	return views[0], nil
}

func (a *Admin) vhostViews(vhosts []*catalog.VHost, ranges Ranges) ([]VHost, error) {
	r, err := a.read(ranges, len(vhosts))
	if err != nil {
		return nil, err
	}
	sums, state := a.takeCensus(vhosts, nil).vhosts, map[string]string{}
	for _, n := range joined(a.clusterStatus()) {
		if state[titleOf(n)] = "running"; !n.Reachable {
			state[titleOf(n)] = "nodedown"
		}
	}
	views := make([]VHost, 0, len(vhosts))
	for _, v := range vhosts {
		s := catalog.Find(a.catalog, &catalog.VHostSettings{Name: v.Name})
		if s == nil {
			continue
		}
		m := r.meter(*sums[v.Name], subject{vhost: v.Name})
		view := VHost{VHostDefinition: a.vhostDefinition(s), ClusterState: state, Lengths: m.lengths(), Traffic: m.traffic()}
		if m.hasTraffic() {
			view.MessageStats = m.messageStats()
		}
		views = append(views, view)
	}
	return views, nil
}

// revisedVHost returns what a vhost will be. Its limits stay, and so do a queue type and a protection that are not given.
func (a *Admin) revisedVHost(name string, given VHostSettings) *catalog.VHostSettings {
	s := &catalog.VHostSettings{Name: name}
	if old := catalog.Find(a.catalog, s); old != nil {
		*s = *old
	}
	s.Description, s.Tags = given.Description, given.Tags
	if t := given.DefaultQueueType; t != "" && t != "undefined" { // some releases of RabbitMQ export that
		s.DefaultQueueType = t
	}
	if given.Protected != nil {
		s.Protected = bool(*given.Protected)
	}
	return s
}

// PutVHost creates a vhost or changes one. A user who creates one gets all permissions in it.
func (u *Actor) PutVHost(name string, s VHostSettings, mode Mode) (created bool, err error) {
	a := u.admin
	if err := u.Require(Administrator); err != nil {
		return false, err
	}
	a.editing.Lock()
	defer a.editing.Unlock()
	settings := []catalog.Setting{a.revisedVHost(name, s)}
	if err := a.checkMode(mode, settings[0]); err != nil {
		return false, err
	}
	if a.catalog.VHost(name) == nil && !u.operator {
		settings = append(settings, Permission{u.name, name, ".*", ".*", ".*"}.setting())
	}
	return u.storeLocked(settings...)
}

// ProtectVHost sets whether a vhost is protected from deletion.
func (u *Actor) ProtectVHost(name string, protected bool) error {
	if err := u.Require(Administrator); err != nil {
		return err
	}
	return edit(u, &catalog.VHostSettings{Name: name}, func(s *catalog.VHostSettings) { s.Protected = protected })
}

// DeleteVHost deletes a vhost with all that is in it, and closes its connections.
func (u *Actor) DeleteVHost(name string) error {
	if err := u.Require(Administrator); err != nil {
		return err
	}
	u.admin.editing.Lock()
	defer u.admin.editing.Unlock()
	s, err := find(u.admin, &catalog.VHostSettings{Name: name})
	switch {
	case err != nil:
		return err
	case s.Protected:
		return refusal(Conflict, "vhost '%s' is protected from deletion; lift the protection first", name)
	}
	return u.removeLocked(s)
}
