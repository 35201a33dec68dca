package admin

import (
	"cmp"
	"encoding/json"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/version"
)

const productName = "Warren"

// Versions say what the broker is, and what it answers as.
type Versions struct {
	ProductName     string `json:"product_name"`
	ProductVersion  string `json:"product_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
}

func versions() Versions { return Versions{productName, version.Warren(), version.RabbitMQ} }

// Overview is the broker at one moment, as far as an actor may see it.
type Overview struct {
	Versions
	ManagementVersion string `json:"management_version"`
	// Clients require the two fields for Erlang, so they name the Go runtime.
	RuntimeVersion     string `json:"erlang_version"`
	RuntimeFullVersion string `json:"erlang_full_version"`

	ClusterName      string          `json:"cluster_name"`
	ClusterTags      Table           `json:"cluster_tags"`
	Node             string          `json:"node"`
	NodeTags         Table           `json:"node_tags"`
	DefaultQueueType string          `json:"default_queue_type"`
	ExchangeTypes    []Capability    `json:"exchange_types"`
	RatesMode        string          `json:"rates_mode"`
	Retention        Object[[]int64] `json:"sample_retention_policies"` // ages, in seconds
	DisableStats     bool            `json:"disable_stats"`
	QueueTotalsOnly  bool            `json:"enable_queue_totals"`
	OperatorPolicies bool            `json:"is_op_policy_updating_enabled"`
	PendingEvents    int             `json:"statistics_db_event_queue"` // figures are read live, so none ever wait

	MessageStats *MessageStats `json:"message_stats"`
	QueueTotals  Lengths       `json:"queue_totals"`
	ObjectTotals ObjectTotals  `json:"object_totals"`

	// These take the role Monitoring.

	Churn     *Churn     `json:"churn_rates,omitempty"`
	Listeners []Endpoint `json:"listeners,omitzero"`
	Contexts  []Context  `json:"contexts,omitzero"`
}

// Capability is a type of exchange, or a way to log in.
type Capability struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Enabled     bool   `json:"enabled"`
}

func exchangeTypes() []Capability {
	return []Capability{
		{"direct", "Routes by the whole routing key", true},
		{"fanout", "Routes to every binding", true},
		{"headers", "Routes by the headers", true},
		{"topic", "Routes by patterns of the routing key's words", true},
		{"x-consistent-hash", "Spreads messages over its bindings by a hash", true},
		{catalog.DelayedType, "Holds each message for its x-delay, then routes as its x-delayed-type", true},
		{catalog.DeduplicatingType, "Routes to every binding, unless it has seen the message's x-deduplication-header", true},
	}
}

func (r retention) seconds() (ages []int64) {
	for _, tier := range r {
		ages = append(ages, int64(tier.age)*int64(sampleInterval/time.Second))
	}
	return ages
}

// Overview returns totals over the vhosts that the actor may know of.
func (u *Actor) Overview(ranges Ranges) (Overview, error) {
	return u.overview(ranges, u.admin.engine.QueueStats, u.admin.clients(u.watches))
}

// Survey is Overview and Findings together, from one reading of the queues and clients.
func (u *Actor) Survey(ranges Ranges) (Overview, []Finding, error) {
	e := u.examine("", DefaultPatience)
	e.checkClients()
	o, err := u.overview(ranges, func(some []*catalog.Queue) []engine.QueueStats {
		stats := e.engine.QueueStats(some)
		if u.enters(some[0].VHost) {
			e.checkQueues(stats)
		}
		return stats
	}, slices.DeleteFunc(e.clients, func(c client) bool { return !u.watches(c.Client) }))
	entered, _ := u.scope("") // only a named one can be refused
	return o, e.conclude(entered), err
}

func (u *Actor) overview(ranges Ranges, read queueReader, clients []client) (Overview, error) {
	a, vhosts := u.admin, u.seenVHosts()
	things := len(vhosts)
	if u.Has(Monitoring) {
		things = 1
	}
	r, err := a.read(ranges, things)
	if err != nil {
		return Overview{}, err
	}
	c := a.takeCensusWith(read, vhosts, nil)
	o := Overview{
		Versions: versions(), ManagementVersion: version.RabbitMQ,
		RuntimeVersion: strings.TrimPrefix(runtime.Version(), "go"), RuntimeFullVersion: runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH,
		ClusterName: a.ClusterName(), Node: a.host.Info().Name, DefaultQueueType: a.options.DefaultQueueType,
		ExchangeTypes: exchangeTypes(), RatesMode: "basic", OperatorPolicies: true, ObjectTotals: c.totalsWith(clients),
		Retention: Object[[]int64]{"global": brokerRetention.seconds(), "basic": objectRetention.seconds(), "detailed": objectRetention.seconds()},
	}
	if tags := catalog.Find(a.catalog, &catalog.Parameter{Name: "cluster_tags"}); tags != nil {
		_ = json.Unmarshal(tags.Value, &o.ClusterTags) // anything but an object is no tags
	}
	if !u.Has(Monitoring) {
		m := r.meter(figures{}, convert(vhosts, func(v *catalog.VHost) subject { return subject{vhost: v.Name} })...)
		for _, sum := range c.vhosts {
			m.live.add(sum)
		}
		o.MessageStats, o.QueueTotals = m.messageStats(), m.lengths()
		return o, nil
	}
	m := r.meter(a.brokerFigures(c), subject{kind: ofBroker})
	o.MessageStats, o.QueueTotals, o.Churn = m.messageStats(), m.lengths(), new(m.churn(r.MessageRates))
	o.MessageStats.Confirms, o.MessageStats.Unroutable = m.confirms(), m.unroutable()
	o.Listeners = []Endpoint{}
	for _, member := range a.accounts() {
		o.Listeners = append(o.Listeners, member.Listeners...)
	}
	o.Contexts = contexts(o.Listeners)
	return o, nil
}

// SeenFrom makes the overview that of the node that the client asked. Its
// listeners come first, since scripts take the first for that node's.
func (o *Overview) SeenFrom(node string) {
	if o.Node = node; o.Listeners == nil {
		return
	}
	own := func(e Endpoint) bool { return e.Node == node }
	o.Listeners = append(keep(slices.Clone(o.Listeners), own), slices.DeleteFunc(o.Listeners, own)...)
	o.Contexts = contexts(o.Listeners)
}

// totalsWith adds connections and their channels to a census.
func (c census) totalsWith(clients []client) ObjectTotals {
	for _, client := range clients {
		c.Connections++
		c.Channels += len(client.stats.Channels)
	}
	return c.ObjectTotals
}

// Endpoint is a listener.
type Endpoint struct {
	Node              string    `json:"node"`
	Protocol          string    `json:"protocol"`
	Address           string    `json:"ip_address"`
	Port              uint16    `json:"port"`
	TLS               bool      `json:"tls"`
	CertificateExpiry time.Time `json:"certificate_expires_at,omitzero"`
}

func (a *Admin) endpoints() []Endpoint {
	node := a.host.Info().Name
	return convert(a.host.Listeners(), func(l Listener) Endpoint {
		return Endpoint{node, l.Protocol, l.Address.Addr().String(), l.Address.Port(), l.TLS, l.CertificateExpiry}
	})
}

// Context is a listener that speaks HTTP.
type Context struct {
	Node        string `json:"node"`
	Description string `json:"description"`
	Path        string `json:"path"`
	Address     string `json:"ip"`
	Port        string `json:"port"`
}

func contexts(endpoints []Endpoint) []Context {
	all := []Context{}
	for _, e := range endpoints {
		if scheme, service, _ := strings.Cut(e.Protocol, "/"); scheme == "http" || scheme == "https" {
			all = append(all, Context{e.Node, productName + " " + cmp.Or(service, "management"), "/", e.Address, strconv.Itoa(int(e.Port))})
		}
	}
	return all
}
