package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/warren/warren/internal/admin"
)

func queueRoutes() map[string]route {
	return map[string]route{
		"queues": {"Queues", showQueues, actions{"create": createQueue}},
		"queue": {"Queues", showQueue, actions{
			"purge": purgeQueue, "delete": deleteQueue, "release": releaseMessages, "bind": bindQueue, "unbind": unbind,
		}},
		"queue-publish":  {"Queues", showQueuePublishing, actions{"publish": publishToQueue}},
		"queue-settings": {"Queues", showQueueSettings, actions{"edit": editQueue}},
	}
}

func queueBadges(q *admin.Queue) []badge {
	return append(labels(when(q.Replicas != nil, q.Type), when(q.Exclusive, "exclusive"), when(!q.Durable && !q.Exclusive, "transient"), when(q.AutoDelete, "auto-delete")),
		badges(badge{when(q.Parked > 0, count(q.Parked)+" parked"), warning})...)
}

// unattended reports whether messages wait with nobody to take them.
func unattended(q *admin.Queue) bool { return q.Consumers == 0 && q.Ready > 0 }

func showQueues(r *request) (*page, error) {
	queues, err := r.actor.Queues(r.vhost(), admin.Ranges{})
	if err != nil {
		return nil, err
	}
	type row = admin.Queue
	recent, name := r.actor.ObjectSpans()[0], func(q *row) string { return q.Name }
	list := listing[row]{
		text: name, none: empty{Title: "No queues yet", Text: "Clients declare the queues that they use, or you can create one here."},
		columns: []column[row]{
			words("Name", name).as(func(q *row) cell { return queueCell(q.VHost, q.Name).with(queueBadges(q)...) }),
			vhostColumn(r, func(q *row) string { return q.VHost }),
			figure("Ready", count, func(q *row) int64 { return q.Ready }),
			figure("Unacked", count, func(q *row) int64 { return q.Unacknowledged }),
			figure("Consumers", count, func(q *row) int { return q.Consumers }).as(func(q *row) cell {
				return cell{Text: count(q.Consumers), Tone: cmp.Or(when(unattended(q), warning), when(q.Consumers == 0, quiet))}
			}),
			figure("In", rate, func(q *row) float64 { return orZero(q.MessageStats).PublishDetails.Rate }).wide(),
			figure("Out", rate, func(q *row) float64 { return orZero(q.MessageStats).DeliverGetDetails.Rate }).wide(),
			figure("Oldest", orDash(millis), func(q *row) int64 { return q.OldestAgeMillis }).wide(),
			figure("Size", size, func(q *row) int64 { return q.Bytes }).wide(),
			shown("Last minute", func(q *row) cell {
				points, _ := r.actor.Backlog(q, recent) // a queue that has just gone has no line
				return cell{Spark: sparkline(recent, points)}
			}).wide(),
		},
	}
	p := &page{Title: "Queues", Scoped: true, Live: true}
	return p.add(when(len(r.actor.VHostNames()) > 0, r.fold("New queue", "create", "Create queue",
		input("name", "Name", "").needed(), r.vhostField(), selector("type", "Type", "", "default", "classic", "quorum"),
		checkbox("durable", "Durable", true).hint("Survives a restart."),
		checkbox("auto-delete", "Auto-delete", false).hint("Goes with its last consumer."),
		area("arguments", "Arguments", "").like(argumentsExample).hint(pairsHint),
	)), list.of(r, queues)), nil
}

const argumentsExample = "x-message-ttl = 60000\nx-max-length = 100000\nx-dead-letter-exchange = dead"

func createQueue(r *request) error {
	vhost, name := r.field("vhost"), r.field("name")
	arguments, err := decodePairs[admin.Table](r.field("arguments"))
	if err != nil {
		return err
	}
	created, err := r.actor.DeclareQueue(vhost, name, admin.QueueSettings{
		Durable: admin.Flag(r.checked("durable")), AutoDelete: admin.Flag(r.checked("auto-delete")),
		Arguments: arguments, Type: when(r.field("type") != "default", r.field("type")),
	})
	return r.done(err, pageOf("queue", vhost, name), declared("queue", created))
}

func declared(what string, created bool) string {
	if created {
		return "Created the " + what + "."
	}
	return "That " + what + " exists already, with the same settings."
}

// queuePage returns the queue of the request, and a page with its title and tabs.
func (r *request) queuePage(ranges admin.Ranges) (*admin.Queue, *page, error) {
	q, err := r.actor.Queue(r.vhost(), r.name(), ranges)
	return &q, &page{Title: q.Name, Badges: queueBadges(&q), Tabs: r.tabs(
		choice{Text: "Overview", Href: r.sibling("queue")},
		choice{Text: when(r.actor.Rights(q.VHost, q.Name).Read, "Messages"), Href: r.sibling("queue-messages")},
		choice{Text: when(r.actor.Rights(q.VHost, "").Write, "Publish"), Href: r.sibling("queue-publish")},
		choice{Text: "Settings", Href: r.sibling("queue-settings")},
	)}, err
}

