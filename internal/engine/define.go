package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Definitions are an operator's additions to the catalog. Settings replace
// those that exist; exchanges, queues and bindings that exist stay as they are.
type Definitions struct {
	Settings  []catalog.Setting
	Exchanges []record.Exchange
	Queues    []record.Queue
	Bindings  []record.Binding
}

// Define applies all the definitions or, on an error, none, and returns when
// they are durable. The engine keeps the slices.
func (e *Engine) Define(d Definitions) error {
	p := plan{engine: e, Definitions: d}
	if err := p.checkAlone(); err != nil {
		return err
	}
	defer e.Catalog.Warm(p.records, p.names())()
	// The checks are done outside the lock, and again under it only if the catalog has changed meanwhile.
	version := e.Catalog.Version()
	if err := p.checkAgainstCatalog(); err != nil {
		return err
	}
	var created []*record.Queue
	err := e.decide(true, func() (bool, error) {
		if e.Catalog.Version() != version {
			if err := p.checkAgainstCatalog(); err != nil {
				return false, err
			}
		}
		created = p.apply()
		return true, nil
	})
	for _, r := range created {
		e.reportUnknownArguments(r)
	}
	return err
}

// Undefine removes a setting with all that depends on it, and reports whether it existed.
func (e *Engine) Undefine(key record.SettingKey) (existed bool, err error) {
	err = e.decide(true, func() (bool, error) {
		if existed = e.Catalog.Has(key); !existed {
			return true, nil
		}
		var queues []*catalog.Queue
		if key == (&catalog.VHostSettings{Name: key.VHost}).Key() {
			queues = e.Catalog.VHost(key.VHost).Queues()
		}
		e.change(&record.Setting{SettingKey: key}, true)
		for _, q := range queues {
			e.retire(q)
		}
		return true, nil
	})
	return existed, err
}

type qualified struct{ vhost, name string }

// plan is definitions on their way through the checks.
type plan struct {
	Definitions
	engine *Engine

	records   []*record.Setting
	settings  map[record.SettingKey]catalog.Setting
	exchanges map[qualified]*record.Exchange
	queues    map[qualified]*record.Queue
}

// checkAlone does what needs no lock.
func (p *plan) checkAlone() error {
	p.settings = map[record.SettingKey]catalog.Setting{}
	for _, s := range p.Settings {
		r, err := catalog.Encode(s)
		if err != nil {
			return wire.Errorf(wire.PreconditionFailed, "%v", err)
		}
		p.records, p.settings[r.SettingKey] = append(p.records, r), s
	}
	slices.SortStableFunc(p.records, func(a, b *record.Setting) int {
		return cmp.Compare(len(catalog.Owners(a.SettingKey)), len(catalog.Owners(b.SettingKey)))
	})

	p.exchanges, p.queues = map[qualified]*record.Exchange{}, map[qualified]*record.Queue{}
	for i := range p.Exchanges {
		r := &p.Exchanges[i]
		if err := cmp.Or(checkShort(r.Name), catalog.CheckExchange(r)); err != nil {
			return fmt.Errorf("%s: %w", catalog.DescribeExchange(r.VHost, r.Name), err)
		}
		if key := (qualified{r.VHost, r.Name}); p.exchanges[key] == nil {
			p.exchanges[key] = r
		}
	}
	for i := range p.Queues {
		r := &p.Queues[i]
		if err := cmp.Or(checkShort(r.Name), queue.CheckArguments(r)); err != nil {
			return err
		}
		if key := (qualified{r.VHost, r.Name}); p.queues[key] == nil {
			p.queues[key] = r
		}
	}
	return nil
}

// names returns those of the queues and exchanges, by vhost.
func (p *plan) names() map[string][]string {
	names := map[string][]string{}
	for key := range p.queues {
		names[key.vhost] = append(names[key.vhost], key.name)
	}
	for key := range p.exchanges {
		names[key.vhost] = append(names[key.vhost], key.name)
	}
	return names
}

// checkShort refuses a name or key that no AMQP client could give or be told.
func checkShort(s string) error {
	if len(s) > 255 {
		return wire.Errorf(wire.PreconditionFailed, "'%.40s...' is %d bytes long, and the limit is 255", s, len(s))
	}
	return nil
}

