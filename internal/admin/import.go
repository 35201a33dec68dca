package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
)

// definitionsFile is Definitions as they are read, which people also write by hand.
type definitionsFile struct {
	Users []struct {
		Name string `json:"name"`
		UserSettings
	} `json:"users"`
	VHosts           []VHostDefinition `json:"vhosts"`
	Permissions      []Permission      `json:"permissions"`
	TopicPermissions []TopicPermission `json:"topic_permissions"`
	GlobalParameters []Parameter       `json:"global_parameters"`
	Parameters       []Parameter       `json:"parameters"`
	Policies         []Policy          `json:"policies"`
	// A queue or exchange that does not say is durable.
	Queues []struct {
		QueueDefinition
		Durable *Flag `json:"durable"`
	} `json:"queues"`
	Exchanges []struct {
		ExchangeDefinition
		Durable *Flag `json:"durable"`
	} `json:"exchanges"`
	Bindings []Binding `json:"bindings"`
}

// ImportDefinitions applies definitions files as one, with the operator's rights: all or nothing.
func (a *Admin) ImportDefinitions(documents ...[]byte) error {
	return a.Operator().Import("", documents...)
}

// Import applies definitions files as one: all or nothing. Settings replace
// those of the same name, and queues and exchanges that exist stay as they are.
// With a vhost, everything goes into it and what belongs to no vhost is left out.
func (u *Actor) Import(vhost string, documents ...[]byte) error {
	_, err := u.covers(vhost)
	if err := cmp.Or(u.Require(Administrator), err); err != nil {
		return err
	}
	im := importer{admin: u.admin, into: vhost, limits: map[string]catalog.Limits{}}
	for _, document := range documents {
		var f definitionsFile
		if err = Decode(document, &f); err == nil {
			err = im.add(&f)
		}
		if err != nil {
			return err
		}
	}
	if err := im.apply(); err != nil {
		return reclassify(err, NotFound, Denied)
	}
	for _, s := range im.Settings {
		u.admin.warnOfIneffective(s)
	}
	if im.skipped > 0 {
		u.admin.options.Logger.Warn("left queues and exchanges with reserved names (amq.*), and their bindings, out of an import", "count", im.skipped)
	}
	u.audit("imported definitions", "settings", len(im.Settings), "queues", len(im.Queues), "exchanges", len(im.Exchanges), "bindings", len(im.Bindings))
	return nil
}

// importer gathers files into one change.
type importer struct {
	engine.Definitions
	admin *Admin
	into  string // the vhost that takes everything, if any

	// These depend on what is stored, so they become settings only under the lock.
	users  []*catalog.User
	vhosts []VHostDefinition
	limits map[string]catalog.Limits // by vhost

	skipped int
}

// each adds the entries of a section, and says which one failed.
func each[T any](section string, entries []T, add func(*T) error) error {
	for i := range entries {
		if err := add(&entries[i]); err != nil {
			return fmt.Errorf("entry %d of %s: %w", i+1, section, err)
		}
	}
	return nil
}

func (im *importer) add(f *definitionsFile) error {
	err := cmp.Or(
		each("parameters", f.Parameters, im.addParameter),
		each("policies", f.Policies, im.addPolicy),
		im.addTopology(f),
	)
	if err != nil || im.into != "" {
		return err
	}
	im.vhosts = append(im.vhosts, f.VHosts...)
	im.Settings = slices.Concat(im.Settings, convert(f.Permissions, Permission.setting), convert(f.TopicPermissions, TopicPermission.setting))
	if err := each("global_parameters", f.GlobalParameters, im.addGlobalParameter); err != nil {
		return err
	}
	for _, entry := range f.Users { // last, since hashing is slow
		user, err := im.admin.newUser(entry.Name, &entry.UserSettings)
		if err != nil {
			return fmt.Errorf("user '%s': %w", entry.Name, err)
		}
		im.users = append(im.users, user)
	}
	return nil
}

// place settles which vhost an entry goes to.
func (im *importer) place(vhost *string) error {
	if *vhost = cmp.Or(im.into, *vhost); *vhost == "" {
		return invalid("it names no vhost; add one, or import the file into a single vhost")
	}
	return nil
}

func (im *importer) addParameter(p *Parameter) (err error) {
	if err := im.place(&p.VHost); err != nil {
		return err
	}
	var s catalog.Setting = p.setting()
	switch p.Component {
	case "":
		return invalid("it names no component")
	case limitsComponent:
		im.limits[p.VHost], err = p.limits()
		return err
	case operatorPolicyComponent:
		s, err = p.operatorPolicy()
	}
	im.Settings = append(im.Settings, s)
	return err
}