func showQueue(r *request) (*page, error) {
	t := r.timeline(r.actor.ObjectSpans())
	q, p, err := r.queuePage(t.Ranges())
	if err != nil {
		return nil, err
	}
	bindings, err := r.actor.BindingsTo(q.VHost, admin.ToQueue, q.Name)
	if err != nil {
		return nil, err
	}
	may := r.actor.Rights(q.VHost, q.Name)
	p.Live, p.Buttons = true, []cell{when(may.Read, destroyer("Purge", r.action("purge"))), when(may.Configure, destroyer("Delete", r.action("delete")))}
	return p.add(
		tiles(
			tile{Name: "Ready", Value: count(q.Ready), Note: size(float64(q.ReadyBytes))},
			tile{Name: "Unacknowledged", Value: count(q.Unacknowledged), Note: size(float64(q.UnacknowledgedBytes))},
			when(q.Delayed > 0, tile{Name: "Waiting to retry", Value: count(q.Delayed), Note: size(float64(q.DelayedBytes))}),
			when(q.Parked > 0, tile{Name: "Parked", Value: count(q.Parked), Note: size(float64(q.ParkedBytes)), Tone: warning}),
			tile{Name: "Consumers", Value: count(q.Consumers), Tone: when(unattended(q), warning)},
			tile{Name: "Oldest message", Value: orDash(millis)(float64(q.OldestAgeMillis))},
		),
		t.section(t.backlog(&q.Lengths), t.messageRates(q.MessageStats)),
		r.consumersOf(q, may),
		r.bindingList("Bindings", "in-", bindings, incoming),
		when(may.Write, r.fold("New binding", "bind", "Bind", append([]field{input("source", "From exchange", "").needed()}, bindingFields()...)...)),
		r.queueFacts(q).half(), r.drops(q).half(),
	), nil
}

func (r *request) queueFacts(q *admin.Queue) *section {
	return facts("Details",
		fact{"Type", text(q.Type + ", " + cmp.Or(when(q.Durable, "durable"), "transient"))},
		fact{"Policy", r.policyCell(admin.UserPolicy, q.VHost, string(q.Policy))},
		when(q.OperatorPolicy != "", fact{"Operator policy", r.policyCell(admin.OperatorPolicy, q.VHost, string(q.OperatorPolicy))}),
		fact{"Arguments", code(ownArguments(q))},
		when(q.Owner != nil, fact{"Owner", connectionCell(orZero(q.Owner).Name)}),
		fact{"Persistent", text(counted(q.Persistent, "message") + ", " + size(float64(q.PersistentBytes)))},
		when(q.RememberedIDs > 0, fact{"Remembered ids", text(count(q.RememberedIDs))}),
		fact{"Bookkeeping", text(size(float64(q.MemoryBytes)))},
		fact{"Node", text(q.Node)},
	)
}

func (r *request) drops(q *admin.Queue) *section {
	type drop struct {
		reason, fate string
		messages     uint64
	}
	drops := []drop{{"queue full", "refused", q.Refused}, {"duplicate", "dropped", q.Duplicates}}
	for _, reason := range slices.Sorted(maps.Keys(q.DeadLettered)) {
		drops = append(drops, drop{reason, "dead-lettered", q.DeadLettered[reason]})
	}
	for _, reason := range slices.Sorted(maps.Keys(q.Dropped)) {
		drops = append(drops, drop{reason, "dropped", q.Dropped[reason]})
	}
	return listing[drop]{
		id: "drops-", title: "Drops", none: empty{Text: "Nothing has been dropped, refused or dead-lettered since the broker started."},
		columns: []column[drop]{
			words("Reason", func(d *drop) string { return d.reason }),
			words("Fate", func(d *drop) string { return d.fate }),
			figure("Messages", count, func(d *drop) uint64 { return d.messages }),
		},
	}.of(r, slices.DeleteFunc(drops, func(d drop) bool { return d.messages == 0 }))
}

func purgeQueue(r *request) error {
	if !r.confirmed() {
		q, err := r.actor.Queue(r.vhost(), r.name(), admin.Ranges{})
		return cmp.Or[error](err, &question{
			title: "Purge " + quoted(q.Name) + "?", answer: "Purge the queue",
			consequence: "This destroys " + counted(q.Ready, "ready message") + " (" + size(float64(q.ReadyBytes)) + ")" +
				when(q.Delayed > 0, ", "+count(q.Delayed)+" waiting to retry") + when(q.Parked > 0, ", "+count(q.Parked)+" parked") +
				", and any that arrive before you confirm. What consumers hold stays.",
		})
	}
	n, err := r.actor.PurgeQueue(r.vhost(), r.name())
	return r.done(err, r.here(), "Purged "+counted(n, "message")+".")
}

func deleteQueue(r *request) error {
	if !r.confirmed() {
		q, err := r.actor.Queue(r.vhost(), r.name(), admin.Ranges{})
		return cmp.Or[error](err, &question{
			title: "Delete the queue " + quoted(q.Name) + "?", answer: "Delete the queue",
			consequence: "This destroys the queue, its bindings and " + counted(q.Ready+q.Unacknowledged+int64(q.Delayed+q.Parked), "message") +
				when(q.Consumers > 0, ", and cancels "+counted(q.Consumers, "consumer")) + ". It cannot be undone.",
		})
	}
	_, err := r.actor.DeleteQueue(r.vhost(), r.name(), false, false)
	return r.done(err, link("queues", "vhost", r.vhost()), "Deleted the queue "+quoted(r.name())+".")
}

// editable returns a queue's arguments less its type, which cannot change.
func editable(q *admin.Queue) (arguments admin.Object[json.RawMessage]) {
	_ = json.Unmarshal([]byte(toJSON(q.Arguments)), &arguments) // a table is an object
	delete(arguments, "x-queue-type")
	return arguments
}

func ownArguments(q *admin.Queue) string { return encodePairs(editable(q)) }