func (p *plan) vhostSettings(name string) (*catalog.VHostSettings, error) {
	like := &catalog.VHostSettings{Name: name}
	if s, ok := p.settings[like.Key()].(*catalog.VHostSettings); ok {
		return s, nil
	}
	if s := catalog.Find(p.engine.Catalog, like); s != nil {
		return s, nil
	}
	return nil, wire.Errorf(wire.NotFound, "no vhost '%s'", name)
}

func (p *plan) checkAgainstCatalog() error {
	c := p.engine.Catalog
	for _, r := range p.records {
		for _, owner := range catalog.Owners(r.SettingKey) {
			if p.settings[owner] == nil && !c.Has(owner) {
				return wire.Errorf(wire.NotFound, "no %s '%s%s'", owner.Kind, owner.VHost, owner.User)
			}
		}
	}
	for key := range p.exchanges {
		if _, err := p.vhostSettings(key.vhost); err != nil {
			return err
		}
	}
	added := map[string]int{}
	for key, r := range p.queues {
		settings, err := p.vhostSettings(key.vhost)
		if err != nil {
			return err
		}
		count := added[key.vhost]
		if v := c.VHost(key.vhost); v != nil {
			if q := v.Queue(key.name); q != nil && q.Owner != 0 {
				return locked(q)
			} else if q != nil {
				continue
			}
			count += v.QueueCount()
		}
		if settings.Limits.Reached(catalog.MaxQueues, count) {
			return queueLimitReached(key.name, settings)
		}
		r.Type = p.engine.queueType(r, settings)
		added[key.vhost]++
	}
	for i := range p.Bindings {
		if err := p.checkBinding(&p.Bindings[i]); err != nil {
			return err
		}
	}
	return nil
}

// exchange returns the definition that an exchange will have.
func (p *plan) exchange(vhost, name string) (*record.Exchange, error) {
	if name == "" {
		return nil, catalog.DefaultExchangeIsFixed()
	}
	if v := p.engine.Catalog.VHost(vhost); v != nil {
		if x := v.Exchange(name); x != nil {
			return x.Exchange, nil
		}
	}
	if r := cmp.Or(catalog.Builtin(vhost, name), p.exchanges[qualified{vhost, name}]); r != nil {
		return r, nil
	}
	return nil, wire.Errorf(wire.NotFound, "no %s", catalog.DescribeExchange(vhost, name))
}

func (p *plan) checkBinding(r *record.Binding) error {
	if _, err := p.vhostSettings(r.VHost); err != nil {
		return err
	}
	source, err := p.exchange(r.VHost, r.Source)
	if err != nil {
		return err
	}
	if r.ToExchange {
		_, err = p.exchange(r.VHost, r.Destination)
	} else {
		err = p.checkQueue(r.VHost, r.Destination)
	}
	return cmp.Or(err, checkShort(r.Key), catalog.CheckBinding(source, r))
}

func (p *plan) checkQueue(vhost, name string) error {
	var q *catalog.Queue
	if v := p.engine.Catalog.VHost(vhost); v != nil {
		q = v.Queue(name)
	}
	switch {
	case q != nil && q.Owner != 0:
		return locked(q)
	case q == nil && p.queues[qualified{vhost, name}] == nil:
		return wire.Errorf(wire.NotFound, "no %s", queue.Describe(vhost, name))
	}
	return nil
}

func (p *plan) apply() (created []*record.Queue) {
	e := p.engine
	for _, r := range p.records {
		e.change(r, true)
	}
	for i := range p.Exchanges {
		if r := &p.Exchanges[i]; e.Catalog.VHost(r.VHost).Exchange(r.Name) == nil {
			e.change(r, r.Durable)
		}
	}
	for i := range p.Queues {
		if r := &p.Queues[i]; e.Catalog.VHost(r.VHost).Queue(r.Name) == nil {
			e.createQueue(r)
			created = append(created, r)
		}
	}
	for i := range p.Bindings {
		r := &p.Bindings[i]
		if link, _ := e.Catalog.VHost(r.VHost).Link(r); !link.Bound {
			e.change(r, link.Stored)
		}
	}
	return created
}