func (im *importer) addGlobalParameter(p *Parameter) error {
	if p.Name == "internal_cluster_id" { // it identifies the broker that was exported
		return nil
	}
	s, err := globalParameter(p.Name, p.Value)
	im.Settings = append(im.Settings, s)
	return err
}

func (im *importer) addPolicy(p *Policy) error {
	if err := im.place(&p.VHost); err != nil {
		return err
	}
	s, err := p.setting(UserPolicy, p.VHost, p.Name)
	im.Settings = append(im.Settings, s)
	return err
}

// isReserved reports whether only the broker may give out a name.
func isReserved(name string) bool { return strings.HasPrefix(name, "amq.") }

func (im *importer) addTopology(f *definitionsFile) error {
	im.Queues = slices.Grow(im.Queues, len(f.Queues))
	for i, q := range f.Queues {
		switch err := im.place(&q.VHost); {
		case err != nil:
			return fmt.Errorf("queue '%s': %w", q.Name, err)
		case q.Name == "":
			return invalid("entry %d of queues has no name", i+1)
		case isReserved(q.Name):
			im.skipped++
		default:
			im.Queues = append(im.Queues, record.Queue{
				VHost: q.VHost, Name: q.Name, Durable: q.Durable == nil || bool(*q.Durable), AutoDelete: bool(q.AutoDelete), Arguments: q.arguments(),
			})
		}
	}
	for _, x := range f.Exchanges {
		switch err := im.place(&x.VHost); {
		case err != nil:
			return fmt.Errorf("exchange '%s': %w", x.Name, err)
		case x.Name == "" || isReserved(x.Name):
			im.skipped++
		default:
			x.ExchangeSettings.Durable = x.Durable == nil || *x.Durable
			im.Exchanges = append(im.Exchanges, x.record(x.VHost, x.Name))
		}
	}
	return each("bindings", f.Bindings, im.addBinding)
}

func (im *importer) addBinding(b *Binding) error {
	absent := func(exchange string) bool { return isReserved(exchange) && catalog.Builtin(b.VHost, exchange) == nil }
	switch err := im.place(&b.VHost); {
	case err != nil:
		return err
	case b.DestinationType != ToQueue && b.DestinationType != ToExchange:
		return invalid("its destination_type must be %s or %s", ToQueue, ToExchange)
	case b.Source == "" && b.DestinationType == ToQueue && b.RoutingKey == b.Destination: // every queue has it
	case absent(b.Source) || absent(b.Destination):
		im.skipped++
	default:
		im.Bindings = append(im.Bindings, b.record())
	}
	return nil
}

func (im *importer) apply() error {
	a := im.admin
	a.editing.Lock()
	defer a.editing.Unlock()
	for _, user := range im.users {
		a.keepLimits(user)
		im.Settings = append(im.Settings, user)
	}
	vhosts := map[string]*catalog.VHostSettings{}
	for _, v := range im.vhosts {
		vhosts[v.Name] = a.revisedVHost(v.Name, v.merged())
	}
	for name, limits := range im.limits {
		if vhosts[name] == nil {
			old, err := find(a, &catalog.VHostSettings{Name: name})
			if err != nil {
				return err
			}
			vhosts[name] = new(*old)
		}
		vhosts[name].Limits = limits
	}
	for _, name := range slices.Sorted(maps.Keys(vhosts)) {
		im.Settings = append(im.Settings, vhosts[name])
	}
	err := a.broker.Define(im.Definitions)
	if err == nil {
		return nil
	}
	for _, s := range im.Settings { // the engine does not say which one it refused
		if _, err := catalog.Encode(s); err != nil {
			return invalid("%s: %v", describe(s.Key()), err)
		}
	}
	return err
}

// merged returns the settings, wherever in the definition they were given.
func (v *VHostDefinition) merged() VHostSettings {
	s, m := v.VHostSettings, cmp.Or(v.Metadata, &VHostSettings{})
	if len(s.Tags) == 0 {
		s.Tags = m.Tags
	}
	return VHostSettings{cmp.Or(s.Description, m.Description), s.Tags, cmp.Or(m.DefaultQueueType, s.DefaultQueueType), cmp.Or(m.Protected, s.Protected)}
}
