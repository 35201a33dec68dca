package admin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

const queueTypeArgument = "x-queue-type"

// Queue is a queue at one moment.
type Queue struct {
	Name       string `json:"name"`
	VHost      string `json:"vhost"`
	Type       string `json:"type"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Exclusive  bool   `json:"exclusive"`
	Arguments  Table  `json:"arguments"`
	Node       string `json:"node"`
	State      string `json:"state"`
	IdleSince  string `json:"idle_since,omitempty"`

	Policy          Text  `json:"policy"`
	OperatorPolicy  Text  `json:"operator_policy"`
	EffectivePolicy Table `json:"effective_policy_definition"`
	// DeliveryLimit is nil for a classic queue that has none.
	DeliveryLimit *Limit `json:"delivery_limit,omitempty"`
	*Replicas            // of a quorum queue, or of any in a cluster

	Consumers int `json:"consumers"`
	// ConsumerCapacity is 1 while the queue could deliver a new message at once, and otherwise 0.
	ConsumerCapacity    float64         `json:"consumer_capacity"`
	ConsumerUtilisation float64         `json:"consumer_utilisation"` // its older name
	ExclusiveConsumer   Text            `json:"exclusive_consumer_tag"`
	ActiveConsumer      Text            `json:"single_active_consumer_tag"`
	Owner               *ConnectionLink `json:"owner_pid_details,omitempty"`
	// ConsumerDetails is nil in a listing.
	ConsumerDetails []Consumer `json:"consumer_details,omitzero"`

	Lengths
	Persistent          int           `json:"messages_persistent"`
	Bytes               int64         `json:"message_bytes"`
	ReadyBytes          int64         `json:"message_bytes_ready"`
	UnacknowledgedBytes int64         `json:"message_bytes_unacknowledged"`
	PersistentBytes     int64         `json:"message_bytes_persistent"`
	MemoryBytes         int64         `json:"memory"`
	MessageStats        *MessageStats `json:"message_stats,omitempty"`

	// The rest are Warren's own.

	Delayed         int               `json:"messages_delayed"` // waiting for a retry
	DelayedBytes    int64             `json:"message_bytes_delayed"`
	Duplicates      uint64            `json:"messages_deduplicated"`
	RememberedIDs   int               `json:"deduplication_ids"`
	Parked          int               `json:"messages_parked"`
	ParkedBytes     int64             `json:"message_bytes_parked"`
	OldestAgeMillis int64             `json:"oldest_message_age_ms"`
	Refused         uint64            `json:"messages_refused"`
	Dropped         map[string]uint64 `json:"messages_dropped,omitempty"`       // by reason
	DeadLettered    map[string]uint64 `json:"messages_dead_lettered,omitempty"` // by reason
}

// Replicas say which nodes hold a queue.
type Replicas struct {
	Leader  string   `json:"leader"`
	Members []string `json:"members"`
	Online  []string `json:"online"`
}

// Limit is a number, or queue.Unlimited.
type Limit int64

// MarshalJSON implements json.Marshaler.
func (l Limit) MarshalJSON() ([]byte, error) {
	if l == queue.Unlimited {
		return []byte(`"unlimited"`), nil
	}
	return strconv.AppendInt(nil, int64(l), 10), nil
}

// listedQueues returns the queues of some vhosts, by name within each.
func listedQueues(vhosts []*catalog.VHost) (all []*catalog.Queue) {
	for _, v := range vhosts {
		queues := keep(v.Queues(), func(q *catalog.Queue) bool { return !q.Hidden })
		slices.SortFunc(queues, func(a, b *catalog.Queue) int { return strings.Compare(a.Name, b.Name) })
		all = append(all, queues...)
	}
	return all
}

// Queues lists queues, by vhost and name.
func (u *Actor) Queues(vhost string, r Ranges) ([]Queue, error) {
	vhosts, err := u.scope(vhost)
	if err != nil {
		return nil, err
	}
	return u.admin.queueViews(listedQueues(vhosts), r)
}

func (u *Actor) findQueue(vhost, name string) (*catalog.Queue, error) {
	v, err := u.enter(vhost)
	if err != nil {
		return nil, err
	}
	if q := v.Queue(name); q != nil && !q.Hidden {
		return q, nil
	}
	return nil, v.NoQueue(name)
}

// Queue returns a queue with its consumers.
func (u *Actor) Queue(vhost, name string, r Ranges) (Queue, error) {
	q, err := u.findQueue(vhost, name)
	if err != nil {
		return Queue{}, err
	}
	views, err := u.admin.queueViews([]*catalog.Queue{q}, r)
	if len(views) == 0 {
		return Queue{}, cmp.Or(err, q.Host.NoQueue(name))
	}
	view := views[0]
	if view.ConsumerDetails = []Consumer{}; view.Consumers > 0 {
		clients := u.admin.clients(func(c *broker.Client) bool { return c.VHost == vhost })
		view.ConsumerDetails = u.admin.consumers(clients, func(consumed *queue.Queue) bool { return consumed == q.Queue })
	}
	return view, nil
}

func (a *Admin) queueViews(queues []*catalog.Queue, ranges Ranges) ([]Queue, error) {
	r, err := a.read(ranges, len(queues))
	if err != nil {
		return nil, err
	}
	replicas, now := a.replicas(), time.Now().UnixMilli()
	owners := sync.OnceValue(a.connectionLinks)
	views := make([]Queue, 0, len(queues))
	for _, s := range a.engine.QueueStats(queues) {
		v := queueView(&s, r.meter(queueFigures(&s.Stats), subject{queue: s.Queue.ID}))
		if v.Node = replicas.Leader; v.Type == queue.Quorum || a.InCluster() {
			v.Replicas = replicas
		}
		if v.Exclusive {
			v.Owner = owners()[s.Queue.Owner]
		}
		if s.OldestMillis != 0 {
			v.OldestAgeMillis = max(now-s.OldestMillis, 0)
		}
		views = append(views, v)
	}
	return views, nil
}

func queueView(s *engine.QueueStats, m *meter) Queue {
	q, applied := s.Queue, s.Queue.Policies()
	v := Queue{
		Name: q.Name, VHost: q.VHost, Type: q.Type, Durable: q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Owner != 0,
		Arguments: typedArguments(q), State: "running", IdleSince: m.idleSince(), Consumers: s.Consumers,
		Policy: policyName(applied.Policy), OperatorPolicy: policyName(applied.Operator), EffectivePolicy: Table(applied.Definition),
		Lengths: m.lengths(), Persistent: s.Persistent.Messages, PersistentBytes: s.Persistent.Bytes, MemoryBytes: s.MemoryBytes,
		Bytes: s.Ready.Bytes + s.Unacknowledged.Bytes + s.Delayed.Bytes, ReadyBytes: s.Ready.Bytes, UnacknowledgedBytes: s.Unacknowledged.Bytes,
		Delayed: s.Delayed.Messages, DelayedBytes: s.Delayed.Bytes, Duplicates: s.Counters.Duplicates, RememberedIDs: s.IDs,
		Parked: s.Parked.Messages, ParkedBytes: s.Parked.Bytes, Refused: s.Counters.Refused,
		Dropped: byReason(&s.Counters.Dropped), DeadLettered: byReason(&s.Counters.DeadLettered),
	}
	if q.Type == queue.Quorum || s.Options.DeliveryLimit != queue.Unlimited {
		v.DeliveryLimit = new(Limit(s.Options.DeliveryLimit))
	}
	if s.Consumers > 0 && s.Ready.Messages == 0 {
		v.ConsumerCapacity, v.ConsumerUtilisation = 1, 1
	}
	if s.ExclusiveConsumer {
		v.ExclusiveConsumer = Text(s.SoleConsumer)
	} else {
		v.ActiveConsumer = Text(s.SoleConsumer)
	}
	if m.hasTraffic() {
		v.MessageStats = m.messageStats()
	}
	return v
}

// typedArguments names the queue's type even if a default chose it, so that an import elsewhere gets the same.
func typedArguments(q *catalog.Queue) Table {
	return Table(q.Arguments().With(queueTypeArgument, wire.TextValue(q.Type)))
}

func byReason(counts *[record.Reasons]uint64) (named map[string]uint64) {
	for reason, n := range counts {
		if n == 0 {
			continue
		}
		if named == nil {
			named = map[string]uint64{}
		}
		named[record.Reason(reason).String()] = n
	}
	return named
}

// QueueSettings describe a queue to declare.
type QueueSettings struct {
	Durable    Flag  `json:"durable"`
	AutoDelete Flag  `json:"auto_delete"`
	Arguments  Table `json:"arguments"`
	// Type stands for the argument x-queue-type, if that is not given.
	Type string `json:"type,omitempty"`
}

func (s *QueueSettings) arguments() wire.Table {
	arguments := wire.Table(s.Arguments)
	if _, given := arguments.Get(queueTypeArgument); !given && s.Type != "" {
		return arguments.With(queueTypeArgument, wire.TextValue(s.Type))
	}
	return arguments
}

// DeclareQueue creates a queue, or checks that an equivalent one exists.
func (u *Actor) DeclareQueue(vhost, name string, s QueueSettings) (created bool, err error) {
	if name == "" {
		return false, invalid("a queue needs a name")
	}
	err = u.visit(vhost, func(c *broker.Client) error {
		d := broker.QueueDeclaration{Name: name, Durable: bool(s.Durable), AutoDelete: bool(s.AutoDelete), Arguments: s.arguments()}
		_, state, err := c.DeclareQueue(d, true)
		created = state.Created
		return err
	})
	return created, err
}

// DeleteQueue deletes a queue, and returns how many messages were ready.
func (u *Actor) DeleteQueue(vhost, name string, ifEmpty, ifUnused bool) (int, error) {
	return u.discard("deleted a queue", vhost, name, func(c *broker.Client) (int, error) {
		return c.DeleteQueue(name, engine.Conditions{IfEmpty: ifEmpty, IfUnused: ifUnused}, true)
	})
}

// PurgeQueue empties a queue, and returns how many messages were ready.
func (u *Actor) PurgeQueue(vhost, name string) (int, error) {
	return u.discard("purged a queue", vhost, name, func(c *broker.Client) (int, error) { return c.Purge(name, true) })
}

func (u *Actor) discard(what, vhost, name string, request func(*broker.Client) (int, error)) (count int, err error) {
	if _, err := u.findQueue(vhost, name); err != nil {
		return 0, err
	}
	err = u.visit(vhost, func(c *broker.Client) (err error) {
		count, err = request(c)
		return err
	})
	if err == nil {
		u.audit(what, "vhost", vhost, "queue", name, "messages", count)
	}
	return count, err
}
