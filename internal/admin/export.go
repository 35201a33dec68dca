package admin

import (
	"cmp"
	"fmt"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/version"
)

// Definitions are what has been declared, in RabbitMQ's format. Those of a
// single vhost name no vhost, so that they import into any.
type Definitions struct {
	RabbitVersion   string `json:"rabbit_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
	ProductName     string `json:"product_name"`
	ProductVersion  string `json:"product_version"`
	Format          string `json:"rabbitmq_definition_format"`
	OriginalCluster string `json:"original_cluster_name,omitempty"`
	OriginalVHost   string `json:"original_vhost_name,omitempty"`
	Explanation     string `json:"explanation"`

	Description      *string              `json:"description,omitzero"`
	Limits           Limits               `json:"limits,omitzero"`
	Metadata         *VHostSettings       `json:"metadata,omitzero"`
	Users            []User               `json:"users,omitzero"`
	VHosts           []VHostDefinition    `json:"vhosts,omitzero"`
	Permissions      []Permission         `json:"permissions,omitzero"`
	TopicPermissions []TopicPermission    `json:"topic_permissions,omitzero"`
	GlobalParameters []Parameter          `json:"global_parameters,omitzero"`
	Parameters       []Parameter          `json:"parameters"`
	Policies         []Policy             `json:"policies"`
	Queues           []QueueDefinition    `json:"queues"`
	Exchanges        []ExchangeDefinition `json:"exchanges"`
	Bindings         []Binding            `json:"bindings"`
}

// QueueDefinition is a queue as it was declared.
type QueueDefinition struct {
	Name  string `json:"name"`
	VHost string `json:"vhost,omitempty"`
	QueueSettings
}

// Export returns the definitions of a vhost, or with "" of the broker. It
// leaves out exclusive queues and what every vhost has.
func (u *Actor) Export(vhost string) (*Definitions, error) {
	a := u.admin
	if err := u.Require(Administrator); err != nil {
		return nil, err
	}
	a.editing.Lock() // so that the settings agree with each other
	defer a.editing.Unlock()
	vhosts, err := u.scope(vhost)
	if err != nil {
		return nil, err
	}
	d := &Definitions{RabbitVersion: version.RabbitMQ, RabbitMQVersion: version.RabbitMQ, ProductName: productName, ProductVersion: version.Warren()}
	d.addTopology(vhosts)
	var errs [3]error
	d.Parameters, errs[0] = u.Parameters("", vhost)
	d.Policies, errs[1] = u.Policies(UserPolicy, vhost)
	if vhost == "" {
		d.GlobalParameters, errs[2] = u.GlobalParameters()
		d.addBroker(a)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	if vhost != "" {
		s := catalog.Find(a.catalog, &catalog.VHostSettings{Name: vhost})
		d.Description, d.Limits, d.Metadata = new(s.Description), limitsView(s.Limits), a.vhostDefinition(s).Metadata
		d.Format, d.OriginalVHost, d.Explanation = "single_virtual_host", vhost, fmt.Sprintf("Definitions of virtual host '%s'", vhost)
		d.forgetVHost()
	}
	return d, nil
}

func (d *Definitions) addBroker(a *Admin) {
	d.Format, d.OriginalCluster = "cluster", a.ClusterName()
	d.Explanation = fmt.Sprintf("Definitions of cluster '%s'", d.OriginalCluster)
	d.Users = convert(catalog.All[*catalog.User](a.catalog), userView)
	d.VHosts = convert(catalog.All[*catalog.VHostSettings](a.catalog), a.vhostDefinition)
	d.Permissions = convert(catalog.All[*catalog.Permission](a.catalog), permissionView)
	d.TopicPermissions = convert(catalog.All[*catalog.TopicPermission](a.catalog), topicPermissionView)
}

// addTopology takes only the bindings between what it took, since clients may be declaring meanwhile.
func (d *Definitions) addTopology(vhosts []*catalog.VHost) {
	type end struct{ vhost, kind, name string }
	taken := map[end]bool{}
	d.Queues, d.Exchanges, d.Bindings = []QueueDefinition{}, []ExchangeDefinition{}, []Binding{}
	for _, q := range listedQueues(vhosts) {
		if q.Owner == 0 {
			taken[end{q.VHost, ToQueue, q.Name}] = true
			settings := QueueSettings{Durable: Flag(q.Durable), AutoDelete: Flag(q.AutoDelete), Arguments: typedArguments(q)}
			d.Queues = append(d.Queues, QueueDefinition{q.Name, q.VHost, settings})
		}
	}
	for _, x := range listedExchanges(vhosts) {
		if taken[end{x.VHost, ToExchange, x.Name}] = true; !x.Builtin {
			d.Exchanges = append(d.Exchanges, exchangeDefinition(x))
		}
	}
	for _, v := range vhosts {
		d.Bindings = append(d.Bindings, declaredBindings(v, func(e Ends) bool {
			return taken[end{e.VHost, ToExchange, e.Source}] && taken[end{e.VHost, e.DestinationType, e.Destination}]
		})...)
	}
}

func (d *Definitions) forgetVHost() {
	for i := range d.Parameters {
		d.Parameters[i].VHost = ""
	}
	for i := range d.Policies {
		d.Policies[i].VHost = ""
	}
	for i := range d.Queues {
		d.Queues[i].VHost = ""
	}
	for i := range d.Exchanges {
		d.Exchanges[i].VHost = ""
	}
	for i := range d.Bindings {
		d.Bindings[i].VHost = ""
	}
}
